import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from carmtui.analyzers.cachesim.geometry import Geometry, Hierarchy, Seat
from carmtui.analyzers.cachesim.ledger import ACCESS, Ledger
from tests.cachesim import reference
from tests.cachesim.driver import Process, counts_of, one_cpu, records, tag
from tests.cachesim.reference import LOAD, STORE, STREAM

COMPOUND = 3
MASKED, GATHER, REPEAT, COPY, PACKED = range(5)
SMALL = (Geometry(0, 4, 2, 64), Geometry(0, 16, 4, 64))


def run(caches, accesses, batch=1024):
    with closing(Ledger(one_cpu(*caches))) as ledger:
        thread = Process(ledger.path).thread()
        thread.feed(accesses, batch)
        thread.flush()
        thread.end()
        return counts_of(ledger.rows())


@st.composite
def hierarchies(draw):
    return [
        Geometry(
            instance=0,
            sets=draw(st.sampled_from([1, 2, 3, 4, 7, 8, 16, 48])) << depth,
            ways=draw(st.sampled_from([1, 2, 3, 4, 8, 12, 20])),
            line_bytes=draw(st.sampled_from([16, 32, 64, 64, 64, 256, 512])),
            scattered=depth > 0 and draw(st.booleans()),
        )
        for depth in range(draw(st.integers(1, 4)))
    ]


def random_trace(seed, length, kinds):
    """Phases of streams, strides, hot spots and scattered accesses, over a few far arrays."""
    chance = random.Random(seed)
    bases = [0x1000, 0x5555_0000_0000, 0x5565_0000_0000, 0x7FFF_FFF0_0000]
    trace = []
    while len(trace) < length:
        base, span = chance.choice(bases), 1 << chance.randint(6, 17)
        stride = chance.choice([None, 8, 24, 64, 256, 1024, 4096])
        size = chance.choice([1, 8, 8, 8, 32, 64, 256])
        mix = chance.choices(kinds, k=2)
        for step in range(chance.randint(1, length // 8)):
            offset = step * stride % span if stride else chance.randrange(span)
            trace.append((base + offset, size, chance.choice(mix), chance.randint(0, 3)))
    return trace


def random_loops(seed, length, kinds):
    """Loops with a few sites each, which mostly stay on their lines from one turn to the next."""
    chance = random.Random(seed)
    trace = []
    while len(trace) < length:
        sites = [
            (
                0x10000 + chance.randrange(8) * 4096 + chance.choice([0, 0, 8, 60, 200]),
                chance.choice([0, 4, 8, 8, -8, 24]),
                chance.choice([4, 8, 8, 32]),
                chance.choice(kinds),
            )
            for _ in range(chance.randint(1, 6))
        ]
        for turn in range(chance.randint(1, 150)):
            for site, (start, step, size, kind) in enumerate(sites):
                trace.append((start + turn * step, size, kind, site))
    return trace


def pool_write_backs(counts):
    """Where two sites dirty parts of one line, either may be charged in the final flush."""
    pooled = Counter()
    for (site, depth, kind), count in counts.items():
        pooled[None if depth and kind == "write_backs" else site, depth, kind] += count
    return pooled


@settings(max_examples=150, phases=[Phase.generate])
@given(
    hierarchies(),
    st.sampled_from([random_trace, random_loops]),
    st.integers(0, 1 << 30),
    st.sampled_from([37, 1024, 2000]),
    st.booleans(),
)
def test_the_core_agrees_with_the_plain_model(caches, make_trace, seed, batch, streams):
    trace = make_trace(seed, 3000, [LOAD, LOAD, STORE] + [STREAM] * streams)
    found, expected = run(caches, records(trace), batch), reference.simulate(caches, trace)
    if any(near.line_bytes < far.line_bytes for near, far in pairwise(caches)):
        found, expected = pool_write_backs(found), pool_write_backs(expected)
    assert found == expected


@pytest.mark.parametrize("seed", range(3))
def test_lines_that_lie_unused_for_long_keep_their_age(seed):
    caches = [Geometry(0, 8, 2, 256), Geometry(0, 4, 8, 256)]
    chance = random.Random(seed)
    trace = []
    for _ in range(5):
        trace += [(chance.randrange(24) * 512, 8, LOAD, 0) for _ in range(chance.randint(1, 40))]
        # Three lines thrash one set of L1, so both levels' clocks run on.
        trace += [(step % 3 * 2048, 8, STORE, 1) for step in range(chance.choice([9000, 70_000]))]
    assert run(caches, records(trace)) == reference.simulate(caches, trace)


def compound(form, kind, size, address, operand, lanes=0, index_bytes=0, scale=0):
    shape = form | kind << 4 | lanes << 8 | index_bytes << 16 | scale << 24
    return np.array([(address, tag(1, size, COMPOUND), shape), (operand % 2**64, 0, 0)], ACCESS)


def assert_means(parts, plain):
    after = [(0x9000, 8, LOAD, 2)]
    accesses = np.concatenate([*parts, records(after)])
    assert run(SMALL, accesses) == reference.simulate(SMALL, plain + after)


@pytest.mark.parametrize(
    ("mask", "runs"),
    [(0, []), (0xFF00, []), (0xFF, [(0, 64)]), (0b1100_0101, [(0, 8), (16, 8), (48, 16)])],
)
def test_a_mask_touches_only_its_active_lanes(mask, runs):
    plain = [(0x1020 + offset, size, STORE, 1) for offset, size in runs]
    assert_means([compound(MASKED, STORE, 8, 0x1020, mask, lanes=8)], plain)


def test_a_compress_store_packs_its_lanes():
    assert_means([compound(PACKED, STORE, 8, 0x1030, 0x181, lanes=8)], [(0x1030, 16, STORE, 1)])


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_a_gather_touches_a_line_for_each_active_lane(index_type):
    indices = np.zeros(64 // index_type().itemsize, index_type)
    indices[:4] = 0, -100, 5000, 7
    head = compound(GATHER, LOAD, 8, 0x8000, 0b1011, 4, indices.itemsize, scale=8)
    plain = [(0x8000 + 8 * index, 8, LOAD, 1) for index in (0, -100, 7)]
    assert_means([head, indices.view(ACCESS)], plain)


@pytest.mark.parametrize(("start", "count"), [(0x1000, 80_000), (0x1000 + 639_992, -80_000)])
def test_rep_covers_its_bytes_in_either_direction(start, count):
    lines = range(0x1000, 0x1000 + 640_000, 64)[:: 1 if count > 0 else -1]
    assert_means([compound(REPEAT, STORE, 8, start, count)], [(at, 64, STORE, 1) for at in lines])


def test_rep_movs_loads_what_it_stores():
    parts = [compound(COPY, STORE, 1, 0x1030, 20), np.array([(0x5000, 0, 0)], ACCESS)]
    plain = [(0x5000, 16, LOAD), (0x1030, 16, STORE), (0x5010, 4, LOAD), (0x1040, 4, STORE)]
    assert_means(parts, [(*access, 1) for access in plain])


def two_cores():
    shared = Geometry(0, 256, 8, 64, shared=True)
    return Hierarchy(
        ("L1", "L2"), tuple(Seat(None, (Geometry(n, 8, 2, 64), shared)) for n in (0, 1))
    )


def misses_by_context(ledger):
    return {int(row["context"]): row["levels"][:, :3].sum(1).tolist() for row in ledger.rows()}


def test_threads_share_only_what_their_cpus_share():
    reads = records([(64 * line, 8, LOAD, 0) for line in range(10)])
    with closing(Ledger(two_cores())) as ledger:
        process = Process(ledger.path)
        first, second, surplus = (process.thread(context) for context in range(3))
        for thread in (first, second, surplus):
            thread.feed(reads)
        second.end()
        process.thread(3).feed(reads)
        assert misses_by_context(ledger) == {0: [10, 10], 1: [10, 0], 2: [10, 0], 3: [0, 0]}


def test_concurrent_threads_lose_no_counts():
    lines = 100_000
    with closing(Ledger(two_cores())) as ledger:
        process = Process(ledger.path)

        def fill(number):
            accesses = np.zeros(lines, ACCESS)
            accesses["address"] = (number << 32) + 64 * np.arange(lines)
            accesses["tag"] = tag(0, 8, STORE)
            thread = process.thread(number)
            thread.feed(accesses)
            thread.flush()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fill, range(4)))
        assert [row["levels"].tolist() for row in ledger.rows()] == [[[lines, 0, 0, lines]] * 2] * 4


def test_a_write_back_belongs_to_the_context_that_stored():
    with closing(Ledger(one_cpu(*SMALL))) as ledger:
        thread = Process(ledger.path).thread(1)
        thread.feed(records([(64 * line, 8, STORE, 0) for line in range(6)]))
        thread.pointer.contents.context = 2
        thread.feed(records([(64 * line, 8, LOAD, 0) for line in range(100, 400)]))
        write_backs = {int(row["context"]): row["levels"][:, 3].tolist() for row in ledger.rows()}
        assert write_backs == {1: [6, 6], 2: [0, 0]}
