"""Draws figures with matplotlib, as SVG, PDF or PNG."""

import warnings
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.figure import Figure as Sheet
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, NullLocator

from carmtui.errors import InputError
from carmtui.files import writing
from carmtui.plot.axis import Axis
from carmtui.plot.figure import Figure, Key, Line, Mark, Shape, Stroke, shortened
from carmtui.plot.geometry import Canvas
from carmtui.plot.paper_labels import PALETTE, SHADE, Labeller

FORMATS = ("svg", "pdf", "png")

# Lengths are in points. The sheet is as wide as two columns of a paper.
_WIDTH, _LEFT, _RIGHT, _ABOVE, _BELOW = 500, 48, 12, 36, 36
_HEIGHT_ALONE, _HEIGHT_STACKED, _LEGEND_ROW = 280, 170, 14
_MARKERS: dict[Shape, tuple[str, float]] = {
    "circle": ("o", 6.5),
    "square": ("s", 5.8),
    "triangle": ("^", 7),
    "diamond": ("D", 5.3),
    "star": ("*", 9.5),
    "cross": ("X", 7),
    "dot": ("o", 2.8),
    "ridge": ("D", 3.8),
}
_STROKES: dict[Stroke, Any] = {"solid": "-", "dashed": (0, (4, 2.5)), "dotted": (0, (1, 2))}
_SETTINGS: Any = {
    "font.size": 8.5,
    "text.parse_math": False,  # a program may be called $x$
    "text.usetex": False,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "carmtui",  # the same figure gives the same file
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "axes.edgecolor": "#555c66",
    "axes.linewidth": 0.7,
}


def format_of(path: Path) -> str:
    ending = path.suffix[1:].lower()
    if ending not in FORMATS:
        raise InputError(f"Cannot tell the format of {path}.", "End it in .svg, .pdf or .png.")
    return ending


def save(figures: Sequence[Figure], path: Path, force: bool = False) -> None:
    file_format = format_of(path)
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    with (
        writing(path, force) as stream,
        matplotlib.rc_context(_SETTINGS),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        draw(figures).savefig(stream, format=file_format, dpi=300, metadata=undated)


def draw(figures: Sequence[Figure]) -> Sheet:
    """One sheet, with the figures below each other."""
    inside = _HEIGHT_ALONE if len(figures) == 1 else _HEIGHT_STACKED
    heights = [_ABOVE + inside + _BELOW + _legend_rows(figure) * _LEGEND_ROW for figure in figures]
    top = total = sum(heights)
    with matplotlib.rc_context(_SETTINGS):
        sheet = Sheet(figsize=(_WIDTH / 72, total / 72))
        for figure, height in zip(figures, heights, strict=True):
            canvas = Canvas(figure, _WIDTH - _LEFT - _RIGHT, inside)
            corner = (_LEFT / _WIDTH, (top - _ABOVE - inside) / total)
            _draw_figure(sheet.add_axes((*corner, canvas.width / _WIDTH, inside / total)), canvas)
            top -= height
    return sheet


def _draw_figure(axes: Axes, canvas: Canvas) -> None:
    figure = canvas.figure
    axes.set(
        xscale="linear" if figure.x.scale == "linear" else "log",
        yscale="linear" if figure.y.scale == "linear" else "log",
        xlim=(figure.x.low, figure.x.high),
        ylim=(figure.y.low, figure.y.high),
    )
    _rule(axes.xaxis, figure.x, int(canvas.width / 40))
    _rule(axes.yaxis, figure.y, int(canvas.height / 26))
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    for text, rise, style in (
        (shortened(figure.title, 64), 19, {"size": 11, "weight": "bold"}),
        (
            shortened("; ".join(filter(None, (figure.subtitle, figure.caution))), 96),
            7,
            {"color": PALETTE["grey"]},
        ),
    ):
        axes.annotate(text, (0, 1), (0, rise), "axes fraction", "offset points", **style)
    if figure.shade:
        xs, ys = zip(*figure.shade, strict=True)
        axes.fill_between(xs, ys, figure.y.low, color=SHADE, linewidth=0, zorder=0)
    for line in figure.lines:
        _draw_line(axes, line)
    _draw_marks(axes, figure.marks)
    Labeller(axes, canvas).label_all()
    if figure.legend:
        _draw_legend(axes, canvas)


def _rule(ruler: Ruler, axis: Axis, most_ticks: int) -> None:
    ticks = axis.ticks(most_ticks)
    ruler.set_ticks([value for value, _ in ticks], [name for _, name in ticks])
    ruler.set_label_text(axis.label)
    ruler.set_minor_formatter(NullFormatter())
    ruler.set_tick_params(which="both", color="#555c66", width=0.6)
    ruler.grid(which="major", color="#e1e4e8", linewidth=0.6)
    if axis.scale != "log":
        ruler.set_minor_locator(NullLocator())


def _draw_line(axes: Axes, line: Line) -> None:
    xs, ys = zip(*line.vertices, strict=True)
    colour = PALETTE[line.colour]
    width = 2.8 if line.highlighted else 1.6 if line.stroke == "solid" else 1.1
    axes.plot(xs, ys, color=colour, linestyle=_STROKES[line.stroke], linewidth=width)


def _draw_marks(axes: Axes, marks: Sequence[Mark]) -> None:
    def look(mark: Mark) -> tuple[Any, ...]:
        height = {"dot": 0, "circle": 2}.get(mark.shape, 1)  # ranks below, the program on top
        return mark.highlighted, height, mark.shape, mark.colour, bool(mark.step)

    for _, group in groupby(sorted(marks, key=look), key=look):
        alike = list(group)
        style = _marker_style(alike[0].shape, PALETTE[alike[0].colour])
        if alike[0].step:
            style["markersize"] = 11
        if alike[0].highlighted:
            style |= {"markeredgecolor": "black", "markeredgewidth": 1.3}
        axes.plot([mark.x for mark in alike], [mark.y for mark in alike], zorder=4, **style)


def _marker_style(shape: Shape, colour: str) -> dict[str, Any]:
    marker, size = _MARKERS[shape]
    face, edge = ("white", colour) if shape == "ridge" else (colour, "white")
    return {
        "linestyle": "none",
        "marker": marker,
        "markersize": size,
        "markerfacecolor": face,
        "markeredgecolor": edge,
        "markeredgewidth": {"ridge": 1.1, "dot": 0}.get(shape, 0.6),
    }


def _legend_columns(figure: Figure) -> int:
    longest = max(len(_legend_text(key)) for key in figure.legend)
    return max(1, min(len(figure.legend), 96 // (longest + 8)))


def _legend_rows(figure: Figure) -> int:
    return -(-len(figure.legend) // _legend_columns(figure)) if figure.legend else 0


def _legend_text(key: Key) -> str:
    return shortened(key.text, 80)


def _draw_legend(axes: Axes, canvas: Canvas) -> None:
    keys = canvas.figure.legend
    handles = [
        Line2D([], [], **_marker_style(key.shape, PALETTE[key.colour]))
        if key.shape
        else Line2D([], [], color=PALETTE[key.colour], linestyle=_STROKES[key.stroke])
        for key in keys
    ]
    axes.legend(
        handles,
        [_legend_text(key) for key in keys],
        ncols=_legend_columns(canvas.figure),
        loc="upper center",
        bbox_to_anchor=(0.5, -(_BELOW - 8) / canvas.height),
        frameon=False,
        handletextpad=0.4,
    )
