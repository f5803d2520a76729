"""Reading the keyboard over a link that may garble a byte or drop."""

import codecs
import os
import select
import signal
from typing import Any

from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

_ESCAPE_WAIT_S = 0.05
_QUIET_WAITS = 6  # after so many without input, no escape sequence can be pending


class SturdyDriver(LinuxDriver):
    """Textual's own loop dies of a byte that is not UTF-8, spins at end of file, and polls."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._stop_reader, self._stop_writer = os.pipe()

    def disable_input(self) -> None:
        os.write(self._stop_writer, b"x")
        super().disable_input()

    def run_input_thread(self) -> None:
        parser = XTermParser()
        decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        waits = 0
        while True:
            timeout = _ESCAPE_WAIT_S if waits < _QUIET_WAITS else None
            ready, _, _ = select.select([self.fileno, self._stop_reader], [], [], timeout)
            if self._stop_reader in ready:
                os.read(self._stop_reader, 64)
                return
            waits = 0 if ready else waits + 1
            text = decoder.decode(self._read()) if ready else ""
            for message in (*(parser.feed(text) if text else ()), *parser.tick()):
                self.process_message(message)

    def _read(self) -> bytes:
        try:
            if typed := os.read(self.fileno, 4096):
                return typed
        except OSError:
            pass
        # The terminal is gone, and an orderly exit would wait for ever to write to it.
        # Nothing is lost: measurements run detached, and files are renamed into place.
        os._exit(128 + signal.SIGHUP)
