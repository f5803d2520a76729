"""A run as text: its tables, verdicts, notes and plots."""

import math
import shlex
import statistics
from collections.abc import Sequence

from carmtui import tables
from carmtui.cli.common import print_heading, print_table, print_wrapped
from carmtui.model import display
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import by_setting
from carmtui.model.run import Run
from carmtui.plot.console import print_plots
from carmtui.tables import Table

_POINTS_LISTED = 30
_VERDICTS_SPELLED_OUT = 6


def print_run(run: Run, top: int | None = None) -> None:
    origin = ", ".join(filter(None, (run.kind, run.backend, display.moment(run.created))))
    place = "" if run.name == run.machine.name else f" on {run.machine.name}"
    print_heading(f"{run.name}{place} (run {run.id}: {origin})")
    if run.kind == "analyze":
        print_wrapped(shlex.join(run.command))
    else:
        _print_roofs(run.roofs)
    _print_roofs(run.curve)
    if run.points:
        _print_points(run, top or _POINTS_LISTED)
    print_plots(run)
    for note in tables.run_notes(run):
        print_wrapped(f"Note: {note}")


def _print_roofs(roofs: Sequence[Roof]) -> None:
    for (isa, precision, threads, core_kind), members in by_setting(roofs).items():
        clocks = [roof.clock_ghz for roof in members if roof.clock_ghz]
        thread_count = display.plural(threads, "thread") if threads else None
        clock = f"{display.number(statistics.median(clocks))} GHz" if clocks else None
        print()
        print_heading(", ".join(filter(None, (isa, precision, thread_count, core_kind, clock))))
        print_table(Table.of(tables.roof_figure_columns(members), members))


def _print_points(run: Run, most: int) -> None:
    listed = run.points[:most]
    print()
    print_table(Table.of(tables.POINT_COLUMNS, listed))
    if len(run.points) > most:
        total = len(run.points)
        print(f"... and {total - most:,} more: carmtui show {run.id} --top {total}")
    if any(point.estimated for point in listed):
        print("~ estimated: a sampled time, or bytes worked out from counters")
    _print_traffic(listed)
    for point, *twins in _twin_groups([point for point in listed if point.verdict]):
        print()
        print_heading(_title(point))
        if twins:
            print_wrapped(f"Also: {'; '.join(map(_title, twins))}", "  ")
        print_wrapped(point.verdict or "", "  ")
        for step in point.diagnosis.steps[1:] if point.diagnosis else ():
            print_wrapped(f"Then: {step}", "  ")
    bounds = {point.diagnosis.bound for point in listed if point.diagnosis and not point.cache}
    if bounds & {"memory-bound", "mixed"} and run.backend in ("builtin", "dynamorio"):
        print()
        print_wrapped("Levels are inferred from the rates; --cache-sim finds where the data is.")


def _twin_groups(points: Sequence[Point]) -> list[list[Point]]:
    """A region, its function and its loop are often the same work, which is explained once."""
    groups: list[list[Point]] = []
    for point in points:
        group = next((group for group in groups if _are_twins(group, point)), None)
        if group:
            group.append(point)
        else:
            groups.append([point])
    return groups[:_VERDICTS_SPELLED_OUT]


def _are_twins(group: Sequence[Point], point: Point) -> bool:
    first = group[0]
    pairs = ((first.flops, point.flops), (first.bytes, point.bytes), (first.time_s, point.time_s))
    is_same_work = all(a and b and math.isclose(a, b, rel_tol=0.08) for a, b in pairs)
    is_other_scope = all(member.scope != point.scope for member in group)
    return is_same_work and is_other_scope and first.rank == point.rank


def _title(point: Point) -> str:
    rank = "" if point.rank is None else f", rank {point.rank}"
    place = f"{point.file.rpartition('/')[2]}:{point.line}" if point.file and point.line else ""
    return f"{point.scope} {point.name}{rank}" + ("" if place in point.name else f" ({place})")


def _print_traffic(points: Sequence[Point]) -> None:
    for point, *_ in _twin_groups([point for point in points if point.cache]):
        print()
        caches = f"the caches of {point.cache_machine}" if point.cache_machine else "the caches"
        print_heading(f"{_title(point)}, in {caches}")
        print_table(Table.of(tables.TRAFFIC_COLUMNS, list((point.cache or {}).items())))
        print_wrapped(
            f"{display.count(point.bytes)} bytes at the core; {display.count(point.dram_bytes)} "
            "at DRAM, write-allocate included"
        )
