"""`carmtui import`."""

from pathlib import Path
from typing import Annotated

import typer

from carmtui.cli.common import JsonOption, StoreOption, print_json, print_table, warn
from carmtui.cli.progress import reporting
from carmtui.cli.results import present
from carmtui.errors import InputError
from carmtui.formats.importer import Imported, import_paths
from carmtui.model import display
from carmtui.runfile import Entry
from carmtui.store import Store
from carmtui.tables import RUN_COLUMNS, Table

_SKIPPED_LISTED = 5


def import_files(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files or folders, gzipped or not.")
    ],
    time_s: Annotated[
        float | None,
        typer.Option(
            "--time",
            metavar="SECONDS",
            help="The program's time without the tool: for SDE, and perf output that has none.",
        ),
    ] = None,
    sve_bits: Annotated[
        int | None,
        typer.Option(metavar="BITS", help="The SVE vector length, for Arm's scalable FLOP events."),
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read the results of other tools, which are recognised by their content.

    These are the CARM Tool, Intel Advisor, SDE (with VTune), ERT, PAPI, perf stat and Extrae,
    plain CSVs of points or roofs, and carmtui's own exports.
    """
    with reporting() as report:
        imported = import_paths(paths, Store(store), report, time_s, sve_bits)
    if imported.runs:
        _show(imported, as_json)
    if imported.skipped:
        more = len(imported.skipped) - _SKIPPED_LISTED
        listed = ", ".join(map(str, imported.skipped[:_SKIPPED_LISTED]))
        warn(
            f"Skipped, as of no known format: {listed}{f' and {more:,} more' if more > 0 else ''}."
        )
    if imported.refused:
        raise InputError("\n".join(dict.fromkeys(map(str, imported.refused))))


def _show(imported: Imported, as_json: bool) -> None:
    runs, known = imported.runs, len(imported.already_stored)
    if as_json:
        print_json(runs)
    elif len(runs) == 1:
        present(runs[0], as_json=False)
    else:
        print_table(Table.of(RUN_COLUMNS, [Entry.of(run) for run in runs]))
        programs = [run for run in runs if run.points]
        if len(programs) == 1:
            print()
            present(programs[0], as_json=False)
    if len(runs) == 1:
        warn(f"{'Already stored' if known else 'Stored'} as run {runs[0].id}.")
    else:
        before = f" {known:,} had been stored before." if known else ""
        warn(f"Stored {display.plural(len(runs) - known, 'run')}.{before} See: carmtui show RUN")
