"""Lines on a canvas, and room for labels. The canvas has its origin at the lower left."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Generic, TypeVar

from msgspec import Struct

from carmtui.plot.figure import XY, Figure, Line

Segment = tuple[XY, XY]
Cell = tuple[int, int]
Place = TypeVar("Place")


class Canvas(Struct, frozen=True):
    """The inside of a figure's axes, in the renderer's own units."""

    figure: Figure
    width: float
    height: float

    def locate(self, x: float, y: float) -> XY:
        return self.figure.x.position(x) * self.width, self.figure.y.position(y) * self.height

    def holds(self, x: float, y: float) -> bool:
        return 0 <= x < self.width and 0 <= y < self.height

    def segments(self, line: Line) -> list[Segment]:
        """The visible pieces of a line."""
        corners = [self.locate(*vertex) for vertex in line.vertices]
        clipped = (self._clip(start, end) for start, end in pairwise(corners))
        return [segment for segment in clipped if segment]

    def _clip(self, start: XY, end: XY) -> Segment | None:
        enter, leave = 0.0, 1.0
        for origin, target, limit in zip(start, end, (self.width, self.height), strict=True):
            if origin == target:
                if not 0 <= origin <= limit:
                    return None
                continue
            first, last = sorted((edge - origin) / (target - origin) for edge in (0, limit))
            enter, leave = max(enter, first), min(leave, last)
        return (between(start, end, enter), between(start, end, leave)) if enter < leave else None


def between(start: XY, end: XY, share: float) -> XY:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def walk(segments: Iterable[Segment], step: float) -> Iterator[tuple[XY, Segment]]:
    """Evenly spaced spots along the segments, each with the segment that it is on."""
    ahead = 0.0
    for segment in segments:
        length = math.dist(*segment)
        while ahead < length:
            yield between(*segment, ahead / length), segment
            ahead += step
        ahead -= length


class Candidate(Struct, Generic[Place], frozen=True):
    """One way to write a label: the cells that it covers, and how much it is disliked anyway."""

    place: Place
    cells: Iterable[Cell]
    dislike: float


class Room:
    """What it costs to cover each cell of a grid. Labels never cover each other, or the edge."""

    def __init__(self, columns: int, rows: int) -> None:
        self._columns, self._rows = columns, rows
        self._costs: dict[Cell, float] = {}

    def occupy(self, cells: Iterable[Cell], cost: float = math.inf) -> None:
        for cell in cells:
            self._costs[cell] = self._costs.get(cell, 0) + cost

    def is_free(self, cell: Cell) -> bool:
        return cell not in self._costs

    def claim(self, candidates: Iterable[Candidate[Place]], budget: float) -> Place | None:
        """Take the cheapest place, unless all cost more than the budget."""
        best, best_cells = None, []
        for candidate in sorted(candidates, key=lambda candidate: candidate.dislike):
            cost, cells = candidate.dislike, []
            for cell in candidate.cells:
                if cost >= budget:
                    break
                inside = 0 <= cell[0] < self._columns and 0 <= cell[1] < self._rows
                cost += self._costs.get(cell, 0) if inside else math.inf
                cells.append(cell)
            if cost < budget:
                best, best_cells, budget = candidate.place, cells, cost
        self.occupy(best_cells)
        return best
