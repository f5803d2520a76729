"""The roofline of one run or several, as a figure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isclose
from operator import attrgetter

from msgspec.structs import replace

from carmtui.model.display import number, plural, printable
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import TOLERANCE, holds, peak_gflops
from carmtui.model.run import Run
from carmtui.plot import machine_roofs, point_marks
from carmtui.plot.axis import Axis, axis_around
from carmtui.plot.figure import Figure, Key, Line, Mark
from carmtui.plot.machine_roofs import MachineRoofs, machine_key, setting_words
from carmtui.plot.point_marks import RANKS, Placed
from carmtui.plot.population import Population
from carmtui.plot.roof_lines import doubts, rate_unit
from carmtui.plot.view import View, select

_X_LABELS = {
    "carm": "Intensity (FLOP/byte at the core)",
    "classical": "FLOP/byte at DRAM, write-allocate included",
    "hierarchical": "FLOP/byte at each level, write-allocate included",
}
_RIDGE = Key(text="ridge", colour="grey", shape="ridge")
_SLIGHT = 1e-3  # a point with less than this share of the FLOPs does not stretch the axes


class Roofline:
    """Works out once what does not depend on the point in focus, so that moving it is quick."""

    def __init__(self, population: Population, view: View) -> None:
        self.population, self.view = population, view
        self._all = self._placed = list(self._place_points())
        self._marks = {id(item.point): item.mark for item in reversed(self._all)}
        most = max((item.point.flops or 0 for item in self._all), default=0)
        least = 0 if view.path else most * _SLIGHT
        weighty = [item for item in self._all if (item.point.flops or most) >= least]
        self._machines = list(self._find_machines({id(item.point) for item in weighty}))
        self._framed = _extremes([item.mark for item in weighty + self._ranks_around(None)])

    @property
    def is_empty(self) -> bool:
        return not self._all and not self._machines

    def narrow_to(self, points: Sequence[Point] | None) -> None:
        """Leave the other points out, but keep the axes and the roofs. None shows all again."""
        kept = set(map(id, points or ()))
        self._placed = [item for item in self._all if points is None or id(item.point) in kept]

    def figure(self, focus: Point | None = None, emphasis: Point | Roof | None = None) -> Figure:
        """With the roofs of the point in focus, and one point or roof highlighted."""
        machines = self._machines_for(focus)
        placed = self._placed + self._ranks_around(focus)
        x, y = self._axes([item.mark for item in placed if item.point is focus])
        limit, guides = self._limit([item for item in placed if item.point is emphasis])
        roofs = machine_roofs.draw(machines, emphasis if isinstance(emphasis, Roof) else limit)
        marks = (_highlighted(item) if item.point is emphasis else item.mark for item in placed)
        point_keys = {id(item.key): item.key for item in placed}.values()
        words = machine_roofs.in_common(machines)
        if self.view.model != "carm":
            has_best_mix = bool(self._all and machines) and self.view.mix is None
            words = [f"{self.view.model} model", *words, *["best mix beyond L1"] * has_best_mix]
        figure = Figure(
            title=self._title(),
            subtitle=", ".join(words),
            x=x,
            y=y,
            lines=(*point_marks.connections(self._placed), *guides, *roofs.lines),
            marks=(*roofs.marks, *marks),
            legend=(*roofs.keys, *dict.fromkeys(point_keys), *[_RIDGE] * bool(roofs.marks)),
            shade=roofs.shade,
        )
        outside = {id(item.point) for item in self._placed if not figure.holds(item.mark)}
        return replace(figure, caution=", ".join(_cautions(machines, len(outside))))

    def shown_runs(self, focus: Point | None = None) -> list[Run]:
        """The runs cut down to what the figure shows, with its intensities and bandwidths."""
        roofs = {id(machine.run): machine.main for machine in self._machines_for(focus)}
        points = defaultdict(list)
        for item in self._placed + self._ranks_around(focus):
            points[id(self.population.run_of(item.point))].append(_as_placed(item))
        return [
            replace(run, roofs=tuple(roofs.get(id(run), ())), curve=(), points=(*points[id(run)],))
            for run in self.population.runs
        ]

    def main_roofs(self, focus: Point | None = None) -> list[Roof]:
        return [roof for machine in self._machines_for(focus) for roof in machine.main]

    def mark_of(self, point: Point) -> Mark | None:
        return self._marks.get(id(point))

    def _place_points(self) -> Iterator[Placed]:
        runs = [(run, points) for run, points in self.population.by_run if points]
        if self.view.path:
            return point_marks.along_path(runs, self.view.model)
        if len(runs) == 1:
            return point_marks.by_scope(runs[0][1], self.view.model)
        return point_marks.by_run(runs, self.view.model)

    def _ranks_around(self, focus: Point | None) -> list[Placed]:
        lead = focus or next((item.point for item in self._all), None)
        return point_marks.as_dots(self.population.ranks_of(lead) if lead else (), self.view.model)

    def _find_machines(self, weighty: set[int]) -> Iterator[MachineRoofs]:
        found: dict[str, tuple[Run, dict[tuple[str, ...], list[Roof]]]] = {}
        for run, points in self.population.by_run:
            samples = {(p.isa, p.precision, p.threads): p for p in points[::-1] if id(p) in weighty}
            for point in samples.values() or (None,):
                if roofs := select(run, self.view, point):
                    _, rooflines = found.setdefault(machine_key(run), (run, {}))
                    rooflines.setdefault(setting_words(roofs), roofs)
        for run, rooflines in found.values():
            yield MachineRoofs(run, sorted(rooflines.values(), key=peak_gflops, reverse=True))

    def _roofs_of(self, point: Point) -> list[Roof]:
        return (
            [] if point.why_not_plotted else select(self.population.run_of(point), self.view, point)
        )

    def _machines_for(self, focus: Point | None) -> list[MachineRoofs]:
        """The roofs of the focus become the main ones of its machine."""
        if not focus or not (own := self._roofs_of(focus)):
            return self._machines
        home = machine_key(self.population.run_of(focus))
        return [m.led_by(own) if machine_key(m.run) == home else m for m in self._machines]

    def _limit(self, places: Sequence[Placed]) -> tuple[Roof | None, list[Line]]:
        """The roof that limits a point, and a line from the point up to it."""
        for item in places:
            by_verdict = not self.view.chosen
            if limit := _limiting(item, self._roofs_of(item.point), by_verdict):
                return limit, [_guide(item, limit, by_verdict and self.view.model == "carm")]
        return None, []

    def _axes(self, focused: Sequence[Mark]) -> tuple[Axis, Axis]:
        marks = [*self._framed, *focused]
        rooflines = [line for machine in self._machines for line in machine.rooflines]
        roofs = [roof for line in rooflines for roof in line]
        peaks = [(peak_gflops(line), roof) for line in rooflines for roof in line]
        ridges = [peak / roof.gbps for peak, roof in peaks if peak and roof.gbps]
        room = [min(ridges) / 12, max(ridges) * 7] if ridges else [] if marks else [0.03, 10]
        unit = next((rate_unit(roof) for roof in roofs if roof.kind == "compute"), "GFLOP/s")
        label = _X_LABELS[self.view.model].replace("FLOP", "FLOP" if "FLOP" in unit else "OP")
        x = axis_around(label, room + [mark.x for mark in marks], 2, 2.5)
        heights = [roof.attainable_gflops(x.low * 5) for roof in roofs] + [mark.y for mark in marks]
        if not peak_gflops(roofs):
            heights += [roof.attainable_gflops(x.high) for roof in roofs]
        return x, axis_around(unit, heights, 1.8, 2)

    def _title(self) -> str:
        runs = self.population.runs
        programs = [run.name for run in runs if run.name != run.machine.name]
        machines = ", ".join(dict.fromkeys(run.machine.name for run in runs))
        what = ", ".join(dict.fromkeys(programs))
        if self.view.path:
            what = plural(len(programs), "version")
        return printable(f"{what} on {machines}" if programs else machines)


def _extremes(marks: Sequence[Mark]) -> list[Mark]:
    """The few that decide the axes."""
    sides = (attrgetter("x"), attrgetter("y"))
    return [pick(marks, key=side) for pick in (min, max) for side in sides if marks]


def _cautions(machines: Sequence[MachineRoofs], outside: int) -> Iterator[str]:
    yield from doubts([roof for machine in machines for roof in machine.main])
    if not machines:
        yield "no roofs"
    if outside:
        yield f"{plural(outside, 'point')} off the plot"


def _limiting(item: Placed, roofs: Sequence[Roof], by_verdict: bool) -> Roof | None:
    """The roof that the verdict names, or else the next one above."""
    own = [roof for roof in roofs if item.level in (None, roof.level or item.level)]
    if by_verdict and (diagnosis := item.point.diagnosis):
        named = diagnosis.above or diagnosis.below
        return next((roof for roof in own if named and roof.label == named.label), None)
    ai, gflops = item.mark.x, item.mark.y
    if not holds(own, replace(item.point, ai=ai)):
        return None
    above = [roof for roof in own if roof.attainable_gflops(ai) * TOLERANCE >= gflops]
    return min(above, key=lambda roof: roof.attainable_gflops(ai), default=None)


def _guide(item: Placed, limit: Roof, by_verdict: bool) -> Line:
    """Up to the roof, or to what the verdict allows where the level moves more than the core."""
    x, top = item.mark.x, limit.attainable_gflops(item.mark.x)
    above = item.point.diagnosis.above if item.point.diagnosis else None
    labels: tuple[str, ...] = ()
    if by_verdict and item.point.cache and above and not isclose(above.gflops, top):
        top = above.gflops
        labels = (f"{number(top)} by {printable(above.label)} traffic",)
    vertices = ((x, item.mark.y), (x, top))
    return Line(
        vertices=vertices, colour=item.mark.colour, stroke="dotted", labels=labels, label_at=1
    )


def _highlighted(item: Placed) -> Mark:
    if item.key is RANKS:
        return replace(item.mark, highlighted=True, label=f"rank {item.point.rank}", colour="pink")
    if item.key.text == item.level:  # the highlight hides the level's own marker
        return replace(item.mark, highlighted=True, label=item.level)
    return replace(item.mark, highlighted=True)


def _as_placed(item: Placed) -> Point:
    if item.level is None:
        return item.point
    point, ai = item.point, item.mark.x
    size = round(point.flops / ai) if point.flops else None
    return replace(point, name=f"{point.name} at {item.level}", ai=ai, bytes=size)
