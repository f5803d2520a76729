"""A job as it runs: a line of progress, and its output."""

import re

from rich.cells import chop_cells
from rich.text import Text
from textual.widgets import Log

from carmtui.cluster.status import Status
from carmtui.model.display import printable
from carmtui.screens.look import ACCENT, BAD, GOOD, QUIET, WARNING
from carmtui.screens.text import bar, one_line
from carmtui.screens.watcher import Snapshot

_STATE_COLOURS = {"pending": WARNING, "running": ACCENT, "done": GOOD, "cancelled": QUIET}
_KEPT_LINES = 2000


def state_colour(status: Status) -> str:
    return _STATE_COLOURS.get(status.state, BAD)


def progress_line(status: Status) -> Text:
    colour = state_colour(status)
    line = one_line("")
    line.append(f"{status.state} ", f"bold {colour}")
    if (progress := status.progress) and progress.fraction is not None:
        line += bar(progress.fraction, 20, colour) + f" {progress.fraction * 100:.0f} %  "
        if progress.seconds_left is not None:
            line.append(f"{progress.seconds_left:.0f} s left  ", "bold")
    return line.append(printable(status.detail.partition("\n")[0]), QUIET)


class JobOutput(Log):
    """Long lines are wrapped, and control characters appear as their escapes."""

    def __init__(self) -> None:
        super().__init__(max_lines=_KEPT_LINES)
        self._seen: Snapshot | None = None
        self._columns = 80

    def follow(self, seen: Snapshot) -> None:
        before, self._seen = self._seen, seen
        known = before.output_length if before and before.job.id == seen.job.id else 0
        if not 0 < known <= seen.output_length:
            self.clear()
            known = 0
        if missing := seen.output_length - known:
            lines = re.split(r"\r\n|\r|\n", seen.output[-missing:])[-_KEPT_LINES:]
            shown = (printable(line.expandtabs()) for line in lines)
            self.write("\n".join("\n".join(chop_cells(line, self._columns)) for line in shown))

    def on_resize(self) -> None:
        columns = max(self.size.width - 2, 20)  # beside the scroll bar
        if columns != self._columns:
            self._columns, seen, self._seen = columns, self._seen, None
            if seen:
                self.follow(seen)
