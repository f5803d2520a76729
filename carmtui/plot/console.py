"""Plots for standard output."""

from collections.abc import Sequence

from carmtui.model.run import Run
from carmtui.plot.catalogue import every_figure
from carmtui.plot.figure import Figure
from carmtui.plot.view import View

_WIDEST, _LOWEST = 160, 14


def print_plots(run: Run) -> None:
    """Every plot that suits the run; perhaps none."""
    print_figures(every_figure([run], View()))


def print_figures(panels: Sequence[Figure]) -> None:
    if not panels:
        return
    from rich.console import Console
    from rich.segment import Segment, Segments

    from carmtui.plot import terminal
    from carmtui.plot.charset import is_utf8, to_ascii

    console = Console()
    width = min(console.width, _WIDEST)
    height = max(_LOWEST, min(console.height - 2, width * 3 // 10))
    unicode = is_utf8() and console.encoding.startswith("utf")
    for figure in panels:
        is_roofline = figure.x.scale == "log"
        rows = terminal.draw(
            figure, width, height if is_roofline else max(_LOWEST, height * 2 // 3)
        )
        text = [run for row in ([], *rows) for run in (*row, Segment.line())]
        console.print(Segments(text if unicode else to_ascii(text)), end="")
