"""What is known about a point, a roof or a run, as text for a pane."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from textwrap import dedent

from rich.console import Group, RenderableType
from rich.text import Text

from carmtui import tables
from carmtui.model import display
from carmtui.model.comparison import Version
from carmtui.model.display import count, number, percent, printable
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import ridge
from carmtui.model.run import Run
from carmtui.plot import view
from carmtui.plot.figure import Colour, shortened
from carmtui.plot.palette import PALETTE
from carmtui.plot.roof_lines import colour_of, rate_unit
from carmtui.screens.look import ACCENT, BAD, QUIET, WARNING
from carmtui.screens.text import bar, facts, heading, one_line, plain, tabulated

_BOUND_COLOURS = {"memory-bound": ACCENT, "compute-bound": WARNING, "mixed": PALETTE["violet"]}
_BAR_CELLS = 12
_MIX_ROWS, _SOURCE_LINES = 5, 10
_LARGEST_SOURCE_BYTES = 4 << 20


def title_of(record: Point | Roof | Version) -> str:
    if isinstance(record, Roof):
        return f"{record.label} roof"
    return record.run_name if isinstance(record, Version) else f"{record.scope} {record.name}"


def describe(record: Point | Roof | Version, run: Run) -> RenderableType:
    if isinstance(record, Roof):
        return _roof(record, run)
    return _version(record, run) if isinstance(record, Version) else _point(record, run)


def _summary(point: Point) -> Text:
    """The verdict, or why there is none."""
    if reason := point.why_not_plotted:
        return Text.assemble(("Not plotted: ", f"bold {WARNING}"), f"{reason}.")
    if not point.verdict or not point.diagnosis:
        return plain(point.verdict or "No verdict.", QUIET)
    text = plain(point.verdict)
    bound = point.diagnosis.bound
    text.stylize(f"bold {_BOUND_COLOURS.get(bound, BAD)}", 0, len(bound))
    text.highlight_words(["Next:"], "bold")
    return text


def _point(point: Point, run: Run) -> RenderableType:
    diagnosis = point.diagnosis
    later = [f"Then: {step}" for step in diagnosis.steps[1:]] if diagnosis else []
    return Group(
        _summary(point),
        *(plain(step, QUIET) for step in later),
        Text(),
        facts(_figures(point)),
        *_instruction_mix(point),
        *_traffic(point),
        *_source(point, run),
        *_notes(run),
    )


def _version(version: Version, run: Run) -> RenderableType:
    changes = ", ".join(version.changes)
    lead = [Text.assemble(("Changed: ", "bold"), plain(changes))] if changes else []
    return Group(*lead, _point(version.point, run))


def _figures(point: Point) -> Iterator[tuple[str, str | Text | None]]:
    about = "~" * point.estimated
    if point.gflops:
        yield "Rate", Text.assemble((f"{about}{number(point.gflops)} GFLOP/s", "bold"))
    if (diagnosis := point.diagnosis) and diagnosis.above and diagnosis.share:
        colour = _BOUND_COLOURS.get(diagnosis.bound, BAD)
        reach = f" {percent(diagnosis.share)} of {number(diagnosis.above.gflops)}"
        label = f"{shortened(diagnosis.above.label, 12)} roof"
        yield label, bar(diagnosis.share, _BAR_CELLS, colour) + reach
    yield "Intensity", f"{number(point.ai)} FLOP/byte" if point.ai else None
    entered = (point.entries or 0) > 1 and f", entered {point.entries:,} times"
    start = point.start_s is not None and f", from {display.duration(point.start_s)}"
    yield "Time", f"{about}{display.duration(point.time_s)}{entered or ''}{start or ''}"
    yield "FLOPs", count(point.flops)
    yield "Bytes", f"{count(point.bytes)} at the core"
    if point.dram_bytes is not None:
        yield "", f"{count(point.dram_bytes)} at DRAM, write-allocate included"
    yield "Spin-waits", f"{count(point.spin_bytes)} bytes more" if point.spin_bytes else None
    threads = display.plural(point.threads, "thread") if point.threads else None
    rank = None if point.rank is None else f"rank {point.rank}"
    ranks = display.plural(point.ranks, "rank") if point.ranks else None
    yield (
        "Ran as",
        ", ".join(filter(None, (point.isa, point.precision, threads, rank, ranks, point.node))),
    )
    if point.time_imbalance:
        slowest = f"rank {point.slowest_rank} takes {point.time_imbalance:.2f}x the mean time"
        yield "Imbalance", slowest
    if point.estimated:
        yield "~", Text("estimated, from samples or counters", QUIET)


def _instruction_mix(point: Point) -> Iterator[RenderableType]:
    flops: Counter[str] = Counter()
    for group in point.flop_groups:
        flops[" ".join(filter(None, (group.isa, group.precision, group.op))) or "any"] += (
            group.flops
        )
    rows = [
        (kind, _share(amount, flops.total(), "gold", "FLOPs"))
        for kind, amount in flops.most_common(_MIX_ROWS)
        if amount > flops.total() / 100
    ]
    if point.bytes and point.load_bytes is not None and point.store_bytes is not None:
        rows.append(("loads", _share(point.load_bytes, point.bytes, "blue", "bytes")))
        rows.append(("stores", _share(point.store_bytes, point.bytes, "blue", "bytes")))
    if rows:
        total = f" of {count(point.instructions)} instructions" if point.instructions else ""
        yield heading(f"Mix{total}" if total else "Instruction mix")
        yield facts(rows)


def _share(amount: int, total: int, colour: Colour, noun: str) -> Text:
    share = amount / total
    return bar(share, _BAR_CELLS, PALETTE[colour]) + f" {percent(share):>5} of {noun}"


def _traffic(point: Point) -> Iterator[RenderableType]:
    if point.cache:
        rows = list(point.cache.items())
        by_level = tables.Table.of(tables.TRAFFIC_COLUMNS, rows)
        # Turned on its side, it fits a narrow pane.
        titles, *figures = zip(by_level.titles, *by_level.rows, strict=True)
        yield heading(
            printable(
                f"Cache traffic on {point.cache_machine}"
                if point.cache_machine
                else "Cache traffic"
            )
        )
        yield tabulated(tables.Table(titles, figures, [False] + [True] * len(rows)))


def _source(point: Point, run: Run) -> Iterator[RenderableType]:
    if not point.file or not point.line:
        return
    last = max(point.end_line or point.line, point.line)
    span = str(point.line) if last == point.line else f"{point.line}-{last}"
    yield heading(printable(f"{Path(point.file).name}:{span}"))
    path, shown = Path(point.file), min(last, point.line + _SOURCE_LINES - 1)
    try:
        if not path.is_file() or (status := path.stat()).st_size > _LARGEST_SOURCE_BYTES:
            return
        with path.open(errors="replace") as source:
            lines = list(islice(source, max(point.line - 1, 0), max(shown, 0)))
    except (OSError, ValueError):
        return
    if status.st_mtime > run.created.timestamp():
        yield Text("The file has changed since this run.", WARNING)
    code = dedent("".join(lines).expandtabs(4)).split("\n")
    for line_number, line in zip(range(point.line, shown + 1), code, strict=False):
        numbered = one_line(f"{line_number:>4}  {line}")
        numbered.stylize(QUIET, 0, numbered.plain.index("  ", 4))
        yield numbered


def _roof(roof: Roof, run: Run) -> RenderableType:
    work = "FLOP" if roof.kind == "compute" else "bytes"
    rate = Text(f"{number(roof.rate)} {rate_unit(roof)}", f"bold {PALETTE[colour_of(roof)]}")
    clock = f" at {number(roof.clock_ghz)} GHz" if roof.clock_ghz else ""
    knee = ridge(roof, run.roofs)
    figures = [
        ("Rate", rate),
        ("Spread", None if roof.spread is None else percent(roof.spread)),
        ("Per cycle", f"{number(roof.per_cycle)} {work}{clock}" if roof.per_cycle else None),
        (
            "Set",
            f"{display.size(roof.working_set_bytes)} a thread" if roof.working_set_bytes else None,
        ),
        ("Ridge", f"{number(knee)} FLOP/byte" if knee else None),
        ("Setting", ", ".join(view.describe([roof]))),
        ("Noisy", Text("perhaps below the true ceiling", WARNING) if roof.noisy else None),
        ("Emulated", Text("no real machine's figure", WARNING) if roof.emulated else None),
    ]
    return Group(facts(figures), heading("Run"), facts(_origin(run)), *_notes(run))


def run_details(run: Run) -> RenderableType:
    whole = next((point for point in run.points[:1] if point.scope == "program"), None)
    return Group(
        facts([*_origin(run), ("Verdict", _summary(whole) if whole else None)]),
        *_notes(run),
        *([heading("Conditions")] if run.conditions else []),
        facts((name, str(value)) for name, value in run.conditions.items() if value is not None),
    )


def _origin(run: Run) -> list[tuple[str, str | Text | None]]:
    return [
        ("Machine", ", ".join(filter(None, (run.machine.name, run.machine.cpu_model)))),
        ("Command", shlex.join(run.command)),
        ("Stored", ", ".join(filter(None, (run.id, display.moment(run.created), run.backend)))),
    ]


def _notes(run: Run) -> Iterator[RenderableType]:
    if notes := tables.run_notes(run):
        yield heading("Notes")
        yield from (plain(note, QUIET) for note in notes)
