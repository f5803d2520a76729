"""Points as marks: by scope for one run, by run for several, and numbered along a path."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from msgspec import Struct

from carmtui.model.display import printable
from carmtui.model.point import Point
from carmtui.model.traffic import Model, intensities
from carmtui.plot.figure import COLOURS, SHAPES, Colour, Key, Line, Mark, Shape
from carmtui.plot.roof_lines import LEVEL_COLOURS

_SCOPE_LOOKS: dict[str, tuple[Colour, Shape]] = {
    "program": ("pink", "circle"),
    "region": ("teal", "square"),
    "function": ("red", "triangle"),
    "loop": ("teal", "diamond"),
    "thread": ("grey", "cross"),
}
_LEVEL_SHAPES = dict(zip(LEVEL_COLOURS, SHAPES, strict=False))
RANKS = Key(text="each rank", colour="grey", shape="dot")


class Placed(Struct, frozen=True):
    """A point where one model puts it. The hierarchical one puts it once for each level."""

    point: Point
    mark: Mark
    key: Key | None
    level: str | None = None


def overview(points: Sequence[Point]) -> Sequence[Point]:
    """Without the points of single ranks, where there are points for all ranks together."""
    return [point for point in points if point.rank is None] or points


def by_scope(points: Sequence[Point], model: Model) -> Iterator[Placed]:
    keys = {scope: Key(text=scope, colour=c, shape=s) for scope, (c, s) in _SCOPE_LOOKS.items()}
    for point in points:
        yield from place(point, model, keys[point.scope], _name(point))


def by_run(runs: Sequence[tuple[str, Sequence[Point]]], model: Model) -> Iterator[Placed]:
    for (name, points), colour, shape in zip(runs, cycle(COLOURS), cycle(SHAPES), strict=False):
        key = Key(text=printable(name), colour=colour, shape=shape)
        for point in points:
            yield from place(point, model, key, _name(point))


def along_path(runs: Sequence[tuple[str, Sequence[Point]]], model: Model) -> Iterator[Placed]:
    """Each version by its first point that can be drawn."""
    key = Key(text="versions, in order", colour="pink", shape="circle")
    for step, (name, points) in enumerate(runs, 1):
        for point in [point for point in points if not point.why_not_plotted][:1]:
            yield from place(point, model, key, printable(name), step)


def place(
    point: Point, model: Model, key: Key, label: str | None, step: int | None = None
) -> Iterator[Placed]:
    if not point.gflops:
        return
    at_core: list[tuple[str | None, float]] = [(None, point.ai)] if point.ai else []
    beyond = [] if model == "carm" else [(at.level, at.ai) for at in intensities(point, model)]
    for index, (level, ai) in enumerate(at_core if model == "carm" else beyond[::-1]):
        if model == "hierarchical" and level and key is not RANKS:
            colour, shape = LEVEL_COLOURS.get(level, "teal"), _LEVEL_SHAPES.get(level, "star")
            key = Key(text=f"{printable(level)} traffic", colour=colour, shape=shape)
        mark = Mark(
            x=ai,
            y=point.gflops,
            colour=key.colour,
            shape=key.shape or "circle",
            label=None if index else label,
            step=step,
        )
        yield Placed(point, mark, key, level)


def connections(placed: Sequence[Placed]) -> Iterator[Line]:
    """Join the versions of a path, at each level."""
    for level in dict.fromkeys(item.level for item in placed):
        marks = [item.mark for item in placed if item.level == level and item.mark.step]
        if len(marks) > 1:
            vertices = tuple((mark.x, mark.y) for mark in marks)
            yield Line(vertices=vertices, colour=marks[0].colour, stroke="dotted")


def _name(point: Point) -> str:
    return printable(point.name if point.rank is None else f"{point.name} #{point.rank}")
