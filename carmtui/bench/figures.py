"""From a contest's samples to a roof or a point."""

import statistics

from carmtui.bench.options import BenchOptions, given
from carmtui.bench.sampling import Contest, Trial
from carmtui.kernels.body import Compute
from carmtui.machine.placement import Placement
from carmtui.model.display import plural
from carmtui.model.point import FlopGroup, Point
from carmtui.model.roof import Roof

# With any of these, a roof may not be the machine's own ceiling.
_SHAPING_OPTIONS = {
    *("config", "l1_size", "l2_size", "l3_size", "threads_per_l1", "threads_per_l2"),
    *("l3_kbytes", "dram_kbytes", "num_ops", "num_runs", "vector_length", "vector_lmul"),
    *("interleaved", "set_freq"),
}


def roof_of(contest: Contest, placement: Placement, options: BenchOptions, noisy: bool) -> Roof:
    goal, trial, threads = contest.goal, contest.winner, len(placement.cpus)
    work = threads * trial.work / 1e9
    rates = [work * sample.steps_per_s for sample in trial.samples]
    rate = max(rates)
    clock_ghz = options.freq if options.no_freq_measure else _clock_ghz(trial)
    pattern = trial.kernel.spec.pattern if goal.mix else None
    return Roof(
        kind="memory" if pattern else "compute",
        isa=goal.target.isa,
        precision=goal.target.precision,
        threads=threads,
        spread=1 - statistics.median(rates) / rate if len(rates) > 1 else None,
        emulated=bool(options.emulator),
        noisy=noisy,
        custom=any(option.name in _SHAPING_OPTIONS for option in given(options)),
        op=goal.op,
        gflops=None if pattern else rate,
        level=goal.level,
        loads=goal.mix.loads if goal.mix else None,
        stores=goal.mix.stores if goal.mix else None,
        working_set_bytes=trial.working_set_bytes if pattern else None,
        gbps=rate if pattern else None,
        traffic_gbps=_traffic_gbps(contest, threads),
        pattern=pattern.name if pattern else None,
        core_kind=placement.core_kind,
        clock_ghz=clock_ghz,
        per_cycle=rate / threads / clock_ghz if clock_ghz else None,
        samples=tuple(rates),
    )


def point_of(contest: Contest, placement: Placement) -> Point:
    """A mixed kernel's best sample."""
    goal, kernel, best = contest.goal, contest.winner.kernel, contest.winner.best
    isa, precision, threads = goal.target.isa, goal.target.precision, len(placement.cpus)
    steps = best.steps * threads
    flops = steps * kernel.flops
    arithmetic = steps * sum(isinstance(instruction, Compute) for instruction in kernel.body)
    words = [f"mixed{goal.level}", isa, precision, f"{goal.ratio} {goal.op} to {goal.mix}"]
    details = [plural(threads, "thread") if threads > 1 else None, placement.core_kind]
    return Point(
        scope="loop",
        name=", ".join([" ".join(words), *filter(None, details)]),
        flops=flops,
        bytes=steps * kernel.bytes,
        time_s=best.seconds,
        load_bytes=steps * kernel.load_bytes,
        store_bytes=steps * kernel.store_bytes,
        flop_groups=(
            FlopGroup(
                precision=precision, isa=isa, op=goal.op, flops=flops, instructions=arithmetic
            ),
        ),
        isa=isa,
        precision=precision,
        threads=threads,
    )


def _clock_ghz(trial: Trial) -> float | None:
    """Beside the best samples. An interrupt can only make a reading too low."""
    fastest = sorted(trial.samples, key=lambda sample: sample.steps_per_s)[-3:]
    return max((sample.clock_ghz for sample in fastest if sample.clock_ghz), default=None)


def _traffic_gbps(contest: Contest, threads: int) -> float | None:
    if contest.goal.level in (None, "L1"):
        return None
    return max(
        threads * trial.work_per_s * pattern.traffic_factor / 1e9
        for trial in contest.trials
        if (pattern := trial.kernel.spec.pattern)
    )
