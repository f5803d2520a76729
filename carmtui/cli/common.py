"""Options and output that the commands share."""

import shutil
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from carmtui.model.display import printable
from carmtui.tables import Table

StoreOption = Annotated[
    Path | None,
    typer.Option(
        "--store",
        metavar="DIR",
        help="Where runs are kept. Default: CARMTUI_STORE, else the user data directory.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Overwrite an existing output file.")]
CompilerOption = Annotated[
    str | None, typer.Option("--cc", metavar="CC", help="The C compiler. Default: CC, else cc.")
]
EventsOption = Annotated[Path | None, typer.Option("--events", hidden=True)]


def print_json(value: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def print_table(table: Table) -> None:
    """Aligned plain text, cut to a terminal's width. Rich's tables take 0.3 s for 1,000 rows."""
    limit = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    header, *rows = table.lines(limit)
    typer.secho(header, bold=True)
    print("\n".join(rows))


def print_heading(text: str) -> None:
    typer.secho(printable(text), bold=True)


def print_wrapped(text: str, indent: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 120) if sys.stdout.isatty() else sys.maxsize
    hanging = indent + "  "
    print(textwrap.fill(printable(text), width, initial_indent=indent, subsequent_indent=hanging))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)
