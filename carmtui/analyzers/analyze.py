"""Putting a program on the roofline: time it, count it, and judge it."""

from carmtui.analyzers.launch import launching
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.analyzers.program import find_program
from carmtui.analyzers.steps import choose_backend, count_program, program_name, time_program
from carmtui.errors import InputError
from carmtui.events import Notice, Report
from carmtui.machine.detect import detect_machine
from carmtui.model.display import storable
from carmtui.model.run import Run
from carmtui.store import Store
from carmtui.toolchain import choose_compiler


def analyze(options: AnalyzeOptions, store: Store, report: Report) -> Run:
    """The store is only read, for roofs."""
    if not options.command:
        raise InputError("There is no program to analyse.", "For example: carmtui analyze -- ./app")
    find_program(options.command[0])
    backend = choose_backend(options)
    report(
        Notice(
            "The program runs twice, with the same input: once as it is, for its time, "
            f"and once counted by the {backend} back end, with its output hidden."
        )
    )
    with launching(options.command, options.output_to_stderr) as launcher:
        timing = time_program(launcher, report, options.compiler)
        counted = count_program(options, backend, launcher, timing, report)
    run = Run(
        kind="analyze",
        name=program_name(options),
        machine=detect_machine(),
        command=tuple(map(storable, options.command)),
        backend=backend,
        notes=counted.notes,
        points=counted.points,
    )

    from carmtui.analyzers.judging import judge_run

    return judge_run(run, store, choose_compiler(options.compiler), report)
