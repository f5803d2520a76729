"""Draws a figure as rows of styled text: plotext's lines, with our marks and labels on top."""

import math
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace
from rich.cells import cell_len
from rich.segment import Segment as Run
from rich.style import Style

from carmtui.plot.cells import Cells
from carmtui.plot.figure import Figure, Key, Line, Mark, Shape, Stroke, abridged, shortened
from carmtui.plot.geometry import Candidate, Cell, Room, walk
from carmtui.plot.palette import FAINT, PALETTE

Row = list[Run]
Label = tuple[Cell, str]

GLYPHS: dict[Shape, str] = {
    "circle": "●",
    "square": "■",
    "triangle": "▲",
    "diamond": "◆",
    "star": "★",
    "cross": "×",  # noqa: RUF001
    "dot": "∙",
    "ridge": "◇",
}
_STROKES: dict[Stroke, str] = {"solid": "──", "dashed": "╌╌", "dotted": "∙∙"}
_SMALLEST = (28, 6)  # columns and rows that hold a frame with something in it
_LOW = 20  # rows; below this, the x axis's label moves into the frame
_INK_COST = 2.0  # of hiding one cell of a line; the other costs here are weighed against it
_CELLS_FOR_EACH_NAME = 130  # more names than this allows turn a plot into a word cloud


def draw(figure: Figure, width: int, height: int, tint: str | None = None) -> list[Row]:
    """At most `height` rows of at most `width` cells. `tint` is the colour of shaded areas."""
    if width < _SMALLEST[0] or height < _SMALLEST[1]:
        return [[Run("No room to plot"[:width])]][:height]
    saves_a_row = height < _LOW and all(key.shape == "ridge" for key in figure.legend)
    footer = [] if saves_a_row else _footer(figure, width)[: 1 + (height - _SMALLEST[1]) // 5]
    cells = Cells(figure, width, height - len(footer))
    _annotate(cells, figure, corner=figure.x.label if saves_a_row else "")
    _, *body = cells.styled_rows(tint)
    return [_header(figure, width, cells.margin), *body, *footer]


def _annotate(cells: Cells, figure: Figure, corner: str) -> None:
    room = Room(cells.columns, cells.rows)
    room.occupy(cells.inked(), _INK_COST)
    cells.tint_below(figure.shade)
    marks = _put_marks(cells, room, figure.marks)
    if corner and (label := room.claim(_places_in_corner(cells, corner), budget=150)):
        cells.write(*label, PALETTE["grey"])
    named = [(cell, mark) for cell, mark in marks.items() if mark.label]
    for cell, mark in named:
        if mark.highlighted:
            _name_mark(cells, room, cell, mark)
    for line in sorted(figure.lines, key=lambda line: not line.highlighted):
        if label := room.claim(_places_on_line(cells, line), budget=150):
            cells.write(*label, _ink(line, "bold"))
    others = [(cell, mark) for cell, mark in named if not mark.highlighted]
    for cell, mark in others[: cells.columns * cells.rows // _CELLS_FOR_EACH_NAME + 4]:
        _name_mark(cells, room, cell, mark)
    for cell in product(map(int, cells.tick_columns), map(int, cells.tick_rows)):
        if room.is_free(cell):
            cells.write(cell, "·", FAINT)


def _put_marks(cells: Cells, room: Room, marks: tuple[Mark, ...]) -> dict[Cell, Mark]:
    """Of the marks in one cell, the highlighted one shows, or else the first."""
    shown: dict[Cell, Mark] = {}
    for mark in sorted(marks, key=lambda mark: not mark.highlighted):
        x, y = cells.canvas.locate(mark.x, mark.y)
        if cells.canvas.holds(x, y):
            first = shown.setdefault((int(x), int(y)), mark)
            if mark.highlighted and first is not mark:  # levels with the same traffic
                shown[int(x), int(y)] = replace(first, label=f"{first.label} {mark.label}")
    for cell, mark in shown.items():
        is_digit = mark.step is not None and mark.step < 10
        glyph = str(mark.step) if is_digit else "◉" if mark.highlighted else GLYPHS[mark.shape]
        cells.write(cell, glyph, f"bold {'reverse' * is_digit} {PALETTE[mark.colour]}")
        room.occupy([cell], math.inf if mark.highlighted or is_digit else 8)
    return shown


def _name_mark(cells: Cells, room: Room, cell: Cell, mark: Mark) -> None:
    budget = 200 if mark.highlighted else 12 if mark.step else 5
    if label := room.claim(_places_beside(cell, mark, max(cells.columns // 4, 12)), budget):
        cells.write(*label, _ink(mark, "none"))


def _ink(item: Line | Mark, usual: str) -> str:
    style = "bold reverse" if item.highlighted else usual
    return PALETTE[item.colour] if style == "none" else f"{style} {PALETTE[item.colour]}"


def _places_on_line(cells: Cells, line: Line) -> Iterator[Candidate[Label]]:
    """Each label across its line, or ending or starting on it."""
    if not line.labels:
        return
    segments = cells.canvas.segments(line)
    spots = list(dict.fromkeys((int(x), int(y)) for (x, y), _ in walk(segments, 0.5)))
    own = set(spots)
    stride = len(spots) // 24 + 1
    for rank, name in enumerate(line.labels):
        text = f" {shortened(name, 40)} "
        length = cell_len(text)
        for index in range(0, len(spots), stride):
            column, row = spots[index]
            away = abs(index / len(spots) - line.label_at)
            for start, bias in ((-length // 2, 0), (1 - length, 0.7), (0, 0.7)):
                covered = [(column + start + offset, row) for offset in range(length)]
                refund = _INK_COST * len(own.intersection(covered))  # it may hide its own line
                dislike = 3 * rank**2 + 3 * away + bias - refund
                yield Candidate((covered[0], text), covered, dislike)


def _places_in_corner(cells: Cells, text: str) -> Iterator[Candidate[Label]]:
    text = shortened(text, cells.columns - 2)
    for start in range(cells.columns - cell_len(text) - 1, 0, -4):
        covered = [(start + offset, 0) for offset in range(cell_len(text))]
        yield Candidate((covered[0], text), covered, -start / 8)


def _places_beside(cell: Cell, mark: Mark, longest: int) -> Iterator[Candidate[Label]]:
    column, row = cell
    text = abridged(mark.label or "", longest)
    if mark.highlighted:
        text = f" {text} "
    length = cell_len(text)
    beside = [(2, 0), (-length - 1, 0)]
    over = [
        (-(length // 2), 1),
        (-(length // 2), -1),
        (0, -1),
        (1 - length, 1),
        (2, -1),
        (-length, -1),
    ]
    offsets = over[:1] + beside[1:] if mark.shape == "ridge" else beside + over
    for rank, (right, up) in enumerate(offsets):
        start = column + right
        covered = [(start + offset, row + up) for offset in range(-1, length + 1)]
        yield Candidate(((start, row + up), text), covered, (3 if mark.highlighted else 0.4) * rank)


def _header(figure: Figure, width: int, margin: int) -> Row:
    """The top of the frame, with the y axis's label and the title in it."""
    unit = f" {shortened(figure.y.label, width // 3)} "
    room = width - margin - cell_len(unit) - 6
    caution = shortened(figure.caution and f"{figure.caution} ", room // 2)
    room -= cell_len(caution)
    title = shortened(figure.title, max(room // 2, room - cell_len(figure.subtitle) - 2))
    subtitle = shortened(f"  {figure.subtitle}".rstrip(), room - cell_len(title))
    rule = "─" * (room - cell_len(title + subtitle) + 2)
    frame = Style(color=FAINT)
    return [
        Run(" " * (margin - 1) + "╭", frame),
        _quiet(unit),
        Run(f"{rule} ", frame),
        Run(title, Style(bold=True)),
        _quiet(f"{subtitle} "),
        Run(caution, Style(color=PALETTE["gold"], bold=True)),
        Run("─╮", frame),
    ]


def _footer(figure: Figure, width: int) -> list[Row]:
    """The x axis's label on the right, and the legend flowing from the left."""
    unit = shortened(figure.x.label, width)
    rows: list[Row] = [[]]
    room = width - cell_len(unit)
    for key in figure.legend:
        entry = _legend_entry(key, width)
        if Run.get_line_length(entry) > room:
            if key.shape == "ridge":
                continue  # the plot has better use for a row
            rows.append([])
            room = width
        rows[-1] += entry
        room -= Run.get_line_length(entry)
    rows[0].append(_quiet(" " * (width - Run.get_line_length(rows[0]) - cell_len(unit)) + unit))
    return rows


def _legend_entry(key: Key, width: int) -> Row:
    glyph = GLYPHS[key.shape] if key.shape else _STROKES[key.stroke]
    text = shortened(key.text, min(width - 6, 56))
    return [Run(f" {glyph} ", Style(color=PALETTE[key.colour])), _quiet(f"{text} ")]


def _quiet(text: str) -> Run:
    return Run(text, Style(color=PALETTE["grey"]))
