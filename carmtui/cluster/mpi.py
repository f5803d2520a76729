"""Analysing the ranks of a parallel program, with carmtui before the launcher or after it."""

import contextlib
import hashlib
import itertools
import os
import pickle
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from carmtui.analyzers import launch, steps
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.analyzers.ranks import Rank, launch_identity, node_name
from carmtui.cluster import rank
from carmtui.cluster.entry import module_command
from carmtui.cluster.launchers import LauncherCommand, parse_launch
from carmtui.cluster.meeting import RESULTS, SHARED_STORE, AbandonedError, Board, Meeting
from carmtui.cluster.merge import RankResult, merge_notes, merge_points
from carmtui.cluster.rerun import PMIX_CAUTION, uses_pmix
from carmtui.errors import MeasurementError
from carmtui.events import Notice, Progress, Report, ignore
from carmtui.model.display import storable
from carmtui.model.machine import Machine
from carmtui.model.run import Run
from carmtui.store import Store
from carmtui.toolchain import choose_compiler

if TYPE_CHECKING:
    from carmtui.analyzers.judging import Measure
    from carmtui.bench.options import BenchOptions


@dataclass
class _Launches:
    """Runs the user's launcher once for each step, as MPI programs start once in a launch."""

    command: LauncherCommand
    launcher: launch.Launcher
    folder: Path
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def run(self, step: rank.Step) -> Board:
        board = Board(self.folder / str(next(self._numbers)))
        board.path.mkdir()
        board.post("plan", "step", pickle.dumps(step))
        wrapper = module_command("carmtui.cluster.rank", str(board.path))
        try:
            with self.launcher() as prepared:
                launch.run(replace(prepared, command=self.command.wrapped(wrapper)))
        except MeasurementError as error:
            raise board.failure() or _launcher_failure(board, error) from error
        if board.start() is None:
            raise board.failure() or MeasurementError("The launcher started no rank.", SHARED_STORE)
        return board

    def measure_roofs(self, options: "BenchOptions", report: Report) -> Run:
        report(Progress("Measuring the roofs where the ranks ran"))
        return self.run(partial(rank.roofs_step, options)).read("roofs", "run", Run)


def _launcher_failure(board: Board, error: MeasurementError) -> MeasurementError:
    if board.start() is None:
        return MeasurementError(f"The ranks did not all start. {error.cause}")
    return MeasurementError(
        f"The launcher ended the ranks, so there is no total. {error.cause}",
        "It does so when a rank calls MPI_Abort or runs out of memory. Its output names the rank.",
    )


def analyze_around_launcher(options: AnalyzeOptions, store: Store, report: Report) -> Run:
    """`carmtui analyze -- LAUNCHER PROGRAM`"""
    command = parse_launch(options.command)
    store.check_writable()
    with (
        launch.launching(options.command, options.output_to_stderr) as launcher,
        _removing(store.path / "ranks" / os.urandom(8).hex() / "launches") as folder,
    ):
        folder.mkdir(mode=0o700, parents=True)
        launches = _Launches(command, launcher, folder)
        report(Notice("The ranks are launched twice: first for the time, then for the counts."))
        report(Progress("Timing the ranks"))
        timed = launches.run(partial(rank.time_step, options))
        report(Progress("Counting the ranks"))
        counted = launches.run(partial(rank.count_step, options, timed.path))
        run = merge_run(options, command.program, timed, counted)

        def measure(bench: "BenchOptions", report: Report) -> Run:
            roofs = launches.measure_roofs(bench, report)
            if not roofs.machine.same_hardware(run.machine):
                raise MeasurementError("The launcher gave other hardware than to the program.")
            return roofs

        return _judge(run, options, store, report, measure)


def analyze_as_rank(own: Rank, options: AnalyzeOptions, store: Store, report: Report) -> Run:
    """`LAUNCHER carmtui analyze -- PROGRAM`. One rank returns the run, and the others exit."""
    store.check_writable()
    identity = repr((launch_identity(options.command), own.size))
    lobby = store.path / "ranks" / hashlib.sha256(identity.encode()).hexdigest()[:16]
    meeting = Meeting.join(lobby, own)
    start = meeting.start()
    assert start is not None
    speaks = own.number == start.leaders[0]
    try:
        with _removing(meeting.path) if speaks else contextlib.nullcontext():
            _measure_own_rank(meeting, options, report if speaks else ignore)
            if not speaks:
                raise SystemExit(0)
            meeting.wait_for_all(RESULTS)
            # With one rank, the launcher only took us to a compute node.
            run = merge_run(options, options.command[0], meeting, meeting, own.size > 1)
    except AbandonedError:
        raise SystemExit(MeasurementError.exit_code) from None
    with rank.on_cpus_of_node(start):
        return _judge(run, options, store, report, None)


def _measure_own_rank(meeting: Meeting, options: AnalyzeOptions, report: Report) -> None:
    with meeting.announcing_failure():
        backend = steps.choose_backend(options)
        with rank.in_step(meeting, options) as launcher:
            report(Notice("The program runs twice: first for the time, then for the counts."))
            if uses_pmix():
                report(Notice(PMIX_CAUTION))
            timing = steps.time_program(launcher, report, options.compiler)
            rank.post_machine(meeting)
            rank.count(options, backend, launcher, timing, node_name(), meeting, report)


def merge_run(
    options: AnalyzeOptions, program: str, timed: Board, counted: Board, by_rank: bool = True
) -> Run:
    """The run that the ranks have left on the boards, without verdicts."""
    start, again = timed.start(), counted.start()
    assert start and again
    if again.ranks != start.ranks:
        raise MeasurementError(f"The launcher started {start.ranks} ranks, and then {again.ranks}.")
    results = counted.read_all(RESULTS, start.ranks, RankResult)
    machines = [timed.read("machines", leader, Machine) for leader in start.leaders]
    name = steps.program_name(replace(options, command=(program,)))
    own = [point for result in results for point in result.points]
    if by_rank:
        points = [*merge_points(results, name), *own]
    else:
        points = [msgspec.structs.replace(point, rank=None, node=None) for point in own]
    notes = merge_notes(results)
    if options.cache_sim is not None and start.ranks > len(machines):
        notes.append("Each rank was simulated alone, as if it had the shared caches to itself.")
    if start.ranks > 1 and any(p.bytes and p.spin_bytes is None for p in results[0].points):
        notes.append("This back end cannot tell MPI's busy waiting from work: it is in the bytes.")
    machine = machines[0]
    if len(models := sorted({str(node.cpu_model) for node in machines})) > 1:
        notes.append(f"No roofs fit, as the nodes have different CPUs: {'; '.join(models)}.")
        machine = Machine(name="mixed nodes", arch=machine.arch)
    return Run(
        kind="analyze",
        name=name,
        machine=machine,
        command=tuple(map(storable, options.command)),
        backend="+".join(dict.fromkeys(result.backend for result in results)),
        notes=tuple(notes),
        conditions={"ranks": start.ranks, "nodes": len(machines)},
        points=tuple(points),
    )


def _judge(
    run: Run, options: AnalyzeOptions, store: Store, report: Report, measure: "Measure | None"
) -> Run:
    from carmtui.analyzers.judging import judge_run

    return judge_run(run, store, choose_compiler(options.compiler), report, measure)


@contextlib.contextmanager
def _removing(folder: Path) -> Iterator[Path]:
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(OSError):  # another launch is using it
            folder.parent.rmdir()
