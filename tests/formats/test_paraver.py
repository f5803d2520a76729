from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carmtui.formats import paraver, source
from carmtui.formats.found import Hints
from carmtui.formats.paraver_records import read_events
from carmtui.formats.source import Source
from tests.formats.constructed import COUNTER_LABELS, FUNCTION, LOADS, SET, STORES, VECTORS, trace


def reading(vectors, function=None):
    counts = {VECTORS: vectors, VECTORS + 1_000_000: 999, LOADS: 2 * vectors, STORES: vectors}
    return counts if function is None else {FUNCTION: function} | counts


@pytest.fixture
def write_trace(write):
    def write_trace(text):
        write("app.pcf", COUNTER_LABELS)
        return write("app.prv", text)

    return write_trace


@pytest.mark.parametrize(
    ("name", "records", "sums"),
    [
        (
            "bt.B",
            4142,
            {
                42000050: 1014316074632,
                42000053: 59511363592,
                42000054: 37170545702,
                42000102: 48381568303,
            },
        ),
        ("lulesh", 2640, {42000050: 45602214075}),
    ],
)
def test_plain_sums_of_the_samples(samples, name, records, sums):
    found, seen = Counter(), 0
    for events in read_events(Source(samples / f"paraver/{name}.prv.gz")):
        seen += len(events.time_of_record)
        for kind in sums:
            found[kind] += int(events.values(np.flatnonzero(events.type_of_pair == kind)).sum())
    assert (seen, found) == (records, sums)


def test_rotating_sets_are_scaled_up(run_of, samples):
    run = run_of(*sorted(samples.glob("paraver/bt.B.*")))
    program, region, *windows = run.points
    assert program.time_s == pytest.approx(185.375938648)
    assert program.flops == pytest.approx(6 * 48381568303, rel=0.02)
    assert program.bytes == pytest.approx(6 * 8 * (59511363592 + 37170545702), rel=0.02)
    assert (region.name, region.estimated) == ("adi", True)
    assert sum(window.time_s for window in windows) == pytest.approx(program.time_s)
    # The solver is steady, so no window may show a sliver of a turn scaled up.
    assert all(window.ai == pytest.approx(program.ai, rel=0.15) for window in windows)


def test_a_reading_belongs_to_the_interval_that_it_ends(run_of, write_trace):
    records = [
        (1, 0, {SET: 1}),
        (1, 100, reading(1, function=1)),
        (1, 200, reading(10, function=2)),
        (2, 200, reading(0, function=2)),
        (1, 400, reading(100, function=0)),
        (2, 500, reading(1000, function=0)),
        (1, 640, reading(10000, function=0)),
    ]
    points = run_of(write_trace(trace(640, records))).points
    figures = {p.name: (p.flops, p.bytes, round(p.time_s * 1e9), p.threads) for p in points[:3]}
    assert figures == {
        "app": (11111 * 8, 11111 * 3 * 64, 640, 2),
        "outer": (10110 * 8, 10110 * 3 * 64, 540, 1),
        "inner": (1100 * 8, 1100 * 3 * 64, 300, 2),
    }
    assert points[-1].flops == pytest.approx(10000 * 8 / 24, abs=1)


def test_the_zeros_that_start_a_set_are_no_readings(run_of, write_trace):
    records = [
        (1, 0, {SET: 1}),
        (1, 500, {VECTORS: 100, SET: 2, LOADS: 0, STORES: 0}),
        (1, 1000, {LOADS: 30, STORES: 20, SET: 1, VECTORS: 0}),
    ]
    program = run_of(write_trace(trace(1000, records))).points[0]
    assert (program.flops, program.bytes) == (1600, 100 * 64)


STEPS = st.tuples(st.integers(1, 3), st.integers(1, 50), st.integers(1, 10**9), st.integers(0, 2))


@given(steps=st.lists(STEPS, min_size=1, max_size=40), chunk=st.integers(300, 900))
def test_totals_hold_for_any_trace_and_chunk_size(tmp_path_factory, steps, chunk):
    records, time = [], 0
    for task, step, vectors, function in steps:
        time += step
        records += [(task, time, {FUNCTION: function}), (task, time, reading(vectors))]
    folder = tmp_path_factory.mktemp("trace")
    (folder / "app.pcf").write_text(COUNTER_LABELS)
    (folder / "app.prv").write_text(trace(time, records))
    (whole,) = paraver.read(Source(folder / "app.prv"), Hints())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "_CHUNK_BYTES", chunk)
        (pieces,) = paraver.read(Source(folder / "app.prv"), Hints())
    total = 8 * sum(vectors for _, _, vectors, _ in steps)
    assert whole.points[0].flops == total
    windows = [point.flops for point in whole.points if point.start_s is not None]
    assert sum(windows) == pytest.approx(total, abs=len(windows))
    flops = [{point.name: point.flops for point in run.points} for run in (whole, pieces)]
    assert flops[1] == pytest.approx(flops[0], abs=1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-5], "cut off"),
        (lambda text: "".join(text.splitlines(True)[:2]), "end at 50 %"),
        (lambda text: text.splitlines(True)[0], "cut off"),
        (lambda text: text + "oops\n", "line 4"),
        (lambda text: text.replace(f"{STORES}:7", f"{STORES}:x"), "whole number"),
    ],
)
def test_a_damaged_trace_is_refused(refusal_of, write_trace, damage, message):
    text = trace(1000, [(1, 500, reading(7)), (1, 1000, reading(7))])
    assert message in refusal_of(write_trace(damage(text)))


def test_a_trace_needs_its_labels(refusal_of, write):
    assert "app.pcf" in refusal_of(write("app.prv", trace(10, [(1, 10, reading(1))])))
