"""The process that runs a job's command, detached or on a compute node, and records its end."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import tty
from collections.abc import Iterator
from pathlib import Path

import psutil

from carmtui.analyzers.ranks import node_name
from carmtui.cluster.entry import module_command
from carmtui.cluster.folder import (
    HEARTBEAT_S,
    Exit,
    JobFolder,
    Request,
    Supervisor,
    process_identity,
)
from carmtui.events import Failed
from carmtui.model.display import storable

_CANCEL_POLL_S = 0.5
_DRAIN_S = 2  # a daemon that the program left may keep the terminal open
_GRACE_S = 20  # for a cancelled command to store what it has


def main(folder: JobFolder) -> None:
    request = folder.read(Request)
    assert request is not None, "a job is started once its request is written"
    if request.slurm is None and (child := os.fork()):
        # The child is left to init, so it does not end with the process tree of its starter.
        _announce(folder, child)
        return
    if request.slurm is not None:
        _announce(folder, os.getpid())
    with _terminal_into_log() if request.live else contextlib.nullcontext() as terminal:
        code = _run(folder, request, terminal)
    folder.write(Exit(code=code))
    sys.exit(1 if code else 0)


def _announce(folder: JobFolder, pid: int) -> None:
    folder.write(Supervisor(host=socket.gethostname(), pid=pid, identity=process_identity(pid)))


def _command(folder: JobFolder, request: Request) -> list[str]:
    name, *options = request.arguments
    if name == "bench" and request.slurm and os.environ.get("SLURM_JOB_NUM_NODES", "1") != "1":
        return module_command("carmtui.cluster.nodes", str(folder.path))
    # With --json nothing is drawn, and the log gets the program's output and our messages only.
    ours = ["--json", "--store", str(folder.store), "--events", str(folder.events)]
    return module_command("carmtui", name, *ours, *options)


@contextlib.contextmanager
def _terminal_into_log() -> Iterator[int]:
    """C and Python hold back what they write to a file, but not what they write to a terminal."""
    ours, terminal = os.openpty()
    tty.setraw(terminal)

    def copy() -> None:
        with contextlib.suppress(OSError):  # the last writer has closed it
            while output := os.read(ours, 1 << 16):
                with contextlib.suppress(OSError):  # a full disk must not block the program
                    os.write(sys.stderr.fileno(), output)

    copier = threading.Thread(target=copy, daemon=True)
    copier.start()
    yield terminal
    os.close(terminal)
    copier.join(_DRAIN_S)


def _run(folder: JobFolder, request: Request, stderr: int | None) -> int:
    # The group stands in for a terminal's: a signal to it reaches the command and its children.
    if os.getpgrp() != os.getpid():
        os.setpgrp()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        with folder.stdin.open("rb") as stdin:
            command = subprocess.Popen(
                _command(folder, request),
                cwd=request.directory,
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
            )
    except OSError as error:
        cause = storable(f"{error.filename} on {node_name()}: {error.strerror}.")
        folder.fail(Failed("Cannot start", cause, "Work in a directory that all nodes share."))
        return 1
    _watch(folder, command, cancellable=request.slurm is None)
    return command.wait()


def _watch(folder: JobFolder, command: subprocess.Popen[bytes], cancellable: bool) -> None:
    """A request to cancel is a file, so that it works from every login node and needs no pid."""
    next_heartbeat = time.monotonic() + HEARTBEAT_S
    while command.poll() is None:
        time.sleep(_CANCEL_POLL_S if cancellable else 1)
        # A file server that is away for a moment must not end the job.
        with contextlib.suppress(OSError):
            if cancellable and folder.cancel_requested():
                _interrupt(command)
            if time.monotonic() >= next_heartbeat:
                next_heartbeat = time.monotonic() + HEARTBEAT_S
                os.utime(folder.file(Supervisor))


def _interrupt(command: subprocess.Popen[bytes]) -> None:
    os.killpg(0, signal.SIGINT)
    try:
        command.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    main(JobFolder(Path(sys.argv[1])))
