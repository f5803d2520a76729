"""`carmtui roi`: what a build needs for the region markers."""

from typing import Annotated

import typer

from carmtui.analyzers.markers import DIRECTORY, fortran_object
from carmtui.cli.common import CompilerOption
from carmtui.errors import InputError
from carmtui.toolchain import choose_compiler


def roi(
    cflags: Annotated[
        bool, typer.Option("--cflags", help="For C and C++: cc $(carmtui roi --cflags) app.c")
    ] = False,
    fortran: Annotated[
        bool,
        typer.Option("--fortran", help="For Fortran: gfortran $(carmtui roi --fortran) app.f90"),
    ] = False,
    directory: Annotated[
        bool, typer.Option("--dir", help="The markers' directory, as for PYTHONPATH.")
    ] = False,
    compiler: CompilerOption = None,
) -> None:
    """Print the flags and files that make the region markers work."""
    if not (cflags or fortran or directory):
        raise InputError("Say what to print: --cflags, --fortran or --dir.")
    words: list[object] = [f"-I{DIRECTORY}"] if cflags else []
    if fortran:
        words += [DIRECTORY / "carm_roi.f90", fortran_object(choose_compiler(compiler))]
    if directory:
        words.append(DIRECTORY)
    print(*words)
