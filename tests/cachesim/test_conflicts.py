"""Each padding is put to the test: the same accesses are simulated again with it."""

import random

import numpy as np
import pytest

from carmtui.analyzers.cachesim.conflicts import Source, find_conflict
from carmtui.analyzers.cachesim.geometry import Geometry
from carmtui.analyzers.cachesim.ledger import CONFLICT
from carmtui.analyzers.cachesim.simulation import Origin, Simulation
from carmtui.events import ignore
from tests.cachesim.driver import Process, one_cpu, records
from tests.cachesim.reference import LOAD

BASE = 0x7F12_3456_7010
ZEN = one_cpu(Geometry(0, 64, 12, 64), Geometry(0, 1024, 16, 64))
SLICED = one_cpu(Geometry(0, 8, 4, 64), Geometry(0, 64, 4, 64), Geometry(0, 512, 8, 64, True))
A64FX = one_cpu(Geometry(0, 64, 4, 256), Geometry(0, 2048, 16, 256))


def simulate(hierarchy, accesses, names=lambda address: None):
    """The conflict that is found, and all conflict misses, for pairs of site and offset."""
    with Simulation(hierarchy, ignore) as simulation:
        thread = Process(simulation.ledger_path).thread()
        thread.feed(records((BASE + offset, 8, LOAD, site) for site, offset in accesses))
        thread.flush()
        simulation.collect(lambda context, site: Origin(0, frozenset(), 0, site, 0))

    def describe(row, addresses):
        return Source("/src/app.c", 7, [names(address - BASE) for address in addresses])

    conflict = find_conflict(simulation, np.arange(len(simulation.rows)), describe)
    return conflict, simulation.rows["levels"][:, :, CONFLICT].sum()


def columns(stride, rows, unrolled=1):
    for column in range(24):
        for row in range(rows):
            yield row % unrolled, row * stride + column * 8


@pytest.mark.parametrize(
    ("hierarchy", "stride", "rows", "unrolled", "level", "padding"),
    [
        (ZEN, 4096, 200, 1, "L1", 64),
        (ZEN, 4096, 200, 4, "L1", 64),
        (ZEN, 1024, 300, 3, "L1", 64),
        (ZEN, 128, 600, 1, "L1", 64),
        (ZEN, 12288, 30, 1, "L1", 64),
        (ZEN, 32768, 4096, 1, "L2", 64),
        (SLICED, 8192, 1000, 1, "L3", 64),
        (A64FX, 16384, 100, 2, "L1", 256),
        (A64FX, 16384 + 8, 40, 1, "L1", 248),
    ],
)
def test_padding_the_rows_cures_a_column_walk(hierarchy, stride, rows, unrolled, level, padding):
    conflict, before = simulate(hierarchy, columns(stride, rows, unrolled), lambda _: "grid")
    assert (conflict.level, conflict.stride_bytes) == (level, stride)
    assert conflict.advice.startswith(
        f"pad grid by {padding} bytes, so that the stride of {stride} bytes "
        f"becomes {stride + padding}: the accesses at app.c:7 cause "
    )
    left, after = simulate(hierarchy, columns(stride + conflict.padding_bytes, rows, unrolled))
    assert left is None and after <= before / 100


def side_by_side(starts):
    for offset in range(0, 16384, 8):
        for site, start in enumerate(starts):
            yield site, start + offset


@pytest.mark.parametrize(("hierarchy", "count"), [(ZEN, 14), (A64FX, 6)])
def test_padding_between_arrays_cures_streams(hierarchy, count):
    apart = 1 << 18
    starts = [n * apart for n in range(count)]
    conflict, before = simulate(hierarchy, side_by_side(starts), lambda at: f"a{round(at / apart)}")
    assert conflict.stride_bytes == apart and conflict.array.startswith("a0, a1, a2")
    padded = [n * (apart + conflict.padding_bytes) for n in range(count)]
    assert simulate(hierarchy, side_by_side(padded))[1] <= before / 100


def test_a_stencil_needs_padding_between_its_planes_not_its_rows():
    def stencil(plane):
        middle, out = 2 * plane, 1 << 24
        planes = [middle + n * plane for n in (-2, -1, 1, 2)]
        return side_by_side([*planes, middle - 2048, middle + 2048, middle - 8, middle + 8, out])

    conflict, before = simulate(A64FX, stencil(1 << 17), lambda at: "uv"[at >= (1 << 24) - 256])
    assert (conflict.array, conflict.stride_bytes) == ("u", 1 << 17)
    assert simulate(A64FX, stencil((1 << 17) + conflict.padding_bytes))[1] <= before / 10


def test_arrays_at_uneven_distances_share_the_way_size():
    starts = [n * n * n << 16 for n in range(7)]
    conflict, before = simulate(A64FX, side_by_side(starts))
    assert (conflict.stride_bytes, conflict.array) == (16384, None)
    padded = [start + n * conflict.padding_bytes for n, start in enumerate(starts)]
    assert simulate(A64FX, side_by_side(padded))[1] <= before / 100


def test_no_advice_where_padding_would_not_help():
    chance = random.Random(1)
    scattered = [chance.randrange(1 << 24) * 64 for _ in range(700)] * 40
    conflict, misses = simulate(ZEN, ((0, offset) for offset in scattered))
    assert conflict is None and misses > len(scattered) / 10
    assert simulate(ZEN, columns(4096, 20_000))[0] is None  # too long for any cache
