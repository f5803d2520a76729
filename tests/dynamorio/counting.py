"""Building the test programs, and counting them with a back end."""

import functools
import os
from pathlib import Path

from carmtui import toolchain
from carmtui.analyzers import launch, steps
from carmtui.analyzers.markers import DIRECTORY
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.events import ignore

PROGRAMS = Path(__file__).with_name("programs")
KNOWN_ANSWERS = Path(__file__).parents[2] / "examples/known_answers.c"


@functools.cache
def compiled(source, *flags, compiler="cc"):
    sources = {Path(source).name: (PROGRAMS / source).read_text()}
    return str(toolchain.build(compiler, sources, ["-O2", f"-I{DIRECTORY}", *flags], "program"))


def points_of(backend, command, **options):
    """By scope and name."""
    options = AnalyzeOptions(
        command=tuple(map(os.fspath, command)), backend=backend, app_name="all", **options
    )
    with launch.launching(options.command) as launcher:
        counted = steps.count_program(options, backend, launcher, None, ignore)
    return {(point.scope, point.name): point for point in counted.points}
