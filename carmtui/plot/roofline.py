"""The roofline of one run or several, as a figure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import cycle
from string import ascii_uppercase

from msgspec import Struct
from msgspec.structs import replace

from carmtui.model.display import plural, printable
from carmtui.model.point import Point, Scope
from carmtui.model.roof import Roof
from carmtui.model.roofline import TOLERANCE, peak_gflops
from carmtui.model.run import Run
from carmtui.plot import point_marks
from carmtui.plot.axis import Axis, axis_around
from carmtui.plot.figure import Colour, Figure, Key, Line, Mark, Stroke
from carmtui.plot.point_marks import RANKS, Placed, overview
from carmtui.plot.roof_lines import ceiling_line, outline, rate_unit, ridge_marks, roof_lines
from carmtui.plot.view import View, describe, select

_MACHINE_COLOURS: tuple[Colour, ...] = ("blue", "orange", "green", "violet", "gold", "teal", "red")
_MACHINE_STROKES: tuple[Stroke, ...] = ("solid", "dashed", "dotted")
_X_LABELS = {
    "carm": "Intensity (FLOP/byte at the core)",
    "classical": "FLOP/byte at DRAM, write-allocate included",
    "hierarchical": "FLOP/byte at each level, write-allocate included",
}
_SLIGHT = 1e-3  # a point with less than this share of the FLOPs does not stretch the axes
_MOST_CEILINGS = 3


class Rooflines(Struct, frozen=True):
    """Those of one machine: one for each setting that its points ran in, the highest first."""

    run: Run
    sets: list[list[Roof]]


class Roofline:
    """Works out once what does not depend on the point in focus, so that moving it is quick."""

    def __init__(self, runs: Sequence[Run], view: View) -> None:
        self.runs, self.view = runs, view
        self._points = [overview(run.points) for run in runs]
        self.points = [point for points in self._points for point in points]
        self._homes = {id(p): run for run, own in zip(runs, self._points, strict=True) for p in own}
        self._placed = list(self._place_points())
        self._marks = {id(item.point): item.mark for item in reversed(self._placed)}
        self._machines = list(self._find_machines())

    def figure(self, focus: Point | None = None, emphasis: Point | Roof | None = None) -> Figure:
        """With the roofs of the point in focus, and one point or roof highlighted."""
        roof = emphasis if isinstance(emphasis, Roof) else None
        machines = self._machines_for(focus)
        placed = self._placed + self._ranks_around(focus)
        chosen = [item for item in placed if item.point is emphasis]
        x, y = self._axes([item for item in placed if item.point is focus])
        keys: list[Key] = []
        if len(machines) == 1:
            lines = list(_single(machines[0].sets, chosen, roof))
            marks = list(ridge_marks(machines[0].sets[0]))
        else:
            lines, marks, keys = _overlaid(machines, roof)
        marks += [_in_focus(item) if item.point is emphasis else item.mark for item in placed]
        keys += dict.fromkeys(item.key for item in placed)
        if any(mark.shape == "ridge" for mark in marks):
            keys.append(Key(text="ridge", colour="grey", shape="ridge"))
        roofs = [roof for machine in machines for roof in machine.sets[0]]
        model = [f"{self.view.model} model"] * (self.view.model != "carm")
        return Figure(
            title=self._title(),
            subtitle=", ".join(model + _in_common(machines)),
            caution=", ".join(_cautions(roofs, _outside(self._placed, x, y))),
            x=x,
            y=y,
            lines=(*point_marks.connections(self._placed), *lines),
            marks=tuple(marks),
            legend=tuple(keys),
            shade=outline(machines[0].sets[0]) if len(machines) == 1 else (),
        )

    def shown_runs(self, focus: Point | None = None) -> list[Run]:
        """The runs cut down to what the figure shows, with its intensities and bandwidths."""
        machines = {id(machine.run): machine.sets[0] for machine in self._machines_for(focus)}
        drawn = defaultdict(list)
        for item in self._placed:
            drawn[id(item.point)].append(_as_placed(item))
        return [
            replace(
                run,
                roofs=tuple(machines.get(id(run), ())),
                curve=(),
                points=tuple(shown for point in points for shown in drawn[id(point)]),
            )
            for run, points in zip(self.runs, self._points, strict=True)
        ]

    def main_roofs(self, focus: Point | None = None) -> list[Roof]:
        return [roof for machine in self._machines_for(focus) for roof in machine.sets[0]]

    def run_of(self, point: Point) -> Run:
        return self._homes.get(id(point), self.runs[0])

    def mark_of(self, point: Point) -> Mark | None:
        return self._marks.get(id(point))

    @property
    def has_ranks(self) -> bool:
        return len(self.runs) == 1 and len(self.points) < len(self.runs[0].points)

    def ranks_of(self, point: Point) -> list[Point]:
        return self._ranks.get((point.scope, point.name), [])

    @property
    def is_empty(self) -> bool:
        return not self._placed and not self._machines

    @cached_property
    def _ranks(self) -> dict[tuple[Scope, str], list[Point]]:
        ranks = defaultdict(list)
        if self.has_ranks:
            for point in self.runs[0].points:
                if point.rank is not None:
                    ranks[point.scope, point.name].append(point)
        return ranks

    def _ranks_around(self, focus: Point | None) -> list[Placed]:
        lead = focus or next((item.point for item in self._placed), None)
        ranks = self.ranks_of(lead) if lead else []
        return [item for p in ranks for item in point_marks.place(p, self.view.model, RANKS, None)]

    def _place_points(self) -> Iterator[Placed]:
        named = [(run.name, p) for run, p in zip(self.runs, self._points, strict=True) if p]
        if self.view.path:
            return point_marks.along_path(named, self.view.model)
        if len(named) == 1:
            return point_marks.by_scope(named[0][1], self.view.model)
        return point_marks.by_run(named, self.view.model)

    def _find_machines(self) -> Iterator[Rooflines]:
        """Analysed programs share the roofs of their machine; other runs bring their own."""
        weighty = {id(item.point) for item in self._weighty}
        found: dict[str, tuple[Run, dict[tuple[str, ...], list[Roof]]]] = {}
        for run, points in zip(self.runs, self._points, strict=True):
            samples = {(p.isa, p.precision, p.threads): p for p in points[::-1] if id(p) in weighty}
            for point in samples.values() or (None,):
                if roofs := select(run, self.view, point):
                    _, sets = found.setdefault(_machine_key(run), (run, {}))
                    sets.setdefault(_setting(roofs), roofs)
        for run, sets in found.values():
            yield Rooflines(run, sorted(sets.values(), key=peak_gflops, reverse=True))

    def _machines_for(self, focus: Point | None) -> list[Rooflines]:
        """The roofs of the focus become the main ones of its machine."""
        run = self.run_of(focus) if focus and not focus.why_not_plotted else None
        own = select(run, self.view, focus) if run else []
        if not run or not own:
            return self._machines
        return [
            Rooflines(
                machine.run, [own, *(s for s in machine.sets if _setting(s) != _setting(own))]
            )
            if _machine_key(machine.run) == _machine_key(run)
            else machine
            for machine in self._machines
        ]

    @cached_property
    def _weighty(self) -> list[Placed]:
        most = max((item.point.flops or 0 for item in self._placed), default=0)
        least = 0 if len(self.runs) > 1 and self.view.path else most * _SLIGHT
        return [item for item in self._placed if (item.point.flops or most) >= least]

    def _axes(self, chosen: Sequence[Placed]) -> tuple[Axis, Axis]:
        marks = [item.mark for item in (*self._weighty, *self._ranks_around(None), *chosen)]
        sets = [roofs for machine in self._machines for roofs in machine.sets]
        roofs = [roof for roofs in sets for roof in roofs]
        ridges = [peak_gflops(s) / r.gbps for s in sets for r in s if r.gbps and peak_gflops(s)]
        room = [min(ridges) / 12, max(ridges) * 7] if ridges else [] if marks else [0.03, 10]
        x = axis_around(_X_LABELS[self.view.model], room + [m.x for m in marks], 2, 2.5)
        heights = [r.attainable_gflops(x.low * 5) for r in roofs] + [mark.y for mark in marks]
        if not peak_gflops(roofs):
            heights += [roof.attainable_gflops(x.high) for roof in roofs]
        unit = next((rate_unit(roof) for roof in roofs if roof.kind == "compute"), "GFLOP/s")
        return x, axis_around(unit, heights, 1.8, 2)

    def _title(self) -> str:
        programs = dict.fromkeys(run.name for run in self.runs if run.name != run.machine.name)
        machines = ", ".join(dict.fromkeys(run.machine.name for run in self.runs))
        what = plural(len(programs), "version") if self.view.path else ", ".join(programs)
        return printable(f"{what} on {machines}" if programs else machines)


def _cautions(roofs: Sequence[Roof], outside: int) -> Iterator[str]:
    if any(roof.emulated for roof in roofs):
        yield "emulated"
    if any(roof.noisy for roof in roofs):
        yield "noisy"
    if outside:
        yield f"{plural(outside, 'point')} off the plot"


def _single(
    sets: Sequence[Sequence[Roof]], chosen: Sequence[Placed], limit: Roof | None
) -> Iterator[Line]:
    main, *others = sets
    for item in chosen:
        if limit := _limiting(item, main):
            x, y = item.mark.x, item.mark.y
            up_to_it = ((x, y), (x, limit.attainable_gflops(x)))
            yield Line(vertices=up_to_it, colour=item.mark.colour, stroke="dotted")
            break
    yield from roof_lines(main, limit)
    for other in others[:_MOST_CEILINGS]:
        difference = [word for word in _setting(other) if word not in _setting(main)]
        yield ceiling_line(other, main, " ".join(difference))


def _limiting(item: Placed, roofs: Sequence[Roof]) -> Roof | None:
    """The roof that the verdict names, or without a verdict the next one above."""
    own = [roof for roof in roofs if item.level in (None, roof.level or item.level)]
    if diagnosis := item.point.diagnosis:
        named = diagnosis.above or diagnosis.below
        return next((roof for roof in own if named and roof.label == named.label), None)
    ai, gflops = item.mark.x, item.mark.y
    above = [roof for roof in own if roof.attainable_gflops(ai) * TOLERANCE >= gflops]
    return min(above, key=lambda roof: roof.attainable_gflops(ai), default=None)


def _overlaid(
    machines: Sequence[Rooflines], highlighted: Roof | None
) -> tuple[list[Line], list[Mark], list[Key]]:
    lines: list[Line] = []
    marks: list[Mark] = []
    keys = []
    shared = _in_common(machines)
    names = [machine.run.machine.name for machine in machines]
    looks = zip(cycle(ascii_uppercase), cycle(_MACHINE_COLOURS), cycle(_MACHINE_STROKES))
    for machine, name, (tag, colour, stroke) in zip(machines, names, looks, strict=False):
        main = machine.sets[0]
        roofs = [
            roof for roof in main if roof.gflops in (None, peak_gflops(main)) or roof == highlighted
        ]
        lines += roof_lines(roofs, highlighted, tag=f"{tag} ", look=(colour, stroke))
        marks += [replace(mark, colour=colour, label=None) for mark in ridge_marks(roofs)]
        words = [printable(name), *(word for word in describe(main) if word not in shared)]
        if names.count(name) > 1:
            words.append(f"run {machine.run.id}")
        keys.append(Key(text=f"{tag}: {', '.join(words)}", colour=colour, stroke=stroke))
    return lines, marks, keys


def _in_common(machines: Sequence[Rooflines]) -> list[str]:
    each = [describe(machine.sets[0]) for machine in machines]
    return [word for words in each[:1] for word in words if all(word in other for other in each)]


def _machine_key(run: Run) -> str:
    return run.machine.name if run.kind == "analyze" else run.id


def _setting(roofs: Sequence[Roof]) -> tuple[str, ...]:
    return tuple(describe(roofs, ("isa", "precision", "threads", "core_kind")))


def _in_focus(item: Placed) -> Mark:
    is_rank = item.key is RANKS
    label = f"rank {item.point.rank}" if is_rank else item.mark.label
    return replace(
        item.mark, highlighted=True, label=label, colour="pink" if is_rank else item.mark.colour
    )


def _outside(placed: Sequence[Placed], x: Axis, y: Axis) -> int:
    marks = [item.mark for item in placed]
    return sum(not (x.low <= mark.x <= x.high and y.low <= mark.y <= y.high) for mark in marks)


def _as_placed(item: Placed) -> Point:
    if item.level is None:
        return item.point
    point, ai = item.point, item.mark.x
    size = round(point.flops / ai) if point.flops else None
    return replace(point, name=f"{point.name} at {item.level}", ai=ai, bytes=size)
