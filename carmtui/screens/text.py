"""Pieces of styled text. Users' words only ever enter as `Text`, never as markup."""

from collections.abc import Iterable

from rich.console import RenderableType
from rich.table import Table as Grid
from rich.text import Text
from textual.widget import Widget

from carmtui.model.display import printable
from carmtui.plot.palette import FAINT
from carmtui.screens.look import ACCENT, QUIET
from carmtui.tables import Table


def plain(text: str, style: str = "") -> Text:
    """Its lines stay lines, and every other control character is shown as its escape."""
    return Text("\n".join(map(printable, text.split("\n"))), style)


def one_line(text: str, style: str = "") -> Text:
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def heading(text: str) -> Text:
    return Text(f"\n{text}", f"bold {ACCENT}")


def bar(share: float, cells: int, colour: str) -> Text:
    filled = round(min(max(share, 0), 1) * cells)
    return Text.assemble(("━" * filled, colour), ("╌" * (cells - filled), FAINT))


def facts(pairs: Iterable[tuple[str, str | Text | None]]) -> RenderableType:
    """Labels with their values. Those without a value are left out."""
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style=QUIET, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in pairs:
        if value:
            grid.add_row(plain(label), plain(value) if isinstance(value, str) else value)
    return grid


def tabulated(table: Table) -> Text:
    header, *rows = table.lines()
    return Text("\n", no_wrap=True, overflow="ellipsis").join(
        [Text(header, QUIET), *map(Text, rows)]
    )


class Pane(Widget):
    """Text in a box of fixed size. Unlike `Static`, new text does not lay the screen out again."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.content: RenderableType = ""
        self.auto_links = False

    def show(self, content: RenderableType) -> None:
        self.content = content
        self.refresh()

    def render(self) -> RenderableType:
        return self.content
