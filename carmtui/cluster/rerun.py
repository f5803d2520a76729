"""Letting a rank call MPI_Init more than once in one launch.

An MPI program talks to its launcher through PMIx or PMI, and both expect it to start only once.
"""

import contextlib
import os
import re
import select
import socket
import threading
from collections.abc import Iterator

from carmtui.errors import MeasurementError

_INIT_REPLY = b"cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n"
_OWN_KEY = re.compile(rb" key=(?!PMI_)\S+")  # those that start with PMI_ are the launcher's
PMIX_CAUTION = (
    "On a busy node, PMIx may fail or hang when a program starts again in one launch. "
    "If it does, put carmtui before the launcher: carmtui analyze -- mpirun ... PROGRAM"
)


def uses_pmix() -> bool:
    return "PMIX_RANK" in os.environ


class LauncherLink:
    """A rank's connection to its launcher, lent to one run of the program after another."""

    def __init__(self) -> None:
        self._runs = 0
        number = os.environ.get("PMI_FD", "")
        self._pmi = _PmiRelay(int(number)) if number.isdecimal() else None

    @contextlib.contextmanager
    def lend(self) -> Iterator[dict[str, str]]:
        """Gives what this run needs in its environment."""
        self._runs += 1
        # PMIx drops a job's shared-memory store with its last client, but not its hash store.
        is_pmix_rerun = self._runs > 1 and uses_pmix()
        with self._pmi.relaying(self._runs) if self._pmi else contextlib.nullcontext():
            yield {"PMIX_MCA_gds": "hash"} if is_pmix_rerun else {}

    def close(self) -> None:
        """After the last run, if all went well."""
        if self._pmi:
            self._pmi.finalize()


class _PmiRelay:
    """Makes several PMI sessions look like one, as the launcher hangs up after the first.

    It answers `finalize` and a second `init` itself, and gives each run keys of its own.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._launcher = socket.socket(fileno=os.dup(descriptor))
        self._version: int | None = None

    @contextlib.contextmanager
    def relaying(self, run: int) -> Iterator[None]:
        if self._version == 2:
            raise MeasurementError(
                "This MPI uses PMI-2, which lets a program start only once in a launch.",
                "Put carmtui before the launcher: carmtui analyze -- srun ... PROGRAM",
            )
        ours, programs = socket.socketpair()
        with ours, programs:
            os.dup2(programs.fileno(), self._descriptor)
            relay = threading.Thread(target=self._relay, args=(ours, run), daemon=True)
            relay.start()
            try:
                yield
            finally:
                programs.shutdown(socket.SHUT_RDWR)
                relay.join()

    def finalize(self) -> None:
        if self._version == 1:
            self._launcher.sendall(b"cmd=finalize\n")
            self._launcher.recv(4096)

    def _relay(self, program: socket.socket, run: int) -> None:
        unfinished = b""
        with contextlib.suppress(OSError):
            while True:
                source = select.select([program, self._launcher], [], [])[0][0]
                data = source.recv(1 << 16)
                if not data:
                    program.shutdown(socket.SHUT_RDWR)
                    return
                if source is self._launcher:
                    program.sendall(data)
                elif self._version == 2:
                    self._launcher.sendall(data)
                else:
                    *requests, unfinished = (unfinished + data).split(b"\n")
                    for request in requests:
                        self._pass_on(request, program, run)

    def _pass_on(self, request: bytes, program: socket.socket, run: int) -> None:
        command = request.partition(b" ")[0]
        if command == b"cmd=finalize":
            program.sendall(b"cmd=finalize_ack rc=0\n")
        elif command == b"cmd=init" and self._version:
            program.sendall(_INIT_REPLY)
        else:
            if command == b"cmd=init":
                self._version = 2 if b"pmi_version=2" in request else 1
            if run > 1:
                request = _OWN_KEY.sub(rb"\g<0>.%d" % run, request, count=1)
            self._launcher.sendall(request + b"\n")
