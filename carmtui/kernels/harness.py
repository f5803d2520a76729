"""Building the C harness around some kernels, and talking to it."""

import contextlib
import os
import signal
import struct
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from carmtui import toolchain
from carmtui.errors import MeasurementError
from carmtui.kernels.dialect import MAX_STREAMS
from carmtui.kernels.outline import NO_EXECUTABLE_STACK

# As in harness.c.
_RUN, _WRITE, _READ = range(3)
_ILLEGAL_INSTRUCTION_STATUS = 4
_READY = b"carmtui harness ready\n"
_REQUEST = struct.Struct("<3Q")
_JOB = struct.Struct(f"<{MAX_STREAMS + 5}Q")
_TIMING = struct.Struct("<2dQ")
_DISTURBANCE = struct.Struct("<2d")


class IllegalInstruction(MeasurementError):
    """The CPU, or the emulator, does not run one of the kernel's instructions."""


class Job(NamedTuple):
    """One timed call on every thread. Addresses are offsets into each thread's buffer."""

    function: str
    streams: tuple[int, ...] = ()
    steps: int = 1
    passes: int = 1
    image_in: int = 0
    image_out: int = 0


class Timing(NamedTuple):
    seconds: float  # from the first thread's start to the last one's end
    clock_ghz: float | None
    returned: int


@dataclass(frozen=True)
class Tools:
    compiler: str
    emulator: tuple[str, ...] = ()
    static: bool = False  # so that an emulator needs none of another architecture's libraries


@dataclass(frozen=True)
class Program:
    command: tuple[str, ...]
    functions: tuple[str, ...]


def harness_object(tools: Tools) -> Path:
    source = resources.files(__package__).joinpath("harness.c").read_text()
    flags = ["-c", "-O2", "-std=gnu11", "-pthread", "-fno-lto"]
    return toolchain.build(tools.compiler, {"harness.c": source}, flags, "harness.o")


def build_program(tools: Tools, sources: Mapping[str, str], functions: Sequence[str]) -> Program:
    """Link the harness with assembly files that define `functions`."""
    table = [NO_EXECUTABLE_STACK, ".data", ".p2align 3", ".globl kernels", "kernels:"]
    table += [f".quad {function}" for function in functions]
    flags = [str(harness_object(tools)), "-pthread", *(["-static"] if tools.static else [])]
    files = {**sources, "table.s": "\n".join(table) + "\n"}
    path = toolchain.build(tools.compiler, files, flags, "harness")
    return Program((*tools.emulator, str(path)), tuple(functions))


class Harness(contextlib.AbstractContextManager["Harness"]):
    """A running harness: a pinned thread, with a buffer of its own, on each CPU."""

    def __init__(
        self, program: Program, cpus: Sequence[int], buffer_bytes: int, measure_clock: bool = False
    ) -> None:
        self._numbers = {name: number for number, name in enumerate(program.functions)}
        self._under = f" under {program.command[0]}" if program.command[1:] else ""
        self._seconds = 0.0
        self._lost_seconds = [0.0] * len(cpus)
        with contextlib.ExitStack() as stack:
            # Nobody reads this until the end, so a talkative emulator must not block on it.
            self._errors, error_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
            stack.callback(os.close, self._errors)
            stack.callback(os.close, error_end)
            settings = map(str, (buffer_bytes, int(measure_clock), *cpus))
            self._start([*program.command, *settings], error_end)
            stack.callback(self._stop)
            if _READY not in self._answers:
                raise self._failure()
            self._cleanup = stack.pop_all()

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @property
    def lost_share(self) -> float:
        """Of the time so far, how much the worst-off thread spent waiting for its CPU."""
        return max(0, *self._lost_seconds) / self._seconds if self._seconds else 0

    def run(self, jobs: Sequence[Job]) -> list[Timing]:
        """Back to back, with nothing between them to disturb the caches."""
        self._send(_RUN, 0, len(jobs), b"".join(map(self._pack, jobs)))
        timings = _TIMING.iter_unpack(self._receive(len(jobs) * _TIMING.size))
        disturbances = self._receive(len(self._lost_seconds) * _DISTURBANCE.size)
        seconds, lost = zip(*_DISTURBANCE.iter_unpack(disturbances), strict=True)
        self._seconds += max(seconds)
        self._lost_seconds = [sum(pair) for pair in zip(self._lost_seconds, lost, strict=True)]
        return [Timing(time_s, ghz or None, returned) for time_s, ghz, returned in timings]

    def write(self, offset: int, data: bytes) -> None:
        """To every thread's buffer."""
        self._send(_WRITE, offset, len(data), data)

    def read(self, offset: int, size_bytes: int) -> bytes:
        """From the first thread's buffer."""
        self._send(_READ, offset, size_bytes)
        return self._receive(size_bytes)

    def _start(self, command: list[str], stderr: int) -> None:
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr)
        except OSError as error:
            raise MeasurementError(
                f"Cannot run {command[0]}: {error.strerror}.",
                "If that file system is mounted noexec, set XDG_CACHE_HOME to another one.",
            ) from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout

    def _stop(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        self._answers.close()
        self._process.kill()
        self._process.wait()

    def _pack(self, job: Job) -> bytes:
        streams = (*job.streams, *[0] * MAX_STREAMS)[:MAX_STREAMS]
        counts = (job.steps, job.passes, job.image_in, job.image_out)
        return _JOB.pack(self._numbers[job.function], *streams, *counts)

    def _send(self, kind: int, offset: int, count: int, data: bytes = b"") -> None:
        try:
            self._requests.write(_REQUEST.pack(kind, offset, count) + data)
            self._requests.flush()
        except BrokenPipeError:
            raise self._failure() from None

    def _receive(self, size_bytes: int) -> bytes:
        data = self._answers.read(size_bytes)
        if len(data) < size_bytes:
            raise self._failure()
        return data

    def _failure(self) -> MeasurementError:
        status = self._process.wait()
        if status in (_ILLEGAL_INSTRUCTION_STATUS, -signal.SIGILL):
            return IllegalInstruction("The benchmark met an illegal instruction.")
        message = ""
        with contextlib.suppress(BlockingIOError):
            message = os.read(self._errors, 2000).decode(errors="replace").strip()
        end = f"signal {-status}" if status < 0 else f"status {status}"
        remedy = "It may have run out of memory." if status == -signal.SIGKILL else None
        cause = f"The benchmark{self._under} ended with {end}.\n{message}"
        return MeasurementError(cause.strip(), remedy)
