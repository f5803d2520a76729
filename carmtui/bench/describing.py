"""A plan and its trials in words, for --verbose and for a dry run."""

from collections.abc import Iterator, Sequence

from carmtui.bench.goals import Goal
from carmtui.bench.sampling import Contest
from carmtui.machine.placement import Placement
from carmtui.model.display import number, plural, size
from carmtui.model.machine import cpu_ranges


def threads_of(placement: Placement) -> str:
    kind = f" on {placement.core_kind} cores" if placement.core_kind else ""
    return plural(len(placement.cpus), "thread") + kind


def plan_lines(placement: Placement, goals: Sequence[Goal]) -> Iterator[str]:
    yield f"{threads_of(placement)}: CPU {cpu_ranges(placement.cpus)}"
    rooms = {share.level: share.thread_bytes for share in placement.shares}
    for level in dict.fromkeys(goal.level for goal in goals if goal.working_sets):
        sets = sorted({size for goal in goals if goal.level == level for size in goal.working_sets})
        room = f" of {size(rooms[level])}" if level in rooms else ""
        yield f"  {level or 'Working'} sets a thread: {', '.join(map(size, sets))}{room}"


def trial_lines(contests: Sequence[Contest], threads: int) -> Iterator[str]:
    for contest in contests:
        for trial in contest.trials:
            where = f" on {size(trial.working_set_bytes)}" if trial.working_set_bytes else ""
            unit = "GFLOP/s" if contest.goal.op else "GB/s"
            kept = " (kept)" if trial is contest.winner else ""
            rate = number(threads * trial.work_per_s / 1e9)
            yield f"  {trial.kernel.spec.name}{where}: {rate} {unit}{kept}"
