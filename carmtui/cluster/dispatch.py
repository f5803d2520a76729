"""Analysing a command, whether it is one program or many ranks."""

from collections.abc import Sequence
from pathlib import Path

from carmtui.analyzers.analyze import analyze as analyze_one
from carmtui.analyzers.options import AUTO, BACKENDS, AnalyzeOptions
from carmtui.analyzers.program import find_program
from carmtui.analyzers.ranks import own_rank
from carmtui.cluster.launchers import launcher_position, parse_launch
from carmtui.errors import InputError
from carmtui.events import Report
from carmtui.model.run import Run
from carmtui.store import Store


def analyze(options: AnalyzeOptions, store: Store, report: Report) -> Run:
    """When we are ranks ourselves, one of them returns the run and the others exit."""
    if launcher_position(options.command) is not None:
        from carmtui.cluster.mpi import analyze_around_launcher

        return analyze_around_launcher(options, store, report)
    if options.command and (rank := own_rank()):
        from carmtui.cluster.mpi import analyze_as_rank

        return analyze_as_rank(rank, options, store, report)
    return analyze_one(options, store, report)


def check_before_queueing(command: Sequence[str], backend: str) -> None:
    """Only what no compute node can change: it may have other programs and another CPU."""
    if not command:
        raise InputError("There is no program to analyse.", "Give it after --.")
    if backend not in (AUTO, *BACKENDS):
        raise InputError(f"Unknown back end '{backend}'.", f"Choose from: {', '.join(BACKENDS)}.")
    program = command[0]
    if launcher_position(command) is not None:
        launch = parse_launch(command)
        program = program if launch.changes_directory else launch.program
    if program.startswith(("./", "../")) and not Path(program).exists():
        find_program(program)
