"""Process control: waiting for traced tasks, and making a stopped one do something for us."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

from carmtui.analyzers.builtin import ptrace
from carmtui.analyzers.builtin.ptrace import Event, Registers, SignalInfo

FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP)
_ALL_SIGNALS = 2**64 - 1
_TRAP_BREAKPOINT, _TRAP_STEP = 1, 2
_POLL_SECONDS = 1e-4


class Syscall(IntEnum):
    OPEN = 2
    CLOSE = 3
    MMAP = 9
    MPROTECT = 10
    MUNMAP = 11
    RT_SIGRETURN = 15
    MREMAP = 25
    MADVISE = 28
    CLONE = 56
    VFORK = 58
    EXECVE = 59
    EXIT = 60
    SETSID = 112
    ARCH_PRCTL = 158
    GETTID = 186
    TKILL = 200
    EXIT_GROUP = 231
    EXECVEAT = 322
    PKEY_MPROTECT = 329
    RSEQ = 334
    CLONE3 = 435


def signal_bit(number: int) -> int:
    return 1 << (number - 1)


def is_fault(info: SignalInfo) -> bool:
    """Whether the instruction at hand raised this signal."""
    return info.number in FAULTS and info.code > 0


class Stops:
    """The wait statuses of the calling thread's tracees."""

    def __init__(self) -> None:
        self._backlog: list[tuple[int, int]] = []

    def next(self) -> tuple[int, int]:
        return self._backlog.pop(0) if self._backlog else os.waitpid(-1, ptrace.WAIT_FLAGS)

    def next_before(self, deadline: float) -> tuple[int, int] | None:
        while time.monotonic() < deadline:
            if self._backlog or os.waitid(os.P_ALL, 0, _PEEK):
                return self.next()
            time.sleep(_POLL_SECONDS)
        return None

    def of(self, tid: int) -> int:
        """Wait for one task. Others are collected meanwhile: its end may wait for theirs."""
        for stop in self._backlog:
            if stop[0] == tid:
                self._backlog.remove(stop)
                return stop[1]
        while (stop := os.waitpid(-1, ptrace.WAIT_FLAGS))[0] != tid:
            self._backlog.append(stop)
        return stop[1]

    def put_back(self, tid: int, status: int) -> None:
        self._backlog.append((tid, status))


_PEEK = ptrace.WAIT_FLAGS | os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT


class Task:
    """A traced thread, while it is stopped. Any method raises ProcessLookupError if it dies."""

    def __init__(self, tid: int, stops: Stops) -> None:
        self.tid = tid
        self._stops = stops

    def read(self, address: int, size: int) -> bytes:
        """Whatever the protection. The result is short where the memory ends."""
        with Path(f"/proc/{self.tid}/mem").open("rb", buffering=0) as memory:
            try:
                return os.pread(memory.fileno(), size, address)
            except OSError:
                return b""

    def write(self, address: int, data: bytes) -> None:
        with Path(f"/proc/{self.tid}/mem").open("r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), data, address)

    def call(self, instruction: int, number: int, *arguments: int) -> int:
        """Make a system call of ours, with the `syscall` at `instruction`. Leave no trace."""
        saved = ptrace.registers(self.tid)
        registers = saved.copy()
        registers.rax = number
        for name, value in zip(("rdi", "rsi", "rdx", "r10", "r8", "r9"), arguments, strict=False):
            setattr(registers, name, value)
        with self.blocking_signals():
            result: int = self.perform_syscall(instruction, registers).rax
        ptrace.set_registers(self.tid, saved)
        if (error := 2**64 - result) < 4096:
            raise OSError(error, os.strerror(error))
        return result

    def await_birth(self) -> None:
        status = self._stops.of(self.tid)
        if status >> 16 != Event.STOP:
            self._stops.put_back(self.tid, status)
            raise ProcessLookupError

    def enter_syscall(self, instruction: int, registers: Registers) -> None:
        registers.rip, registers.orig_rax = instruction, ptrace.NO_SYSCALL
        ptrace.set_registers(self.tid, registers)
        self.run_to_syscall_stop()

    def perform_syscall(self, instruction: int, registers: Registers) -> Registers:
        self.enter_syscall(instruction, registers)
        self.run_to_syscall_stop()
        return ptrace.registers(self.tid)

    def run_to_syscall_stop(self) -> None:
        self._run(ptrace.proceed_to_syscall, lambda number: number == ptrace.SYSCALL_STOP)

    def step(self) -> SignalInfo | None:
        """Run one instruction, and return its fault, if any."""
        # The kernel drops the handler of a signal that is blocked when an instruction raises it.
        mask = ptrace.signal_mask(self.tid)
        unblocked = sum(map(signal_bit, FAULTS)) & ~mask | signal_bit(signal.SIGTRAP)
        ptrace.set_signal_mask(self.tid, _ALL_SIGNALS & ~unblocked)
        self._run(ptrace.step, lambda _: is_fault(ptrace.signal_info(self.tid)))
        ptrace.set_signal_mask(self.tid, mask)
        info = ptrace.signal_info(self.tid)
        stepped = info.number == signal.SIGTRAP and info.code in (_TRAP_BREAKPOINT, _TRAP_STEP)
        return None if stepped else info

    @contextmanager
    def blocking_signals(self) -> Iterator[None]:
        mask = self.block_signals()
        try:
            yield
        finally:
            ptrace.set_signal_mask(self.tid, mask)

    def block_signals(self) -> int:
        """Return the mask that the thread had."""
        mask = ptrace.signal_mask(self.tid)
        ptrace.set_signal_mask(self.tid, _ALL_SIGNALS)
        return mask

    def _run(self, restart: Callable[[int], None], is_awaited: Callable[[int], bool]) -> None:
        """Restart until an awaited signal stops the thread. Other stops recur afterwards."""
        interrupted, signals = False, []
        while True:
            restart(self.tid)
            status = self._stops.of(self.tid)
            if status >> 16 == Event.STOP:
                interrupted = True
            elif status >> 16 or not os.WIFSTOPPED(status):
                self._stops.put_back(self.tid, status)
                raise ProcessLookupError
            elif is_awaited(os.WSTOPSIG(status)):
                break
            else:
                signals.append(os.WSTOPSIG(status))
        if interrupted:
            ptrace.interrupt(self.tid)
        for number in signals:
            os.kill(self.tid, number)
