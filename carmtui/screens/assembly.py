"""A box that lists a benchmark's kernels, and shows the assembly of one."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Static

from carmtui.bench.preview import Preview
from carmtui.kernels.outline import Kernel
from carmtui.plot.palette import PALETTE
from carmtui.screens.dialogs import Dialog
from carmtui.screens.keys import key
from carmtui.screens.look import ACCENT, QUIET
from carmtui.screens.search import SearchLine
from carmtui.screens.table import Listing, RecordTable
from carmtui.tables import Column

_COLOURS = {
    r"(?m)^\s+[a-z][\w.]*": ACCENT,  # mnemonics
    r"(?m)^[\w.]+:": PALETTE["gold"],  # labels
    r"(?ms)/\*.*?\*/|(#\s|//).*?$": QUIET,  # comments
}


class Assembly(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "app.focus_next", "Code", "Between the list and the code", show=True),
        key("slash", "search", "Filter", "Filter the kernels", show=True),
    ]

    def __init__(self, plan: Preview) -> None:
        super().__init__("Generated assembly", "code")
        self._plan = plan
        self._table: RecordTable[Kernel] = RecordTable(self._show_code)
        self.code = Static()

    def compose_body(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="rows"):
                yield self._table
                yield SearchLine(self._table)
            with VerticalScroll():
                yield self.code

    def on_mount(self) -> None:
        names: Column[Kernel] = Column("Kernel", lambda kernel: kernel.spec.name)
        self._table.fill(Listing("", [names], self._plan.kernels))

    def _show_code(self) -> None:
        kernel = self._table.current
        code = Text(kernel.assembly.expandtabs(4) if kernel else "")
        for pattern, colour in _COLOURS.items():
            code.highlight_regex(pattern, colour)
        self.code.update(code)

    def action_search(self) -> None:
        self.query_one(SearchLine).open()
