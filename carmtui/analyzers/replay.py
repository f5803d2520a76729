"""Giving every run of the program the same input."""

import fcntl
import mmap
import os
import select
import stat
import tempfile
import termios
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from carmtui.analyzers.native import system
from carmtui.errors import MeasurementError

_CHUNK_BYTES = 1 << 16
_END_OF_INPUT = b"\x04"  # what Ctrl-D sends to a terminal
_BACKGROUND_POLL_MS = 200


class Rewound:
    """A file, which each run reads from where the first one began."""

    def __init__(self, source: int) -> None:
        self._source = source
        self._position = os.lseek(source, 0, os.SEEK_CUR)

    @contextmanager
    def opened(self) -> Iterator[int]:
        os.lseek(self._source, self._position, os.SEEK_SET)
        yield self._source


class Recorded:
    """A pipe or terminal. A run gets what earlier runs were given, then whatever comes next.

    Nothing is read far ahead of the program, so the source may be endless or never closed.
    """

    def __init__(self, source: int, recording: int) -> None:
        self._source = source
        self._recording = recording
        self._is_terminal = os.isatty(source)
        self._has_ended = False
        self._failure: OSError | None = None

    @contextmanager
    def opened(self) -> Iterator[int]:
        reader, writer = _quiet_terminal() if self._is_terminal else os.pipe()
        stop_reader, stop_writer = os.pipe()
        os.set_blocking(writer, False)
        relay = threading.Thread(target=self._relay, args=(writer, stop_reader), daemon=True)
        relay.start()
        try:
            yield reader
        finally:
            os.write(stop_writer, b".")
            relay.join()
            for descriptor in (reader, stop_reader, stop_writer):
                os.close(descriptor)
            if self._failure:
                raise MeasurementError(
                    f"Cannot keep the program's input for its next run: {self._failure.strerror}.",
                    "Give the input as a file, or set TMPDIR to a directory with more room.",
                )

    def _relay(self, writer: int, stop: int) -> None:
        try:
            position = self._await_first_read(writer, stop)
            if position is None:
                return
            while chunk := os.pread(self._recording, _CHUNK_BYTES, position) or self._next(stop):
                if not _wait(writer, select.POLLOUT, stop):
                    return
                with suppress(BlockingIOError):
                    position += os.write(writer, chunk)
        except OSError as error:
            self._failure = error
        finally:
            os.close(writer)

    def _await_first_read(self, writer: int, stop: int) -> int | None:
        """Show the program the start of a pipe, but take that only once it has been read.

        So a program that ignores its input leaves all of it to a shell loop around us. Gives the
        bytes taken, or None if the run ended first.
        """
        if os.fstat(self._recording).st_size or not stat.S_ISFIFO(os.fstat(self._source).st_mode):
            return 0
        capacity = fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, mmap.PAGESIZE)  # writable again means read
        if not _wait(self._source, select.POLLIN, stop):
            return None
        shown = system.call("tee", self._source, writer, mmap.PAGESIZE, 0)
        if not _wait(writer, select.POLLOUT, stop):
            return None
        self._record(os.read(self._source, shown))
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, capacity)
        return shown

    def _record(self, chunk: bytes) -> None:
        while chunk:
            chunk = chunk[os.write(self._recording, chunk) :]

    def _next(self, stop: int) -> bytes:
        """Read and record more input. Empty at its end, or when the run is over."""
        while not self._has_ended and _wait(self._source, select.POLLIN, stop):
            if self._is_in_background():  # reading would stop us
                _wait(stop, select.POLLIN, stop, _BACKGROUND_POLL_MS)
                continue
            try:
                chunk = os.read(self._source, _CHUNK_BYTES)
            except BlockingIOError:
                continue
            except OSError:  # nohup leaves it unreadable, and a lost terminal does too
                chunk = b""
                self._has_ended = True
            if not self._is_terminal:
                self._has_ended = not chunk
            elif not chunk.endswith(b"\n"):
                self._has_ended |= not os.isatty(self._source)
                chunk += _END_OF_INPUT
            self._record(chunk)
            return chunk
        return b""

    def _is_in_background(self) -> bool:
        try:
            return self._is_terminal and os.tcgetpgrp(self._source) != os.getpgrp()
        except OSError:  # not our controlling terminal
            return False


Replay = Rewound | Recorded


def replay_of(source: int, resources: ExitStack) -> Replay:
    status = os.fstat(source)
    if stat.S_ISREG(status.st_mode) or os.path.samestat(status, Path(os.devnull).stat()):
        return Rewound(source)
    return Recorded(source, resources.enter_context(tempfile.TemporaryFile()).fileno())


def _quiet_terminal() -> tuple[int, int]:
    """The program still finds a terminal. The user's own has already echoed the typing."""
    writer, reader = os.openpty()
    modes = termios.tcgetattr(reader)
    modes[3] &= ~(termios.ECHO | termios.ISIG)
    termios.tcsetattr(reader, termios.TCSANOW, modes)
    return reader, writer


def _wait(descriptor: int, event: int, stop: int, timeout_ms: int | None = None) -> bool:
    """False if `stop` became readable first."""
    poller = select.poll()
    poller.register(descriptor, event)
    poller.register(stop, select.POLLIN)
    return all(ready != stop for ready, _ in poller.poll(timeout_ms))
