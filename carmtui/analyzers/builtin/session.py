"""Starting the program under a tracer that has a thread to itself.

That thread waits only for its own tracees, so our caller's other children are left alone, and the
kernel kills the program if the thread ends. The caller's thread reports progress and takes Ctrl-C.
"""

import errno
import os
import struct
import subprocess
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from socket import socket, socketpair
from typing import TYPE_CHECKING

from carmtui.analyzers.builtin import ptrace
from carmtui.analyzers.launch import Launch
from carmtui.errors import MeasurementError
from carmtui.events import Progress, Report

if TYPE_CHECKING:
    from carmtui.analyzers.builtin.tracer import Tracer

_PID = struct.Struct("i")
_FIRST_REPORT_SECONDS, _LONGEST_SILENCE_SECONDS = 5, 60


def run_traced(launch: Launch, tracer: "Tracer", report: Report) -> int:
    """Return the program's wait status."""
    ours, theirs = socketpair()
    with ours, theirs, ThreadPoolExecutor(1, "carmtui-tracer") as executor:
        tracing = executor.submit(_trace, ours, tracer)
        process = None
        try:
            with theirs:
                process = _start(launch, ours, theirs)
            _await(tracing, report)
        except subprocess.SubprocessError:
            pass  # it was not seized, and the tracer says why
        except BaseException:
            tracer.cancel()
            raise
        finally:
            if process:
                process.returncode = 0  # the tracer reaps it, and Popen must not
        status = tracing.result()
    assert status is not None
    return status


def check_ptrace() -> None:
    """Try it on a child that only waits, before the program has spent time on its first run."""
    with subprocess.Popen(["/bin/sh"], stdin=subprocess.PIPE, env={}) as child:
        try:
            with ThreadPoolExecutor(1) as executor:  # the end of its thread kills the child
                executor.submit(ptrace.seize, child.pid).result()
        except OSError as error:
            raise _forbidden(error) from error


def _start(launch: Launch, ours: socket, theirs: socket) -> "subprocess.Popen[bytes]":
    def wait_to_be_seized() -> None:
        ours.close()
        theirs.sendall(_PID.pack(os.getpid()))
        if not theirs.recv(1):
            raise ChildProcessError

    try:
        return subprocess.Popen(
            launch.command,
            executable=launch.executable,
            env=launch.environment,
            stdin=launch.stdin,
            stdout=launch.stdout,
            stderr=launch.stderr,
            close_fds=False,
            preexec_fn=wait_to_be_seized,
        )
    except OSError as error:
        raise MeasurementError(
            f"Cannot start '{launch.command[0]}': {error.strerror}.",
            "Check that it runs by itself on this machine.",
        ) from error


def _trace(ours: socket, tracer: "Tracer") -> int | None:
    with ours:
        if not (message := ours.recv(_PID.size)):
            return None
        (pid,) = _PID.unpack(message)
        try:
            ptrace.seize(pid)
        except OSError as error:
            raise _forbidden(error) from error
        ours.sendall(b"!")
    try:
        return tracer.run(pid)
    except OSError as error:
        raise _failed(error) from error


def _await(tracing: "Future[int | None]", report: Report) -> None:
    start, silence = time.monotonic(), _FIRST_REPORT_SECONDS
    while wait([tracing], silence).not_done:
        report(Progress(f"Still counting, after {time.monotonic() - start:.0f} s"))
        silence = min(2 * silence, _LONGEST_SILENCE_SECONDS)


def _forbidden(error: OSError) -> MeasurementError:
    return MeasurementError(
        f"The builtin back end needs ptrace, which is forbidden here ({error.strerror}).",
        "Run carmtui outside any debugger or strace. In a container, allow it with "
        "--cap-add=SYS_PTRACE; on a host, kernel.yama.ptrace_scope must be 0 or 1. "
        "Or use another --backend.",
    )


def _failed(error: OSError) -> MeasurementError:
    if error.errno in (errno.ENOMEM, errno.EFBIG):
        return MeasurementError(
            f"There is no room for the counters and translated code: {error.strerror}.",
            "They take much address space but little memory: raise `ulimit -v` and `ulimit -f`.",
        )
    return MeasurementError(
        f"Cannot follow the program: {error}.",
        "It must be readable, not setuid, and outside any sandbox. Or use another --backend.",
    )
