"""Writes a figure's labels on matplotlib axes, each where it hides the least."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from carmtui.plot.figure import XY, Colour, Line, Mark, abridged, shortened
from carmtui.plot.geometry import Candidate, Canvas, Cell, Room, walk

# Dark enough for print.
PALETTE: dict[Colour, str] = {
    "green": "#14895a",
    "blue": "#1272c4",
    "violet": "#7a4fc9",
    "orange": "#d5590f",
    "gold": "#9a6f00",
    "pink": "#cc2a7a",
    "teal": "#07878f",
    "red": "#c62f35",
    "grey": "#626b78",
}
SHADE = "#f5f7fa"
_GRAIN = 2.0  # points for each cell of the room
_LINE_FONT, _MARK_FONT = 8.0, 7.5
_MOST_NAMES, _LEADING_NAMES = 24, 3  # the weightiest points come first, and may cross a line
_BACKING = {"facecolor": SHADE, "edgecolor": "none", "alpha": 0.85, "pad": 0.3}


class Label(NamedTuple):
    text: str
    centre: XY
    angle: float = 0  # radians


class Labeller:
    """Works in points, from the lower left corner of the axes."""

    def __init__(self, axes: Axes, canvas: Canvas) -> None:
        self._axes, self._canvas = axes, canvas
        self._room = Room(int(canvas.width / _GRAIN), int(canvas.height / _GRAIN))

    def label_all(self) -> None:
        canvas, figure = self._canvas, self._canvas.figure
        for line in figure.lines:
            self._room.occupy({_cell(*spot) for spot, _ in walk(canvas.segments(line), 1)}, 1)
        located = [(mark, canvas.locate(mark.x, mark.y)) for mark in figure.marks]
        marks = [(mark, spot) for mark, spot in located if canvas.holds(*spot)]
        for mark, spot in marks:
            size = 11 if mark.step else 2 if mark.shape == "dot" else 5
            self._room.occupy(set(_box(Label("", spot), size, size)), 3)
            if mark.step:
                self._write(Label(str(mark.step), spot), "white", 7, weight="bold")
        for line in figure.lines:
            if label := self._room.claim(self._along(line), budget=400):
                self._write(label, PALETTE[line.colour], _LINE_FONT)
        named: dict[object, tuple[Mark, XY]] = {}  # of marks on top of each other, the first
        for mark, spot in marks:
            if mark.label:
                named.setdefault(mark.step or _cell(*spot), (mark, spot))
        leading = [mark for mark, _ in named.values() if mark.shape != "ridge"][:_LEADING_NAMES]
        for mark, spot in list(named.values())[:_MOST_NAMES]:
            budget = 400 if mark.step or mark.highlighted else 30 if mark in leading else 9
            if label := self._room.claim(_around(mark, spot), budget):
                backing = None if mark.shape == "ridge" else _BACKING
                self._write(label, PALETTE[mark.colour], _MARK_FONT, bbox=backing, zorder=3)

    def _along(self, line: Line) -> Iterator[Candidate[Label]]:
        """Parallel to the line, just above it or below, or else beyond a close neighbour."""
        spots = list(walk(self._canvas.segments(line), 7))
        for rank, name in enumerate(line.labels):
            text = shortened(name, 48)
            width = _width(text, _LINE_FONT)
            for index, ((x, y), ((x0, y0), (x1, y1))) in enumerate(spots):
                angle = math.atan2(y1 - y0, x1 - x0)
                overhang = width / 2 - min(math.dist((x, y), end) for end in ((x0, y0), (x1, y1)))
                away = abs(index / len(spots) - line.label_at)
                for rise, bias in ((6.3, 0), (-7.3, 9), (10.5, 14), (-11.5, 14)):
                    centre = (x - rise * math.sin(angle), y + rise * math.cos(angle))
                    label = Label(text, centre, angle)
                    dislike = 40 * rank + 8 * away + bias + max(overhang, 0) / 5
                    yield Candidate(label, _box(label, width + 4, 6), dislike)

    def _write(self, label: Label, colour: str, size: float, zorder: int = 5, **style: Any) -> None:
        # Set on its baseline, so that texts with and without descenders sit alike.
        x, y = label.centre
        x, y = x + 0.36 * size * math.sin(label.angle), y - 0.36 * size * math.cos(label.angle)
        self._axes.text(
            x / self._canvas.width,
            y / self._canvas.height,
            label.text,
            transform=self._axes.transAxes,
            rotation=math.degrees(label.angle),
            rotation_mode="anchor",
            ha="center",
            va="baseline",
            color=colour,
            size=size,
            zorder=zorder,
            **style,
        )


def _around(mark: Mark, spot: XY) -> Iterator[Candidate[Label]]:
    text = abridged(mark.label or "", 32)
    width = _width(text, _MARK_FONT)
    gap = 9 if mark.step else 6.5
    side, rise = width / 2 + gap, gap + 3
    over = [(0, rise), (0, -rise)]
    corners = [(x * (side - gap), y * rise) for y in (-1, 1) for x in (1, -1)]
    beside = [(side, 0), (-side, 0)]
    offsets = over[:1] + corners[2:] if mark.shape == "ridge" else beside + over + corners
    for rank, (right, up) in enumerate(offsets):
        label = Label(text, (spot[0] + right, spot[1] + up))
        yield Candidate(label, _box(label, width + 1, 6), rank / 2)


def _width(text: str, size: float) -> float:
    font = FontProperties(size=size)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _box(label: Label, width: float, height: float) -> Iterator[Cell]:
    """The cells under a turned rectangle. Lazy, since most candidates are never looked at."""
    (x, y), cos, sin = label.centre, math.cos(label.angle), math.sin(label.angle)
    for along in _across(width):
        for up in _across(height):
            yield _cell(x + along * cos - up * sin, y + along * sin + up * cos)


def _across(length: float) -> list[float]:
    steps = math.ceil(length / _GRAIN)
    return [length * (step / steps - 0.5) for step in range(steps + 1)]


def _cell(x: float, y: float) -> Cell:
    return math.floor(x / _GRAIN), math.floor(y / _GRAIN)
