"""A grid of characters on which plotext has drawn a figure's frame, ticks and lines."""

import math
import re
from collections.abc import Iterator
from itertools import groupby, islice, pairwise
from operator import itemgetter

from rich.cells import cell_len
from rich.segment import Segment as Run
from rich.style import Style

from carmtui.plot.figure import XY, Figure, Line
from carmtui.plot.geometry import Canvas, Cell, Segment, walk
from carmtui.plot.lean_plotext import plotext
from carmtui.plot.palette import FAINT, PALETTE

_PAINTED_RUN = re.compile(r"(?:\x1b\[38;5;(\d+)m)?([^\x1b]+)")
_FIRST_PEN = 16  # plotext gets one palette number for each colour, and we read it back
_PENS = list(PALETTE)
_DASHES = {"dashed": (6, 4), "dotted": (2, 1)}  # braille dots in a period, and how many are set
_EDGE = 1e-3  # keeps a line that ends on the frame inside the last cell


class Cells:
    """Columns and rows count from the lower left corner inside the frame."""

    def __init__(self, figure: Figure, width: int, height: int) -> None:
        rows = height - 3  # two of frame and one of ticks
        y_ticks = figure.y.ticks(max(rows // 2, 2) if rows < 16 else rows // 3)
        self.margin = max((len(name) for _, name in y_ticks), default=0) + 1
        columns = max(width - self.margin - 1, 1)
        x_ticks = figure.x.ticks(columns // (10 if figure.x.scale == "bytes" else 8))
        self.columns, self.rows = columns, rows
        self.canvas = Canvas(figure, columns - _EDGE, rows - _EDGE)
        self.tick_columns = [figure.x.position(value) * self.canvas.width for value, _ in x_ticks]
        self.tick_rows = [figure.y.position(value) * self.canvas.height for value, _ in y_ticks]

        sheet = _blank_sheet(width, height)
        _rule(sheet.ruler("x"), columns, self.tick_columns, [name for _, name in x_ticks])
        _rule(sheet.ruler("y"), rows, self.tick_rows, [name for _, name in y_ticks])
        for line in sorted(figure.lines, key=lambda line: line.highlighted):
            for signal in _signals(sheet, line, self.canvas.segments(line)):
                sheet.draw(signal)
        painted = sheet.build().string().replace("\x1b[0m\x1b[38", "\x1b[38").splitlines()
        self._glyphs, self._styles = zip(*map(self._read_row, painted), strict=True)
        self._tinted = [[False] * width for _ in painted]

    def inked(self) -> Iterator[Cell]:
        for row in range(self.rows):
            inside = islice(self._glyphs[self.rows - row], self.margin, self.margin + self.columns)
            yield from ((column, row) for column, glyph in enumerate(inside) if glyph != " ")

    def write(self, cell: Cell, text: str, style: str) -> None:
        row, start, length = self.rows - cell[1], self.margin + cell[0], cell_len(text)
        self._glyphs[row][start : start + length] = [text] + [""] * (length - 1)
        self._styles[row][start : start + length] = [style] * length

    def tint_below(self, vertices: tuple[XY, ...]) -> None:
        corners = [self.canvas.locate(*vertex) for vertex in vertices]
        for row in range(self.rows):
            start = max(0, round(_first_reaches(corners, row + 0.5, self.columns)))
            tinted = self._tinted[self.rows - row]
            for column in range(start, self.columns):
                tinted[self.margin + column] = True

    def styled_rows(self, tint: str | None) -> Iterator[list[Run]]:
        for glyphs, styles, tinted in zip(self._glyphs, self._styles, self._tinted, strict=True):
            runs = groupby(zip(glyphs, styles, tinted, strict=False), key=itemgetter(1, 2))
            yield [
                Run(
                    "".join(map(itemgetter(0), cells)),
                    Style.parse(f"{style} on {tint}" if is_tinted and tint else style),
                )
                for (style, is_tinted), cells in runs
            ]

    @staticmethod
    def _read_row(painted: str) -> tuple[list[str], list[str]]:
        glyphs: list[str] = []
        styles: list[str] = []
        for piece in painted.split("\x1b[0m"):
            for pen, text in _PAINTED_RUN.findall(piece):
                glyphs += text
                if pen:
                    styles += [PALETTE[_PENS[int(pen) - _FIRST_PEN]]] * len(text)
                else:
                    styles += [PALETTE["grey"] if glyph < "─" else FAINT for glyph in text]
        return glyphs, styles


def _blank_sheet(width: int, height: int) -> "plotext.figure":
    plotext.terminal.limit(width=False, height=False)
    sheet = plotext.figure
    sheet.clear()
    return sheet.plot_size(width, height).theme("colorless").axes(style="rounded")


def _rule(ruler: "plotext.ruler", cells: int, ticks: list[float], names: list[str]) -> None:
    """Make the ruler count cells, so that our labels and its lines agree on every place."""
    ruler.lim(0, cells)
    ruler.alignment(lim="edge")
    ruler.ticks(ticks, names)


def _signals(
    sheet: "plotext.figure", line: Line, segments: list[Segment]
) -> Iterator["plotext.signal"]:
    pen = plotext.pixel(foreground=_FIRST_PEN + _PENS.index(line.colour))
    marker = plotext.marker("braille", pen)
    for strand in (segments, list(map(_beside, segments)))[: 1 + line.highlighted]:
        if line.stroke == "solid":
            yield from (_signal(sheet, run, marker).lines(True) for run in _joined(strand))
        else:
            yield _signal(sheet, _dashes(strand, *_DASHES[line.stroke]), marker)


def _beside(segment: Segment) -> Segment:
    """One dot lower, or for a steep one further right, which makes a line look thick."""
    (x0, y0), (x1, y1) = segment
    right, down = (0.5, 0) if 2 * abs(y1 - y0) > abs(x1 - x0) else (0, 0.25)
    return (x0 + right, max(y0 - down, 0)), (x1 + right, max(y1 - down, 0))


def _joined(segments: list[Segment]) -> list[list[XY]]:
    """Segments that continue each other, as one list of vertices."""
    runs: list[list[XY]] = []
    for start, end in segments:
        if runs and math.dist(runs[-1][-1], start) < _EDGE:
            runs[-1].append(end)
        else:
            runs.append([start, end])
    return runs


def _dashes(segments: list[Segment], period: int, drawn: int) -> list[XY]:
    """Walks from dot to dot, of which a cell has two across and four up."""
    in_dots = [((x0 * 2, y0 * 4), (x1 * 2, y1 * 4)) for (x0, y0), (x1, y1) in segments]
    spots = enumerate(walk(in_dots, 1))
    return [(x / 2, y / 4) for index, ((x, y), _) in spots if index % period < drawn]


def _signal(sheet: "plotext.figure", spots: list[XY], marker: object) -> "plotext.signal":
    return sheet.signal([x for x, _ in spots], [y for _, y in spots], marker=marker)


def _first_reaches(corners: list[XY], height: float, otherwise: float) -> float:
    for (x0, y0), (x1, y1) in pairwise(corners):
        if y1 >= height:
            return x0 if math.isclose(y0, y1) else x0 + (x1 - x0) * (height - y0) / (y1 - y0)
    return otherwise
