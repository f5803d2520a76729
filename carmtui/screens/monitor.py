"""A job as it runs: a line of progress, and its output."""

from rich.text import Text
from textual.widgets import Log

from carmtui.cluster.status import Status
from carmtui.model.display import printable
from carmtui.screens.look import ACCENT, BAD, GOOD, QUIET, WARNING
from carmtui.screens.text import bar, one_line
from carmtui.screens.watcher import Snapshot

_STATE_COLOURS = {"pending": WARNING, "running": ACCENT, "done": GOOD, "cancelled": QUIET}
_KEPT_LINES, _LONGEST_LINE = 2000, 4000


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
    def __init__(self) -> None:
        super().__init__(max_lines=_KEPT_LINES)
        self._shown: tuple[str, int] = ("", 0)  # a job, and how much of its output

    def follow(self, seen: Snapshot) -> None:
        job_id, length = self._shown
        if job_id != seen.job.id or length > seen.output_length:
            self.clear()
            length = 0
        if missing := seen.output_length - length:
            lines = seen.output[-missing:].replace("\r\n", "\n").replace("\r", "\n").split("\n")
            self.write(
                "\n".join(
                    printable(line[:_LONGEST_LINE].expandtabs()) for line in lines[-_KEPT_LINES:]
                )
            )
        self._shown = seen.job.id, seen.output_length
