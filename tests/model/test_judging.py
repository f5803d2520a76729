import pytest
from msgspec.structs import replace

from carmtui.analyzers.judging import judge_run
from carmtui.errors import MeasurementError
from carmtui.events import ignore
from tests import factories

MACHINE = replace(factories.machine(), hardware_id="this")


class Bench:
    """Stands in for the measurement, and keeps what was asked of it."""

    def __init__(self):
        self.asked = []

    def __call__(self, options, report):
        settings = [(isa, *options.precision, *options.threads) for isa in options.isa]
        self.asked += settings
        return factories.bench_run(roofs=sum((factories.roofs(*s) for s in settings), ()))


def judged(store, measure, *points):
    run = factories.analyze_run(points=points, roofs=(), machine=MACHINE)
    return judge_run(run, store, "cc", ignore, measure)


def test_missing_roofs_are_measured_once(store):
    bench = Bench()
    first = judged(store, bench, factories.point(isa="scalar", threads=300))
    store.save(first)
    second = judged(store, bench, factories.point(isa="scalar", threads=2))
    assert bench.asked == [("avx512", "dp", 2), ("scalar", "dp", 2)]
    assert second.points[0].diagnosis == first.points[0].diagnosis


@pytest.mark.parametrize("flaw", ["noisy", "emulated", "custom", "foreign", "partial", None])
def test_only_sound_roofs_of_this_hardware_are_reused(store, flaw):
    flags = {flaw: True} if flaw in ("noisy", "emulated", "custom") else {}
    roofs = tuple(replace(roof, **flags) for roof in factories.roofs())
    machine = replace(MACHINE, hardware_id="other") if flaw == "foreign" else MACHINE
    store.save(
        factories.bench_run(machine=machine, roofs=roofs[: -1 if flaw == "partial" else None])
    )
    bench = Bench()
    assert judged(store, bench, factories.point()).points[0].verdict
    assert bool(bench.asked) == bool(flaw)


def test_a_program_without_flops_waits_for_no_roofs(store):
    bench = Bench()
    assert judged(store, bench, factories.point(flops=0)).points[0].verdict is None
    assert bench.asked == []


def test_counts_are_kept_when_roofs_cannot_be_measured(store):
    def broken(options, report):
        raise MeasurementError("No compiler.")

    run = judged(store, broken, factories.point())
    assert (run.points[0].flops, run.points[0].verdict) == (3 * 10**9, None)
    assert "No compiler." in run.notes[0]


def test_a_point_over_nodes_stands_under_their_summed_roofs(store):
    run = judged(store, Bench(), factories.point(ai=8, gflops=900.0, threads=8, nodes=4, ranks=8))
    assert run.points[0].diagnosis.above.gflops == 128 * 8
