"""The tables of roofs, points and runs, the same on the command line and in the app."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from carmtui.model import display
from carmtui.model.comparison import Version
from carmtui.model.display import UNKNOWN, number, percent
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import ridge
from carmtui.model.run import Run
from carmtui.model.traffic import LevelTraffic, intensities
from carmtui.runfile import Entry

Record = TypeVar("Record")
_GAP = "  "
_NARROWEST_CUT = 12


@dataclass(frozen=True)
class Column(Generic[Record]):
    title: str
    value: Callable[[Record], Any]  # what it sorts by; None is unknown
    format: Callable[[Any], str] = str
    numeric: bool = False

    def cell(self, record: Record) -> str:
        value = self.value(record)
        return UNKNOWN if value is None else display.printable(self.format(value))

    def sorted(self, records: Iterable[Record], descending: bool) -> list[Record]:
        """By value, with the unknown ones last."""
        keyed = [(self.value(record), record) for record in records]
        known = sorted(
            (p for p in keyed if p[0] is not None), key=lambda p: p[0], reverse=descending
        )
        return [record for _, record in known] + [
            record for value, record in keyed if value is None
        ]


@dataclass(frozen=True)
class Table:
    titles: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool] = ()  # aligned right

    @classmethod
    def of(cls, columns: Sequence[Column[Record]], records: Sequence[Record]) -> "Table":
        """Without the columns that are unknown in every row."""
        kept = used_columns(columns, records)
        rows = [[column.cell(record) for column in kept] for record in records]
        return cls([column.title for column in kept], rows, [column.numeric for column in kept])

    def lines(self, width: int | None = None) -> list[str]:
        """The header and the rows. To fit a width, text is cut but figures never are."""
        from rich.cells import cell_len, set_cell_size

        def fit(cell: str, width: int, right: bool) -> str:
            padding = width - cell_len(cell)
            if padding < 0:
                return set_cell_size(cell, width - 2) + ".."
            return " " * padding + cell if right else cell + " " * padding

        grid = [self.titles, *([display.printable(cell) for cell in row] for row in self.rows)]
        numeric = self.numeric or [False] * len(self.titles)
        widths = [max(map(cell_len, cells)) for cells in zip(*grid, strict=True)]
        texts = [index for index, is_numeric in enumerate(numeric) if not is_numeric]
        while width and texts and sum(widths) + len(_GAP) * (len(widths) - 1) > width:
            widest = max(texts, key=widths.__getitem__)
            if widths[widest] <= _NARROWEST_CUT:
                break
            widths[widest] -= 1
        return [_GAP.join(map(fit, row, widths, numeric)).rstrip() for row in grid]


def used_columns(
    columns: Sequence[Column[Record]], records: Sequence[Record]
) -> list[Column[Record]]:
    return [c for c in columns if any(c.value(record) is not None for record in records)]


def _times(factor: float) -> str:
    return f"{number(factor)}x"


def _flags(**flags: bool) -> str | None:
    return ", ".join(name for name, is_set in flags.items() if is_set) or None


def roof_columns(roofs: Sequence[Roof]) -> list[Column[Roof]]:
    return [
        Column("ISA", lambda roof: roof.isa),
        Column("Type", lambda roof: roof.precision),
        Column("Thr", lambda roof: roof.threads, numeric=True),
        Column("Cores", lambda roof: roof.core_kind),
        *roof_figure_columns(roofs),
    ]


def roof_figure_columns(roofs: Sequence[Roof]) -> list[Column[Roof]]:
    return [
        Column("Roof", lambda roof: roof.label),
        Column("Mix", lambda roof: roof.mix),
        Column("Set", lambda roof: roof.working_set_bytes, display.size, True),
        Column("GFLOP/s", lambda roof: roof.gflops, number, True),
        Column("GB/s", lambda roof: roof.gbps, number, True),
        Column("Spread", lambda roof: roof.spread, percent, True),
        Column("Per cycle", lambda roof: roof.per_cycle, number, True),
        Column("Ridge", lambda roof: ridge(roof, roofs), number, True),
        Column("Note", lambda roof: _flags(noisy=roof.noisy, emulated=roof.emulated)),
    ]


def _bound(point: Point) -> str | None:
    return point.diagnosis.bound if point.diagnosis else point.why_not_plotted


def _dram_intensity(point: Point) -> float | None:
    return next((intensity.ai for intensity in intensities(point, "classical")), None)


POINT_COLUMNS: list[Column[Point]] = [
    Column("Scope", lambda point: point.scope),
    Column("Name", lambda point: point.name),
    Column("Rank", lambda point: point.rank, numeric=True),
    Column("Node", lambda point: point.node),
    Column("FLOPs", lambda point: point.flops, display.count, True),
    Column("Bytes", lambda point: point.bytes, display.count, True),
    Column("Time", lambda point: point.time_s, display.duration, True),
    Column("AI", lambda point: point.ai, number, True),
    Column("DRAM AI", _dram_intensity, number, True),
    Column("GFLOP/s", lambda point: point.gflops, number, True),
    Column("Imbalance", lambda point: point.time_imbalance, _times, True),
    Column("Est", lambda point: "~" if point.estimated else None, numeric=True),
    Column("Verdict", _bound),
]


def matching_points(points: Iterable[Point], text: str) -> list[Point]:
    """Those with the text in their name, scope, file or verdict, in any letter case."""
    wanted = text.casefold()
    return [
        point
        for point in points
        if wanted
        in f"{point.name}\n{point.scope}\n{point.file or ''}\n{point.verdict or ''}".casefold()
    ]


def run_notes(run: Run) -> list[str]:
    stopped = [] if run.complete else ["This run was stopped early, and holds what was finished."]
    return [*stopped, *run.notes]


def _contents(entry: Entry) -> str:
    counts = {"point": entry.points, "roof": entry.roofs, "size": entry.curve}
    return ", ".join(display.plural(count, noun) for noun, count in counts.items() if count)


RUN_COLUMNS: list[Column[Entry]] = [
    Column("ID", lambda entry: entry.id),
    Column("Date", lambda entry: entry.created, display.moment, True),
    Column("Kind", lambda entry: entry.kind),
    Column("Name", lambda entry: entry.name),
    Column("Machine", lambda entry: entry.machine),
    Column("Holds", _contents),
    Column("Note", lambda entry: _flags(noisy=entry.noisy, stopped=not entry.complete)),
]


TRAFFIC_COLUMNS: list[Column[tuple[str, LevelTraffic]]] = [
    Column("Level", lambda row: row[0]),
    Column("Accesses", lambda row: row[1].accesses, display.count, True),
    Column("Misses", lambda row: row[1].misses, display.count, True),
    Column("Compulsory", lambda row: row[1].compulsory_misses, display.count, True),
    Column("Capacity", lambda row: row[1].capacity_misses, display.count, True),
    Column("Conflict", lambda row: row[1].conflict_misses, display.count, True),
    Column("Write-backs", lambda row: row[1].write_backs, display.count, True),
    Column("Bytes", lambda row: row[1].bytes, display.count, True),
]


VERSION_COLUMNS: list[Column[Version]] = [
    Column("Version", lambda version: version.run_name),
    Column("Time", lambda version: version.point.time_s, display.duration, True),
    Column("AI", lambda version: version.point.ai, number, True),
    Column("GFLOP/s", lambda version: version.point.gflops, number, True),
    Column("Speed-up", lambda version: version.speedup, _times, True),
    Column("Step", lambda version: version.step_speedup, _times, True),
    Column("What changed", lambda version: ", ".join(version.changes) or None),
]


def roof_comparison(names: Sequence[str], matches: Sequence[Sequence[Roof | None]]) -> Table:
    """A row for each roof and a column for each run, with ratios to the first that has it."""
    firsts = [next(filter(None, roofs)) for roofs in matches]
    identity = ("ISA", "Type", "Thr", "Cores", "Roof", "Mix")
    keys = Table.of([c for c in roof_columns(()) if c.title in identity], firsts)

    def cell(roof: Roof | None, first: Roof) -> str:
        if roof is None:
            return UNKNOWN
        ratio = "" if roof is first else f" ({_times(roof.rate / first.rate)})"
        return number(roof.rate) + ratio

    rows = [
        [*key, "GFLOP/s" if first.kind == "compute" else "GB/s", *(cell(r, first) for r in roofs)]
        for key, first, roofs in zip(keys.rows, firsts, matches, strict=True)
    ]
    return Table([*keys.titles, "Unit", *names], rows, [*keys.numeric, False, *[True] * len(names)])
