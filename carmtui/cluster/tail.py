"""Reading what has been added to a growing file."""

import codecs
import contextlib
import os
from pathlib import Path

import msgspec

from carmtui.events import Event

_EVENTS: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


class TextTail:
    """With `limit_bytes`, a read skips all but that much of what is new."""

    def __init__(self, path: Path, limit_bytes: int | None = None) -> None:
        self._path = path
        self._limit_bytes = limit_bytes
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def read(self) -> str:
        try:
            # Opening it anew makes NFS look for new content.
            with self._path.open("rb") as file:
                if self._limit_bytes is not None:
                    size = os.fstat(file.fileno()).st_size
                    self._offset = max(self._offset, size - self._limit_bytes)
                file.seek(self._offset)
                added = file.read()
        except OSError:
            return ""
        self._offset += len(added)
        return self._decoder.decode(added)


class EventTail:
    def __init__(self, path: Path) -> None:
        self._text = TextTail(path)
        self._unfinished_line = ""

    def read(self) -> list[Event]:
        *lines, self._unfinished_line = (self._unfinished_line + self._text.read()).split("\n")
        events = []
        for line in lines:
            # A writer that was killed leaves half a line.
            with contextlib.suppress(msgspec.DecodeError):
                events.append(_EVENTS.decode(line))
        return events
