"""What the Roofline screen shows of some runs: their figures, and the rows that go with them."""

import dataclasses
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from carmtui import tables
from carmtui.model import comparison
from carmtui.model.comparison import Version
from carmtui.model.display import duration, number, percent
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import ridge
from carmtui.model.run import Run
from carmtui.plot import catalogue, series
from carmtui.plot.figure import Figure
from carmtui.plot.palette import PALETTE
from carmtui.plot.point_marks import brief_name, shared_start
from carmtui.plot.population import Population
from carmtui.plot.roof_lines import colour_of
from carmtui.plot.roofline import Roofline
from carmtui.plot.terminal import GLYPHS
from carmtui.plot.view import FACETS, View, narrowed, offered
from carmtui.screens.table import Listing
from carmtui.tables import Column

Record = Point | Roof | Version

_SHARE: Column[Point] = Column(
    "Of roof", lambda p: p.diagnosis and p.diagnosis.share, percent, True
)
_BOUND: Column[Point] = Column("Verdict", lambda p: p.diagnosis and p.diagnosis.bound)
_START: Column[Point] = Column("Start", lambda point: point.start_s, duration, True)
_POINTS_EXPENDABLE = ("Imbalance", "Verdict", "Time", "Of roof")
_ROOFS_EXPENDABLE = ("Per cycle", "Mix", "Type", "Cores", "Note", "Spread", "Set", "Ridge", "ISA")


class Scene:
    def __init__(self, runs: Sequence[Run], view: View, piece: int = 0) -> None:
        """On a path, `piece` counts through what the versions have in common."""
        self.runs = runs
        self.pieces = comparison.compare(runs) if view.path else []
        if self.pieces:
            usual = comparison.path(runs, self.pieces)[0].points[0]
            self.pieces.sort(key=lambda versions: versions[0].point is not usual)
        self.piece = piece % max(len(self.pieces), 1)
        self._versions = self.pieces[self.piece] if self.pieces else []
        if self._versions:
            overlaid = [run for run in runs if not run.points]
            runs = [*comparison.path(runs, [self._versions]), *overlaid]
        self.population = Population(runs)
        self.kinds = catalogue.suitable_kinds(self.runs) or ["roofline"]
        self.look(view)

    def look(self, view: View) -> None:
        self.view, self.roofline = view, Roofline(self.population, view)
        self._charts: dict[catalogue.Kind, list[Figure]] = {}
        self._open_facets = [facet for facet in FACETS if len(self.choices(facet)) > 1]

    def figures(
        self, kind: catalogue.Kind, record: Record | None, highlighted: bool = True
    ) -> list[Figure]:
        emphasis = (
            (record.point if isinstance(record, Version) else record) if highlighted else None
        )
        if kind == "roofline":
            return [self.roofline.figure(point_of(record), emphasis)]
        if kind not in self._charts:
            self._charts[kind] = catalogue.DRAWERS[kind](self.runs, self.view)
        return [series.with_pointer(f, emphasis) if emphasis else f for f in self._charts[kind]]

    def choices(self, facet: str) -> list[Any]:
        """The values of a facet that go with the other choices."""
        roofs: Sequence[Roof] = [roof for run in self.runs for roof in run.roofs + run.curve]
        for other, value in self.view.chosen.items():
            if other != facet:
                roofs = narrowed(roofs, other, value)
        return offered(roofs, facet)

    def is_open(self, facet: str, kind: catalogue.Kind) -> bool:
        """Whether there is a choice that this kind of plot would show."""
        is_drawn_whole = kind == "timeline" or (kind, facet) == ("scaling", "threads")
        return not is_drawn_whole and facet in self._open_facets

    def run_of(self, record: Record) -> Run:
        if isinstance(record, Version):
            return next(run for run in self.runs if run.id == record.run_id)
        if isinstance(record, Point):
            return self.population.run_of(record)
        shown = zip(self.runs, self.roofline.shown_runs(), strict=True) if self.runs[1:] else ()
        return next((run for run, cut in shown if record in cut.roofs + run.curve), self.runs[0])

    def numbers(self, kind: catalogue.Kind, record: Record | None) -> list[Run]:
        """The runs cut down to what a plot shows."""
        if kind == "roofline":
            return self.roofline.shown_runs(point_of(record))
        return [
            replace(
                run,
                roofs=tuple(series.scaling_roofs(run, self.view) if kind == "scaling" else ()),
                curve=tuple(series.curve_roofs(run, self.view) if kind == "curve" else ()),
                points=tuple(series.windows_of(run) if kind == "timeline" else ()),
            )
            for run in self.runs
        ]

    def listing(self, kind: catalogue.Kind) -> Listing[Any]:
        if self._versions:
            return Listing(
                "Versions",
                tables.VERSION_COLUMNS,
                self._versions,
                ("Step", "What changed", "AI", "Time"),
                self._step,
            )
        if kind == "timeline":
            windows = [point for run in self.runs for point in series.windows_of(run)]
            listing = self._list_points("Windows", windows)
            # A window is named for its start and end, so its name says least.
            expendable = ["Name" if title == "Start" else title for title in listing.expendable]
            return dataclasses.replace(listing, expendable=expendable)
        if kind == "roofline" and self.population.points:
            return self._list_points("Points", self.population.points)
        return self._list_roofs(self.numbers(kind, None))

    def list_ranks(self, ranks: Sequence[Point]) -> Listing[Any]:
        listing = self._list_points(f"Ranks of {ranks[0].name}", ranks)
        columns = [column for column in listing.columns if column.title not in ("Scope", "Name")]
        return dataclasses.replace(
            listing,
            columns=columns,
            expendable=("Bytes", "Verdict", "Node", "Of roof", "AI"),
            badge=None,
            search=None,
        )

    def _list_roofs(self, runs: Sequence[Run]) -> Listing[Any]:
        home = {id(roof): run for run in runs for roof in run.roofs + run.curve}
        roofs = [roof for run in runs for roof in (*sorted(run.roofs, key=_top_first), *run.curve)]
        columns: list[Column[Roof]] = [
            Column("Machine", lambda roof: home[id(roof)].machine.name if runs[1:] else None),
            *(c for c in tables.roof_columns(()) if c.title not in ("Ridge", "Note")),
            Column("Ridge", lambda roof: ridge(roof, home[id(roof)].roofs), number, True),
            *(c for c in tables.roof_columns(()) if c.title == "Note"),
        ]
        alike = [c.title for c in columns[1:5] if len({c.value(roof) for roof in roofs}) == 1]
        kept = [column for column in columns if column.title not in alike]
        return Listing("Roofs", kept, roofs, _ROOFS_EXPENDABLE, _stroke)

    def _list_points(self, noun: str, points: Sequence[Point]) -> Listing[Any]:
        columns = [*tables.POINT_COLUMNS[:-1], _SHARE, _BOUND]
        skipped = shared_start(points)
        columns[1] = Column("Name", lambda point: "…" * bool(skipped) + brief_name(point, skipped))
        columns.insert(2, _START)
        other_ai = "DRAM AI" if self.view.model == "carm" else "AI"
        columns = [dataclasses.replace(c, title="~") if c.title == "Est" else c for c in columns]
        if sum(bool(run.points) for run in self.runs) > 1:
            columns.insert(0, Column("Run", lambda point: self.run_of(point).name))
        return Listing(
            noun,
            columns,
            points,
            ("Node", "Bytes", "FLOPs", "Scope", "Start", other_ai, *_POINTS_EXPENDABLE),
            self._marker,
            attrgetter("why_not_plotted"),
            tables.matching_points,
        )

    def _marker(self, point: Point) -> tuple[str, str]:
        mark = self.roofline.mark_of(point)
        return (GLYPHS[mark.shape], PALETTE[mark.colour]) if mark else ("", PALETTE["grey"])

    def _step(self, version: Version) -> tuple[str, str]:
        return str(self._versions.index(version) + 1), PALETTE["pink"]


def point_of(record: Record | None) -> Point | None:
    if isinstance(record, Version):
        return record.point
    return record if isinstance(record, Point) else None


def _stroke(roof: Roof) -> tuple[str, str]:
    return "━", PALETTE[colour_of(roof)]


def _top_first(roof: Roof) -> tuple[str, float]:
    return roof.kind, -roof.rate
