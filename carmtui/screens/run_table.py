"""A table of stored runs, some of which can be marked."""

from collections.abc import Callable, Sequence

from carmtui.runfile import Entry
from carmtui.screens.keys import key
from carmtui.screens.look import WARNING
from carmtui.screens.table import Listing, RecordTable
from carmtui.tables import RUN_COLUMNS

# For the screen around it, so that it can come early in the footer.
MARK_KEY = key("space", "mark", "Mark", "Mark or unmark this run", show=True)


class RunTable(RecordTable[Entry]):
    def __init__(self, moved: Callable[[], None] = lambda: None) -> None:
        super().__init__(moved, "No runs yet.")
        self.marked: set[str] = set()
        self._entries: Sequence[Entry] = ()

    def list_runs(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self.marked &= {entry.id for entry in entries}
        self.fill(Listing("Runs", RUN_COLUMNS, entries, ("Holds", "ID", "Kind"), self._tick))

    def chosen(self) -> list[Entry]:
        """The marked runs, oldest first, or else the one under the cursor."""
        marked = [entry for entry in reversed(self._entries) if entry.id in self.marked]
        return marked or ([self.current] if self.current else [])

    def toggle_mark(self) -> None:
        if self.current:
            self.marked ^= {self.current.id}
            self.action_step(1)

    def _tick(self, entry: Entry) -> tuple[str, str]:
        return "✓" if entry.id in self.marked else "", WARNING
