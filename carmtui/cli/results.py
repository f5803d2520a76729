"""Stored runs: `list`, `show`, `rm` and `export`, and the end of every measuring command."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from carmtui.cli.common import ForceOption, JsonOption, StoreOption, print_json, print_table, warn
from carmtui.errors import InputError
from carmtui.events import Notice, Report, RunStored
from carmtui.model.run import Run
from carmtui.runfile import Entry
from carmtui.store import Store
from carmtui.tables import POINT_COLUMNS, RUN_COLUMNS, Table, matching_points

RUN_HELP = "A run's id, the start of it, or its name."
SortKey = Literal["name", "flops", "bytes", "time", "ai", "gflops"]


def present(run: Run, as_json: bool, top: int | None = None) -> None:
    if as_json:
        print_json(run)
    else:
        from carmtui.cli.run_text import print_run

        print_run(run, top)


def keep(run: Run, store: Store, as_json: bool, report: Report) -> None:
    """Store a finished run and show it. It is shown even when it cannot be stored."""
    try:
        store.save(run)
        report(RunStored(run.id))
    finally:
        present(run, as_json)
    report(Notice(f"Stored as run {run.id}."))


def list_runs(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the stored runs, newest first."""
    opened = Store(store)
    entries = _entries(opened)
    if as_json:
        print_json(_readable_runs(opened, entries))
    elif entries:
        print_table(Table.of(RUN_COLUMNS, entries))
    else:
        warn(f"No runs in {opened.path}. Measure this machine with: carmtui bench")


def show(
    run: Annotated[str | None, typer.Argument(help=f"{RUN_HELP} Default: the newest.")] = None,
    sort: Annotated[SortKey | None, typer.Option(help="Order the points, largest first.")] = None,
    filter_text: Annotated[
        str | None,
        typer.Option(
            "--filter",
            metavar="TEXT",
            help="Only points with this in their name, scope, file or verdict.",
        ),
    ] = None,
    rank: Annotated[
        int | None, typer.Option(min=0, help="Only the points of this MPI rank.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Only the first N points.", metavar="N")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a run's roofs, points and verdicts."""
    import msgspec

    opened = Store(store)
    shown = opened.newest() if run is None else opened.load(run)
    if (sort or filter_text or top or rank is not None) and not shown.points:
        raise InputError(f"Run {shown.id} has no points to sort or filter.")
    points = [point for point in shown.points if rank is None or point.rank == rank]
    if filter_text:
        points = matching_points(points, filter_text)
    if shown.points and not points:
        raise InputError(f"No point of run {shown.id} matches.")
    if sort:
        column = next(c for c in POINT_COLUMNS if c.title.lower().replace("/", "") == sort)
        points = column.sorted(points, descending=column.numeric)
    present(msgspec.structs.replace(shown, points=tuple(points[:top])), as_json, top)


def remove(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help=RUN_HELP)],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete runs."""
    removed = Store(store).remove(*runs)
    if as_json:
        print_json(removed)
    else:
        print("\n".join(f"Removed {run_id}." for run_id in removed))


def export(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help=f"{RUN_HELP} Default: all runs.")
    ] = None,
    file_format: Annotated[
        Literal["csv", "json", "parquet", "carm-csv"] | None,
        typer.Option("--format", case_sensitive=False, help="Default: by the file's ending."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")
    ] = None,
    force: ForceOption = False,
    store: StoreOption = None,
) -> None:
    """Write runs as CSV, JSON, Parquet or the CARM Tool's CSV."""
    from carmtui.formats import export as exporting

    opened = Store(store)
    chosen = (
        [opened.load(run) for run in runs] if runs else _readable_runs(opened, _entries(opened))
    )
    if not chosen:
        raise InputError(f"The store {opened.path} holds no runs to export.")
    if output:
        exporting.export(chosen, file_format, output, force)
        warn(f"Wrote {output}.")
    elif file_format is None or (file_format == "parquet" and sys.stdout.isatty()):
        raise InputError("Name an output file with -o, or a text format with --format.")
    else:
        exporting.WRITERS[file_format](chosen, sys.stdout.buffer)


def _entries(store: Store) -> list[Entry]:
    entries, damaged = store.listing()
    for error in damaged:
        warn(f"Skipped: {error.cause}")
    return entries


def _readable_runs(store: Store, entries: list[Entry]) -> list[Run]:
    runs = []
    for entry in entries:
        try:
            runs.append(store.load(entry.id))
        except InputError as error:
            warn(f"Skipped: {error.cause}")
    return runs
