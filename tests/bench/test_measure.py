"""Real measurements on this machine, while it is described as another one."""

from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from carmtui.bench import setting, survey
from carmtui.bench.measure import measure
from carmtui.bench.options import BenchOptions
from carmtui.bench.preview import preview
from carmtui.events import Progress, RoofMeasured, RunStarted
from carmtui.machine.detect import detect_machine
from carmtui.model.machine import CoreKind

MACHINE = detect_machine()
QUICK = {"isa": MACHINE.isas[:1], "num_runs": 1}


def described(monkeypatch, **changes):
    monkeypatch.setattr(setting, "detect_machine", lambda config: replace(MACHINE, **changes))


def test_a_hybrid_cpu_gets_roofs_for_each_kind(monkeypatch):
    if len(MACHINE.cpus) < 2:
        pytest.skip("needs another CPU: only one is usable")
    kinds = (
        CoreKind(name="big", cpus=MACHINE.cpus[:1]),
        CoreKind(name="small", cpus=MACHINE.cpus[1:]),
    )
    described(monkeypatch, core_kinds=kinds)
    run = measure(BenchOptions(test="FP", inst=("add",), **QUICK))
    assert [roof.core_kind for roof in run.roofs if roof.op == "add"] == ["big", "small"]


@pytest.mark.parametrize(("caches", "cause"), [((), "is missing"), (MACHINE.caches, "contradicts")])
def test_sizes_from_the_curve_are_used_and_said(monkeypatch, caches, cause):
    if cause == "contradicts" and not any(cache.size_bytes for cache in caches):
        pytest.skip("needs another CPU: this one states no cache sizes")
    described(monkeypatch, caches=caches)
    monkeypatch.setattr(survey, "corrections", lambda stated, cliffs: {"L1": 12 << 10})
    monkeypatch.setattr(survey, "_TOP_BYTES", 64 << 10)
    run = measure(BenchOptions(test="L1", only_ld=True, **QUICK))
    assert {roof.working_set_bytes for roof in run.roofs} == {6 << 10}
    assert run.machine.caches[0].size_bytes == 12 << 10
    assert "L1" in run.notes[0] and "curve as 12 KiB" in run.notes[0] and cause in run.notes[0]


def test_the_clock_is_held_for_the_whole_measurement(monkeypatch):
    events = []

    @contextmanager
    def held_at(ghz, cpus):
        events.append((ghz, cpus))
        yield
        events.append("restored")

    monkeypatch.setattr("carmtui.bench.measure.held_at", held_at)
    described(monkeypatch, core_kinds=())
    run = measure(BenchOptions(test="FP", freq=2.0, set_freq=True, **QUICK), events.append)
    assert (events[0], events[-1]) == ((2.0, [int(run.conditions["cpus"])]), "restored")


def test_events():
    events = []
    run = measure(BenchOptions(test="FP", **QUICK), events.append)
    (started,) = (event.run for event in events if isinstance(event, RunStarted))
    assert (started.id, started.roofs) == (run.id, ())
    assert len([event for event in events if isinstance(event, RoofMeasured)]) == len(run.roofs)
    fractions = [event.fraction for event in events if isinstance(event, Progress)]
    assert fractions == sorted(fractions) and 0 <= fractions[0] <= fractions[-1] <= 1


def test_a_preview_grows_with_the_work():
    few, many = (preview(BenchOptions(test="FP", num_runs=runs)) for runs in (1, 100_000))
    assert many.expected_seconds > 50 * few.expected_seconds
    assert all(kernel.spec.name in kernel.assembly for kernel in few.kernels) and few.kernels
