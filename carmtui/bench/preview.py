"""What a benchmark would do, without measuring: for the app's form and for a dry run."""

from dataclasses import dataclass

from carmtui.bench.describing import plan_lines
from carmtui.bench.options import BenchOptions
from carmtui.bench.sampling import Contest
from carmtui.bench.setting import Setting, configured_machine, settle, settle_with_tools
from carmtui.bench.working_sets import Sizer, check_memory
from carmtui.kernels.isas import SCALABLE_ISAS
from carmtui.kernels.outline import Kernel, generate

_PREPARATION_S = 1.0  # starting, building and checking the cache sizes


@dataclass(frozen=True)
class Preview:
    expected_seconds: float
    kernels: list[Kernel]
    lines: list[str]  # the threads and their working sets
    notes: list[str]


def preview(options: BenchOptions) -> Preview:
    """Raises what the command would. Only an emulator or a scalable ISA needs the compiler."""
    must_run = not options.dry_run
    machine = configured_machine(options)
    if options.emulator or set(machine.isas) & set(SCALABLE_ISAS):
        return _preview(settle_with_tools(options, must_run)[0])
    return _preview(settle(options, machine, {}, must_run))


def _preview(setting: Setting) -> Preview:
    options, seconds = setting.options, _PREPARATION_S
    lines: list[str] = []
    notes = list(setting.notes)
    for placement in setting.placements:
        goals, omitted = Sizer(options, placement).attach(setting.goals)
        if not options.dry_run:
            check_memory(goals, len(placement.cpus), options)
            seconds += sum(Contest(goal, options).seconds_left for goal in goals)
        lines += plan_lines(placement, goals)
        notes += omitted
    specs = dict.fromkeys(spec for goal in setting.goals for spec in goal.specs)
    return Preview(seconds, [generate(spec) for spec in specs], lines, list(dict.fromkeys(notes)))
