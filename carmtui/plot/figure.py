"""What a plot shows, in real values. Both renderers draw this and know nothing of rooflines."""

from typing import Literal

from msgspec import Struct
from rich.cells import cell_len, set_cell_size

from carmtui.plot.axis import Axis

Colour = Literal["green", "blue", "violet", "orange", "gold", "pink", "teal", "red", "grey"]
Stroke = Literal["solid", "dashed", "dotted"]
Shape = Literal["circle", "square", "triangle", "diamond", "star", "cross", "dot", "ridge"]
XY = tuple[float, float]

COLOURS: tuple[Colour, ...] = ("pink", "teal", "gold", "violet", "green", "orange", "blue", "red")
SHAPES: tuple[Shape, ...] = ("circle", "square", "triangle", "diamond", "star", "cross")


class Line(Struct, frozen=True, kw_only=True):
    vertices: tuple[XY, ...]
    colour: Colour
    stroke: Stroke = "solid"
    labels: tuple[str, ...] = ()  # the full one first, then shorter ones for where room is tight
    label_at: float = 0.5  # the preferred place, from 0 at its start to 1 at its end
    highlighted: bool = False


class Mark(Struct, frozen=True, kw_only=True):
    x: float
    y: float
    colour: Colour
    shape: Shape = "circle"
    label: str | None = None  # left out where there is no room; earlier marks choose first
    step: int | None = None  # its number on a path
    highlighted: bool = False


class Key(Struct, frozen=True, kw_only=True):
    """An entry of the legend: for marks with a shape, otherwise for lines."""

    text: str
    colour: Colour
    shape: Shape | None = None
    stroke: Stroke = "solid"


class Figure(Struct, frozen=True, kw_only=True):
    """All text is plain, and already free of control characters."""

    title: str
    subtitle: str = ""
    caution: str = ""  # what the reader must know to trust it
    x: Axis
    y: Axis
    lines: tuple[Line, ...] = ()
    marks: tuple[Mark, ...] = ()
    legend: tuple[Key, ...] = ()
    shade: tuple[XY, ...] = ()  # the area under these rising vertices is tinted

    def holds(self, mark: Mark) -> bool:
        return self.x.low <= mark.x <= self.x.high and self.y.low <= mark.y <= self.y.high


def shortened(text: str, cells: int) -> str:
    if cell_len(text) <= cells:
        return text
    return set_cell_size(text, cells - 1) + "…" if cells > 0 else ""


def abridged(name: str, cells: int) -> str:
    """Cut in the middle, since long names mostly differ at their ends."""
    if cell_len(name) <= cells:
        return name
    kept = cells * 2 // 5
    return shortened(name, cells - kept) + set_cell_size(name[::-1], kept)[::-1]
