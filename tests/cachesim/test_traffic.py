from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from carmtui.analyzers.cachesim.attach import sum_traffic
from carmtui.analyzers.cachesim.geometry import Geometry
from carmtui.analyzers.cachesim.ledger import ACCESS, Ledger
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.traffic import intensities, roof_in_view, traffic_limits
from tests.cachesim.driver import Process, one_cpu, tag
from tests.cachesim.reference import LOAD, STORE, STREAM

HIERARCHY = one_cpu(
    Geometry(0, 64, 12, 64), Geometry(0, 256, 16, 64), Geometry(0, 2048, 16, 64, scattered=True)
)
PASSES = 4


def streams(kinds, elements, passes=1):
    """A point for vector code that walks arrays side by side, after filling them."""
    accesses = np.zeros((elements // 4, len(kinds)), ACCESS)
    starts = [0x7F00_0000_0000 + n * (elements * 8 // 4096 + 1) * 4096 for n in range(len(kinds))]
    accesses["address"] = np.arange(0, elements * 8, 32)[:, None] + starts
    with closing(Ledger(HIERARCHY)) as ledger:
        thread = Process(ledger.path).thread()
        accesses["tag"] = tag(0, 32, STORE)
        thread.feed(accesses.ravel())
        accesses["tag"] = [tag(1, 32, kind) for kind in kinds]
        for _ in range(passes):
            thread.feed(accesses.ravel())
        thread.flush()
        rows = ledger.rows()
    size = elements * passes
    point = Point(scope="region", name="x", flops=2 * size, bytes=8 * len(kinds) * size)
    cache, dram_bytes = sum_traffic(HIERARCHY, rows[rows["site"] == 1], point)
    return replace(point, cache=cache, dram_bytes=dram_bytes)


@pytest.mark.parametrize(("depth", "beyond"), [(0, "L2"), (1, "L3"), (2, "DRAM")])
def test_triad_never_loses_traffic_as_it_grows_and_ends_at_the_formula(depth, beyond):
    size_bytes = HIERARCHY.first_caches[depth].lines * 64
    per_element = []
    for ratio in (0.5, 0.7, 0.9, 0.97, 1, 1.03, 1.1, 1.25, 1.5, 2, 3, 4):
        elements = int(size_bytes * ratio / 24) // 8 * 8
        point = streams((LOAD, LOAD, STORE), elements, PASSES)
        moved = {level: size for level, size, _ in intensities(point, "hierarchical")}
        per_element.append(moved.get(beyond, 0) / (elements * PASSES))
    assert per_element == sorted(per_element)
    assert (per_element[0], per_element[-1]) == (0, 32)


@pytest.mark.parametrize(("store", "at_dram"), [(STORE, 24), (STREAM, 16)])
def test_a_copy_fetches_what_it_overwrites_unless_it_streams(store, at_dram):
    elements = 1 << 19
    point = streams((LOAD, store), elements)
    assert [(level, size / elements) for level, size, _ in intensities(point, "hierarchical")] == [
        ("L1", 16),
        ("L2", at_dram),
        ("L3", at_dram),
        ("DRAM", at_dram),
    ]
    assert intensities(point, "classical") == [("DRAM", at_dram * elements, 2 / at_dram)]
    assert intensities(point, "carm") == [("core", 16 * elements, 2 / 16)]
    assert point.cache["L2"].accesses == point.cache["L1"].misses


def test_a_copy_that_runs_at_its_roof_does_so_in_every_view():
    point = streams((LOAD, STORE), 1 << 19)
    roof = Roof(kind="memory", level="DRAM", loads=1, stores=1, gbps=20, traffic_gbps=30)
    for model in ("carm", "classical", "hierarchical"):
        ai = intensities(point, model)[-1].ai
        assert roof_in_view(roof, model).attainable_gflops(ai) == pytest.approx(2.5)
    assert traffic_limits(point, [roof]) == {"DRAM": pytest.approx(2.5)}


def test_another_machines_traffic_sets_no_limit():
    point = Point(scope="loop", name="x", flops=8, cache={}, dram_bytes=8, cache_machine="a64fx")
    assert traffic_limits(point, [Roof(kind="memory", level="DRAM", gbps=1)]) == {}
