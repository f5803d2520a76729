"""`carmtui compare`."""

from pathlib import Path
from typing import Annotated

import typer

from carmtui import tables
from carmtui.cli.common import (
    ForceOption,
    JsonOption,
    StoreOption,
    print_heading,
    print_json,
    print_table,
    warn,
)
from carmtui.cli.results import RUN_HELP
from carmtui.errors import InputError
from carmtui.model import comparison
from carmtui.plot.catalogue import figures
from carmtui.plot.console import print_figures
from carmtui.plot.view import View
from carmtui.store import Store

_PIECES_LISTED = 8


def compare(
    references: Annotated[list[str], typer.Argument(metavar="RUN RUN...", help=RUN_HELP)],
    point: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only the points with this in their name.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Draw to SVG, PDF or PNG.")
    ] = None,
    force: ForceOption = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare versions of a program, in the order given, or the roofs of machines."""
    if len(references) < 2:
        raise InputError("Give at least two runs to compare.", "See: carmtui list")
    opened = Store(store)
    runs = [opened.load(reference) for reference in references]
    are_programs = any(run.points for run in runs)
    pieces = comparison.compare(runs)
    if point is not None:
        pieces = [piece for piece in pieces if point.casefold() in piece[0].point.name.casefold()]
    roofs = [] if are_programs or point is not None else comparison.match_roofs(runs)
    if not pieces and not roofs:
        what = "point" if are_programs or point else "roof"
        raise InputError(
            f"These runs have no such {what} in common.", "Overlay them with: carmtui plot"
        )
    drawn = (
        figures(comparison.path(runs, pieces), View(path=True)) if pieces else figures(runs, View())
    )
    if output:
        from carmtui.plot import paper

        paper.save(drawn, output, force)
        warn(f"Wrote {output}.")
    if as_json:
        print_json({"runs": [run.id for run in runs], "points": pieces, "roofs": roofs})
        return
    for piece in pieces[:_PIECES_LISTED]:
        first = piece[0].point
        print_heading("program" if first.scope == "program" else f"{first.scope} {first.name}")
        print_table(tables.Table.of(tables.VERSION_COLUMNS, piece))
        print()
    if len(pieces) > _PIECES_LISTED:
        print(f"... and {len(pieces) - _PIECES_LISTED} more: choose with --point, or use --json")
    if roofs:
        print_table(tables.roof_comparison([run.name for run in runs], roofs))
    if not output:
        print_figures(drawn)
