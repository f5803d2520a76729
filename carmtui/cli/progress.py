"""Events, shown on stderr and written to a job's event file."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from carmtui.errors import CarmError
from carmtui.events import Event, Failed, Notice, Progress, Report, RunStored
from carmtui.model.display import printable

_BAR_CELLS = 20
_CLEAR_LINE = "\r\x1b[K"


class _StatusLine:
    """Drawn only when an event arrives, as a redrawing thread would disturb the measurement."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._interval_s = 0.2 if self._is_terminal else 5.0
        self._drawn_at = -self._interval_s
        self._stage = ""
        self._has_bar = False

    def show(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.clear()
            self._write(printable(event.text) + "\n")
        elif isinstance(event, Progress):
            self._advance(event)
        elif isinstance(event, RunStored):
            self.clear()

    def clear(self) -> None:
        if self._has_bar:
            self._write(_CLEAR_LINE)
            self._has_bar = False

    def _advance(self, progress: Progress) -> None:
        is_new = progress.fraction is None and progress.stage != self._stage
        if not is_new and time.monotonic() - self._drawn_at < self._interval_s:
            return
        self._drawn_at, self._stage = time.monotonic(), progress.stage
        stage = printable(progress.stage)
        if progress.fraction is None:
            # A whole line, since the analysed program's own output may follow.
            if is_new:
                self.show(Notice(stage))
            return
        left = "" if progress.seconds_left is None else f", {progress.seconds_left:.0f} s left"
        text = f"{progress.fraction:4.0%}{left}: {stage}"
        if self._is_terminal:
            bar = ("#" * round(progress.fraction * _BAR_CELLS)).ljust(_BAR_CELLS, ".")
            self._write(_CLEAR_LINE + f"[{bar}] {text}"[: shutil.get_terminal_size().columns - 1])
            self._has_bar = True
        else:
            self._write(text.lstrip() + "\n")

    @staticmethod
    def _write(text: str) -> None:
        with suppress(OSError):  # a terminal that went away must not cost the results
            sys.stderr.write(text)
            sys.stderr.flush()


@contextmanager
def reporting(events_path: Path | None = None) -> Iterator[Report]:
    """With an event file, progress goes there alone, so that a job's log stays readable."""
    status = _StatusLine()
    with ExitStack() as stack:
        stack.callback(status.clear)
        events = stack.enter_context(events_path.open("ab", buffering=0)) if events_path else None

        def report(event: Event) -> None:
            if events:
                with suppress(OSError):
                    events.write(msgspec.json.encode(event) + b"\n")
            if not events or isinstance(event, Notice):
                status.show(event)

        try:
            yield report
        except CarmError as error:
            report(Failed(error.title, error.cause, error.remedy))
            raise
