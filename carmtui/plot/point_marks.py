"""Points as marks: by scope for one run, by run for several, and numbered along a path."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

from msgspec import Struct

from carmtui.model.display import printable
from carmtui.model.point import Point
from carmtui.model.run import Run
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
_MOST_JOINED = 48  # marks
_PARAMETERS = re.compile(r"(?<=[\w>\])])\((?!\)\()(?:[^()]|\([^()]*\))*\)( const)?")
_LOOP_FILE = re.compile(r" loop at \S+(?=:\d+$)| loop at(?= \+0x)")
_PLAIN_NAME = 22  # characters; a name this short stays whole
RANKS = Key(text="each rank", colour="grey", shape="dot")


class Placed(Struct, frozen=True):
    """A point where one model puts it. The hierarchical one puts it once for each level."""

    point: Point
    mark: Mark
    key: Key
    level: str | None = None


def by_scope(points: Sequence[Point], model: Model) -> Iterator[Placed]:
    keys = {scope: Key(text=scope, colour=c, shape=s) for scope, (c, s) in _SCOPE_LOOKS.items()}
    skipped = shared_start(points)
    for point in points:
        yield from _place(point, model, keys[point.scope], _name(point, skipped))


def by_run(runs: Sequence[tuple[Run, Sequence[Point]]], model: Model) -> Iterator[Placed]:
    names = [run.name for run, _ in runs]
    for (run, points), colour, shape in zip(runs, cycle(COLOURS), cycle(SHAPES), strict=False):
        name = run.name if names.count(run.name) == 1 else f"{run.name}, run {run.id}"
        key = Key(text=printable(name), colour=colour, shape=shape)
        for point in points:
            yield from _place(point, model, key, _name(point))


def along_path(runs: Sequence[tuple[Run, Sequence[Point]]], model: Model) -> Iterator[Placed]:
    """Each version by its first point that can be drawn."""
    key = Key(text="versions, in order", colour="pink", shape="circle")
    for step, (run, points) in enumerate(runs, 1):
        for point in [point for point in points if not point.why_not_plotted][:1]:
            yield from _place(point, model, key, printable(run.name), step)


def as_dots(ranks: Sequence[Point], model: Model) -> list[Placed]:
    if model != "carm":
        return [item for point in ranks for item in _place(point, model, RANKS, None)]
    # The short way, as there may be thousands for each key press.
    return [
        Placed(point, Mark(x=point.ai, y=point.gflops, colour="grey", shape="dot"), RANKS)
        for point in ranks
        if point.ai and point.gflops
    ]


def _place(
    point: Point, model: Model, key: Key, label: str | None, step: int | None = None
) -> Iterator[Placed]:
    if not point.gflops or (model == "carm" and point.why_not_plotted):
        return
    at_core: list[tuple[str | None, float]] = [(None, point.ai)] if point.ai else []
    beyond = [] if model == "carm" else [(at.level, at.ai) for at in intensities(point, model)]
    for index, (level, ai) in enumerate(at_core if model == "carm" else beyond):
        if model == "hierarchical" and level and key is not RANKS:
            colour, shape = LEVEL_COLOURS.get(level, "teal"), _LEVEL_SHAPES.get(level, "star")
            key = Key(text=printable(level), colour=colour, shape=shape)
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
    """Join the versions of a path at each level, or else the levels of each of a few points."""
    is_path = any(item.mark.step for item in placed[:1])
    chains = defaultdict(list)
    for item in placed[: None if is_path else _MOST_JOINED]:
        chains[item.level if is_path else id(item.point)].append(item.mark)
    for marks in chains.values():
        vertices = [(mark.x, mark.y) for mark in marks]
        if len(marks) > 1 and is_path:
            yield Line(vertices=tuple(vertices), colour=marks[0].colour, stroke="dotted")
        elif len(marks) > 1:
            yield Line(vertices=(min(vertices), max(vertices)), colour="grey", stroke="dotted")


def shared_start(points: Sequence[Point]) -> str:
    """The words that all names start with, such as "loop in ". They tell no point from another."""
    names = {point.name for point in points}
    start = os.path.commonprefix(list(names)) if len(names) > 2 else ""  # noqa: RUF071
    return start[: start.rfind(" ") + 1]


def brief_name(point: Point, skipped: str = "") -> str:
    """Without the words that all share, and a long symbol without its parameters or file."""
    name = point.name.removeprefix(skipped)
    if point.scope not in ("function", "loop") or len(name) <= _PLAIN_NAME:
        return name
    return _PARAMETERS.sub("", _LOOP_FILE.sub("", name))


def _name(point: Point, skipped: str = "") -> str:
    name = brief_name(point, skipped)
    return printable(name if point.rank is None else f"{name} #{point.rank}")
