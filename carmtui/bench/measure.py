"""A whole benchmark, from its options to a run."""

import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from dataclasses import replace as changed
from itertools import groupby, product

from msgspec.structs import replace

from carmtui.bench import describing
from carmtui.bench.building import build_kernels
from carmtui.bench.conditions import NeighbourWatch, conditions
from carmtui.bench.figures import point_of, roof_of
from carmtui.bench.frequency import held_at
from carmtui.bench.goals import Goal
from carmtui.bench.options import BenchOptions, arguments
from carmtui.bench.sampling import Contest, Layout, Sampler
from carmtui.bench.setting import Setting, settle_with_tools
from carmtui.bench.survey import survey, survey_spec
from carmtui.bench.working_sets import Sizer, check_memory
from carmtui.errors import InputError, MeasurementError
from carmtui.events import Notice, Progress, Report, RoofMeasured, RunStarted, ignore
from carmtui.kernels.harness import Harness, Program, Tools
from carmtui.kernels.outline import generate
from carmtui.kernels.spec import Spec
from carmtui.machine.placement import Placement, cache_shares
from carmtui.model.display import number, storable
from carmtui.model.machine import Machine, cpu_ranges
from carmtui.model.roof import Roof
from carmtui.model.run import Run

_CLOCK_TOLERANCE = 0.05


@dataclass
class _Team:
    """The threads of one placement, and all that they measure."""

    placement: Placement
    contests: list[Contest]
    complaint: str | None = None  # about a neighbour

    def roofs(self, options: BenchOptions, role: str) -> Iterator[Roof]:
        for contest in self.decided(role):
            yield roof_of(contest, self.placement, options, noisy=self.complaint is not None)

    def decided(self, role: str) -> list[Contest]:
        return [c for c in self.contests if c.goal.role == role and c.is_decided]


def measure(options: BenchOptions, report: Report = ignore) -> Run:
    """After Ctrl-C it returns what was finished, or passes it on if nothing was."""
    setting, tools = settle_with_tools(options)
    cpus = sorted({cpu for placement in setting.placements for cpu in placement.cpus})
    with held_at(options.freq, cpus) if options.set_freq and options.freq else nullcontext():
        report(Progress("Building the kernels", 0.0))
        notes = list(setting.notes)
        program, goals, surveyor = _build(setting, tools, notes)
        report(Progress("Checking the cache sizes", 0.0))
        machine = _surveyed(setting, program, surveyor, notes) if surveyor else setting.machine
        teams = _teams(setting, machine, goals, notes)
        run = Run(
            kind="bench",
            name=machine.name,
            machine=machine,
            command=tuple(map(storable, ("carmtui", "bench", *arguments(options)))),
            conditions=conditions(options, cpus[0]) | {"cpus": cpu_ranges(cpus)},
            notes=tuple(dict.fromkeys(notes)),
        )
        report(RunStarted(run))
        try:
            _Measurement(options, program, teams, report).run()
        except KeyboardInterrupt:
            if not any(contest.is_decided for team in teams for contest in team.contests):
                raise
            run = replace(run, complete=False)
    return _with_results(run, options, teams)


def _build(
    setting: Setting, tools: Tools, notes: list[str]
) -> tuple[Program, list[Goal], Spec | None]:
    """The program, the goals that it can reach, and the kernel for a survey if one is needed."""
    surveyors = []
    if any(goal.mix for goal in setting.goals) and not tools.emulator:
        targets = [*filter(None, [setting.widest]), *(goal.target for goal in setting.goals)]
        surveyors = [survey_spec(target) for target in dict.fromkeys(targets)]
    wanted = [spec for goal in setting.goals for spec in goal.specs]
    specs = list(dict.fromkeys([*wanted, *surveyors]))
    program, unusable = build_kernels(tools, specs, setting.placements[0].cpus[0])
    reasons = list(dict.fromkeys(unusable[spec] for spec in wanted if spec in unusable))
    goals = [goal for goal in setting.goals if not unusable.keys() & set(goal.specs)]
    if not goals:
        raise MeasurementError(f"There is nothing to measure: {' '.join(reasons)}")
    notes += reasons
    usable = [spec for spec in surveyors if spec not in unusable]
    return program, goals, max(usable, key=lambda spec: generate(spec).vector_bytes, default=None)


def _surveyed(setting: Setting, program: Program, surveyor: Spec, notes: list[str]) -> Machine:
    machine = setting.machine
    for cpu in {
        placement.core_kind: placement.cpus[0] for placement in setting.placements
    }.values():
        machine, corrected = survey(machine, cpu, program, surveyor)
        notes += corrected
    return machine


def _teams(setting: Setting, machine: Machine, goals: list[Goal], notes: list[str]) -> list[_Team]:
    options, teams, omissions = setting.options, [], []
    for stated in setting.placements:
        placement = changed(stated, shares=cache_shares(machine, stated.cpus))
        sized, omitted = Sizer(options, placement, stated.shares).attach(goals)
        omissions += omitted
        check_memory(sized, len(placement.cpus), options)
        if any(goal.mix for goal in sized) or options.test in ("roofline", "FP"):
            teams.append(_Team(placement, [Contest(goal, options) for goal in sized]))
    if not teams:
        raise InputError(" ".join(omissions))
    notes += omissions
    return teams


class _Measurement:
    def __init__(
        self, options: BenchOptions, program: Program, teams: list[_Team], report: Report
    ) -> None:
        self._options, self._program, self._teams, self._report = options, program, teams, report
        self._start = time.monotonic()
        self._guessed_s = self._guessed_seconds_left()

    def run(self) -> None:
        for team in self._teams:
            self._tell(3, describing.plan_lines(team.placement, [c.goal for c in team.contests]))
            cpus, layout = team.placement.cpus, Layout(team.contests)
            has_clock = not (self._options.no_freq_measure or self._options.emulator)
            with Harness(self._program, cpus, layout.buffer_bytes, has_clock) as harness:
                watch = NeighbourWatch(cpus)
                try:
                    self._sample(team, Sampler(harness, layout, len(cpus)), watch, harness)
                finally:
                    team.complaint = watch.complaint(harness)
            self._tell(4, describing.trial_lines(team.contests, len(cpus)))

    def _sample(
        self, team: _Team, sampler: Sampler, watch: NeighbourWatch, harness: Harness
    ) -> None:
        """First one ISA after another, so that an interruption keeps some; then all together."""
        threads = describing.threads_of(team.placement)
        for target, members in groupby(team.contests, lambda contest: contest.goal.target):
            contests = list(members)
            while waiting := [contest for contest in contests if not contest.is_decided]:
                self._show(f"{target.isa} {target.precision}, {threads}")
                sampler.visit(waiting)
            noisy = watch.complaint(harness) is not None
            for contest in contests:
                if contest.goal.role == "roof":
                    roof = roof_of(contest, team.placement, self._options, noisy)
                    self._report(RoofMeasured(roof))
        while waiting := [contest for contest in team.contests if contest.samples_left]:
            self._show(f"Repeating the best kernels, {threads}")
            sampler.visit(waiting)

    def _guessed_seconds_left(self) -> float:
        return sum(contest.seconds_left for team in self._teams for contest in team.contests)

    def _show(self, stage: str) -> None:
        left = self._guessed_seconds_left()
        fraction = 1 - left / self._guessed_s
        if fraction > 0.1:
            left = (time.monotonic() - self._start) * (1 - fraction) / fraction
        self._report(Progress(stage, fraction, left))

    def _tell(self, verbosity: int, lines: Iterator[str]) -> None:
        for line in lines if self._options.verbose >= verbosity else ():
            self._report(Notice(line))


def _with_results(run: Run, options: BenchOptions, teams: Sequence[_Team]) -> Run:
    for team in teams:
        for roof, point in product(team.decided("roof"), team.decided("point")):
            roof.learn_from(point)
    roofs = tuple(roof for team in teams for roof in team.roofs(options, "roof"))
    curve = tuple(roof for team in teams for roof in team.roofs(options, "curve"))
    points = tuple(point_of(c, team.placement) for team in teams for c in team.decided("point"))
    complaints = [team.complaint for team in teams if team.complaint]
    notes = [*run.notes, *complaints, *_clock_notes(options, roofs + curve)]
    if options.emulator:
        notes.append("These figures are the emulator's, not a CPU's. No verdict uses them.")
    return replace(
        run, roofs=roofs, curve=curve, points=points, noisy=bool(complaints), notes=tuple(notes)
    )


def _clock_notes(options: BenchOptions, roofs: Sequence[Roof]) -> list[str]:
    clocks = [roof.clock_ghz for roof in roofs if roof.clock_ghz]
    if options.freq is None or not clocks:
        return []
    if options.no_freq_measure:
        return [f"The per-cycle figures assume {options.freq:g} GHz, which was not measured."]
    measured = statistics.median(clocks)
    if abs(measured / options.freq - 1) <= _CLOCK_TOLERANCE:
        return [f"The measured clock agrees with the expected {options.freq:g} GHz."]
    return [
        f"The clock was {number(measured)} GHz, not the expected {options.freq:g} GHz. "
        "The per-cycle figures use the measured clock."
    ]
