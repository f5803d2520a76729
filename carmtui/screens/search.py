"""The line that filters a table."""

from typing import Any, ClassVar

from textual.binding import BindingType
from textual.widgets import Input

from carmtui.screens.keys import key
from carmtui.screens.table import RecordTable


class SearchLine(Input):
    """Hidden until it is opened, and again once it is left empty."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,down,up", "keep", "Keep", "Back to the filtered rows", show=True),
        key("escape", "drop", "Clear", "Show all rows again", show=True),
    ]

    def __init__(self, table: RecordTable[Any]) -> None:
        super().__init__(placeholder="Type to filter", compact=True, select_on_focus=False)
        self.cursor_blink = self.display = False
        self._table = table

    def open(self) -> None:
        self.display = True
        self.screen.set_focus(self)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._table.narrow_to(self.value)

    def action_keep(self) -> None:
        self.screen.set_focus(self._table)
        self.display = bool(self.value)

    def action_drop(self) -> None:
        if self.value:
            self.value = ""
            self._table.narrow_to("")
        self.action_keep()
