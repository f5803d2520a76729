"""What one rank does. It runs on compute nodes, thousands of times at once: keep it light.

Under `carmtui analyze -- LAUNCHER PROGRAM` it is the wrapper between the two, started once for
each step. A step is a function that the board holds.
"""

import contextlib
import dataclasses
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from carmtui.analyzers import steps
from carmtui.analyzers.launch import Launch, Launcher, launching
from carmtui.analyzers.native.records import Timing
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.analyzers.ranks import node_name, own_rank
from carmtui.cluster.launchers import runnable_name
from carmtui.cluster.meeting import SHARED_STORE, AbandonedError, Board, Meeting, Start
from carmtui.cluster.merge import RankResult
from carmtui.cluster.rerun import LauncherLink
from carmtui.errors import CarmError
from carmtui.events import Report, ignore

if TYPE_CHECKING:
    from carmtui.bench.options import BenchOptions

Step = Callable[[Meeting, Sequence[str]], None]


def time_step(options: AnalyzeOptions, meeting: Meeting, command: Sequence[str]) -> None:
    options = dataclasses.replace(options, command=tuple(command))
    steps.choose_backend(options)  # so that nobody waits for a run that cannot be counted
    with in_step(meeting, options) as launcher:
        timing = steps.time_program(launcher, ignore, options.compiler)
    meeting.post("timings", meeting.rank.number, pickle.dumps((timing, node_name())))
    post_machine(meeting)


def count_step(
    options: AnalyzeOptions, timed: Path, meeting: Meeting, command: Sequence[str]
) -> None:
    options = dataclasses.replace(options, command=tuple(command))
    timing, node = pickle.loads(Board(timed).read("timings", meeting.rank.number, bytes))
    with in_step(meeting, options, has_run=True) as launcher:
        count(options, steps.choose_backend(options), launcher, timing, node, meeting, ignore)


def roofs_step(options: "BenchOptions", meeting: Meeting, command: Sequence[str]) -> None:
    """One rank measures on the CPUs of all ranks of its node, and the others leave."""
    start = meeting.synchronise()
    if meeting.rank.number == start.leaders[0]:
        from carmtui.bench.measure import measure

        with on_cpus_of_node(start):
            meeting.post("roofs", "run", measure(options, ignore))


def count(
    options: AnalyzeOptions,
    backend: str,
    launcher: Launcher,
    timing: Timing,
    node: str,
    meeting: Meeting,
    report: Report,
) -> None:
    counted = steps.count_program(options, backend, launcher, timing, report)
    points = tuple(replace(point, rank=meeting.rank.number, node=node) for point in counted.points)
    meeting.finish(RankResult(backend=backend, points=points, notes=counted.notes))


def post_machine(meeting: Meeting) -> None:
    """One rank describes each node."""
    start = meeting.start()
    if start and meeting.rank.number in start.leaders:
        from carmtui.machine.detect import detect_machine

        is_first = meeting.rank.number == start.leaders[0]
        with on_cpus_of_node(start) if is_first else contextlib.nullcontext():
            meeting.post("machines", meeting.rank.number, detect_machine())


@contextlib.contextmanager
def in_step(meeting: Meeting, options: AnalyzeOptions, has_run: bool = False) -> Iterator[Launcher]:
    """A launcher that starts each run of the program in all ranks at once."""
    link = LauncherLink()
    with launching(options.command, options.output_to_stderr) as alone:
        if has_run:
            with alone():  # it was in an earlier launch; what follows are repeats
                pass

        @contextlib.contextmanager
        def together() -> Iterator[Launch]:
            with alone() as launch, link.lend() as settings:
                meeting.synchronise()
                yield dataclasses.replace(launch, environment={**launch.environment, **settings})

        yield together
    link.close()


@contextlib.contextmanager
def on_cpus_of_node(start: Start) -> Iterator[None]:
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, start.cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)


def main(path: Path, command: list[str]) -> int | str:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rank = own_rank()
    if rank is None:
        return "carmtui: the launcher did not say which rank this is."
    meeting = Meeting(path, rank)
    if not meeting.names("plan"):
        return f"carmtui: rank {rank.number} on {node_name()} cannot see {path}. {SHARED_STORE}"
    step: Step = pickle.loads(meeting.read("plan", "step", bytes))
    try:
        with meeting.announcing_failure():
            step(meeting, [runnable_name(command[0]) or command[0], *command[1:]])
    except (CarmError, AbandonedError, KeyboardInterrupt):
        return 1  # the process before the launcher gives the message
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
