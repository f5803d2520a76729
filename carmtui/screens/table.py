"""A table that formats only the rows in sight, so that 200,000 cost no more than 20."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from carmtui.plot.figure import abridged, shortened
from carmtui.screens.keys import key
from carmtui.screens.look import QUIET
from carmtui.screens.text import one_line
from carmtui.tables import Column, used_columns

Record = TypeVar("Record")

_SAMPLE = 150  # so many first rows, and so many of the rest, decide the widths
_GAP = 2
_NAMING = ("Name", "Version", "Machine", "Kernel")  # these columns are cut in the middle
_ROOMY_TEXT = 22  # rather than cut text below this, drop a column


@dataclass(frozen=True)
class Listing(Generic[Record]):
    title: str = ""
    columns: Sequence[Column[Record]] = ()
    records: Sequence[Record] = ()
    expendable: Sequence[str] = ()  # the columns to drop, in turn, where the table is too narrow
    badge: Callable[[Record], tuple[str, str]] | None = None  # a glyph and its colour
    remark: Callable[[Record], str | None] | None = None  # stands in place of the figures
    search: Callable[[Sequence[Record], str], Sequence[Record]] | None = None


def _widest(column: Column[Record], records: Sequence[Record]) -> int:
    return max(map(cell_len, [column.title, *map(column.cell, records)]))


class RecordTable(ScrollView, Generic[Record], can_focus=True, inherit_bindings=False):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"cursor", "titles"}
    BINDINGS: ClassVar[list[BindingType]] = [
        key("down,j", "step(1)", "Down", "Next row"),
        key("up,k", "step(-1)", "Up", "Previous row"),
        key("pagedown", "page(1)", "Page down", "Next page"),
        key("pageup", "page(-1)", "Page up", "Previous page"),
        key("home", "jump(0)", "First", "First row"),
        key("end", "jump(-1)", "Last", "Last row"),
        key("s", "sort", "Sort", "Sort by the next column", show=True),
        key("S", "reverse", "Reverse", "Reverse the order"),
    ]

    def __init__(self, moved: Callable[[], None] = lambda: None, empty_text: str = "") -> None:
        """`moved` is called at once, so that what follows the cursor is drawn in the same frame."""
        super().__init__()
        self._moved = moved
        self.rows: Sequence[Record] = ()  # filtered and sorted
        self.cursor = 0
        self._empty_text = empty_text
        self._listing: Listing[Record] = Listing()
        self._natural: dict[Column[Record], int] = {}  # the width that each column would like
        self._widths: dict[Column[Record], int] = {}
        self._wanted = ""
        self._sorted_by: str | None = None
        self._reversed = False

    @property
    def current(self) -> Record | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def is_filtered(self) -> bool:
        return bool(self._wanted)

    def fill(self, listing: Listing[Record], cursor: int | None = None) -> None:
        """By default the cursor stays on its record."""
        records = listing.records
        sample = [*records[:_SAMPLE], *records[_SAMPLE :: len(records) // _SAMPLE + 1]]
        figured = [record for record in sample if not (listing.remark and listing.remark(record))]
        self._natural = {
            column: _widest(column, figured if column.numeric else sample)
            for column in used_columns(listing.columns, records)
        }
        self._listing, self.border_title = listing, one_line(listing.title)
        self._arrange(cursor)
        self.refresh_bindings()

    def narrow_to(self, wanted: str) -> None:
        self._wanted = wanted
        self._arrange(cursor=None)

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        in_sight = max(self.size.height - 1, 1)
        top = min(max(self.scroll_offset.y, self.cursor - in_sight + 1), self.cursor)
        self.scroll_to(y=top, animate=False, force=True, immediate=True)
        self.border_subtitle = f"{self.cursor + 1:,} of {len(self.rows):,}" if self.rows else ""
        self.refresh()
        self._moved()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self.rows)

    def action_step(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_step(pages * max(self.size.height - 1, 1))

    def action_jump(self, index: int) -> None:
        self.move_to(index % max(len(self.rows), 1))

    def action_sort(self) -> None:
        titles = [None, *(column.title for column in self._natural)]
        position = titles.index(self._sorted_by) if self._sorted_by in titles else 0
        self._sorted_by, self._reversed = titles[(position + 1) % len(titles)], False
        self._arrange(cursor=0)

    def action_reverse(self) -> None:
        self._reversed = not self._reversed
        self._arrange(cursor=0)

    def on_click(self, event: events.Click) -> None:
        if (spot := event.get_content_offset(self)) and spot.y:
            self.move_to(self.scroll_offset.y + spot.y - 1)

    def on_resize(self) -> None:
        self.move_to(self.cursor)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._fit()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y - 1
        if not self.rows:
            text = "Nothing matches." if self._listing.records else self._empty_text
            segments = [Segment(f" {text}" if y == 0 else "", Style(color=QUIET))]
        elif y == 0:
            titles = self._line(lambda column: column.title, " " * self._indent, self._arrow())
            segments = [Segment(titles, self.get_component_rich_style("titles"))]
        else:
            segments = self._row(index) if index < len(self.rows) else []
        is_cursor = bool(self.rows) and y > 0 and index == self.cursor
        style = self.get_component_rich_style("cursor") if is_cursor else self.rich_style
        return Strip(segments).adjust_cell_length(self.size.width, Style()).apply_style(style)

    @property
    def _indent(self) -> int:
        return 3 if self._listing.badge else 1

    def _row(self, index: int) -> list[Segment]:
        record, listing = self.rows[index], self._listing
        glyph, colour = listing.badge(record) if listing.badge else ("", QUIET)
        remark = listing.remark(record) if listing.remark else None
        line = self._line(lambda column: column.cell(record), " ", texts_only=bool(remark))
        room = self.size.width - self._indent - cell_len(line)
        inks = (None, None) if index == self.cursor else (colour, QUIET)
        return [
            Segment(glyph.rjust(self._indent - 1), Style(color=inks[0])),
            Segment(line),
            Segment(shortened(remark or "", room), Style(color=inks[1], italic=True)),
        ]

    def _line(
        self,
        text_of: Callable[[Column[Record]], str],
        line: str,
        arrow: str = "",
        texts_only: bool = False,
    ) -> str:
        for column, width in self._widths.items():
            text = text_of(column)
            mark = arrow if column.title == self._sorted_by else ""
            if column.numeric and texts_only:
                break
            if column.numeric:  # a figure is never cut
                line += f"{text:>{width}}{mark:<{_GAP}}"
            else:
                text = (abridged if column.title in _NAMING else shortened)(text, width) + mark
                line += text + " " * (width + _GAP - cell_len(text))
        return line

    def _arrow(self) -> str:
        column = self._sort_column()
        return "↓" if column and column.numeric != self._reversed else "↑"

    def _sort_column(self) -> Column[Record] | None:
        return next((column for column in self._natural if column.title == self._sorted_by), None)

    def _search_cells(self, records: Sequence[Record], wanted: str) -> Sequence[Record]:
        words = wanted.casefold().split()
        lines = (" ".join(c.cell(record) for c in self._natural).casefold() for record in records)
        pairs = zip(records, lines, strict=True)
        return [record for record, line in pairs if all(word in line for word in words)]

    def _arrange(self, cursor: int | None) -> None:
        rows, search = self._listing.records, self._listing.search or self._search_cells
        if self._wanted:
            rows = search(rows, self._wanted)
        if column := self._sort_column():
            rows = column.sorted(rows, descending=column.numeric != self._reversed)
        elif self._reversed:
            rows = rows[::-1]
        if cursor is None:
            kept = self.current
            cursor = next((index for index, row in enumerate(rows) if row == kept), 0)
        self.rows = rows
        self.virtual_size = Size(0, len(rows) + 1)
        self.move_to(cursor)

    def _fit(self) -> None:
        room = self.size.width - self._indent + _GAP - 2  # a blank and the scroll bar
        widths = dict(self._natural)
        for title in self._listing.expendable:
            modest = (w if c.numeric else min(w, _ROOMY_TEXT) for c, w in widths.items())
            if sum(modest) + _GAP * len(widths) > room and title != self._sorted_by:
                widths = {c: width for c, width in widths.items() if c.title != title}
        texts = [column for column in widths if not column.numeric]
        excess = sum(widths.values()) + _GAP * len(widths) - room
        for _ in range(excess if texts else 0):
            widest = max(texts, key=widths.__getitem__)
            widths[widest] = max(widths[widest] - 1, 4)
        self._widths = widths
