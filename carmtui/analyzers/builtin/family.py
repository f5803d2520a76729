"""The program's threads and processes: their births, execs and ends."""

import os
from contextlib import suppress

from carmtui.analyzers.builtin import ptrace
from carmtui.analyzers.builtin.counters import Sums
from carmtui.analyzers.builtin.mapper import attach
from carmtui.analyzers.builtin.marks import Inherited
from carmtui.analyzers.builtin.pool import Piece
from carmtui.analyzers.builtin.ptrace import NO_SYSCALL, Registers
from carmtui.analyzers.builtin.space import Shared, Space
from carmtui.analyzers.builtin.task import Stops, Syscall, Task
from carmtui.analyzers.builtin.thread import SYSCALL_BYTES, Thread
from carmtui.errors import MeasurementError

_CLONE_VM, _CLONE_THREAD = 0x100, 0x10000
_CODE_SEGMENT_64 = 0x33
# Later threads take over the numbers of ended ones, so that the sums stop growing.
_FRESH_NUMBERS = 256


class Family:
    def __init__(self, shared: Shared, first: Piece, stops: Stops) -> None:
        self.threads: dict[int, Thread] = {}  # by the kernel's id
        self.sums = Sums(keeps_keys=shared.is_simulated)
        self.has_daemons = False
        self._shared = shared
        self._first = first
        self._stops = stops
        self._numbers_used = 0
        self._spare_numbers: list[int] = []

    def sharing(self, space: Space) -> list[Thread]:
        return [thread for thread in self.threads.values() if thread.space is space]

    def evict(self, space: Space) -> None:
        for thread in self.sharing(space):
            with suppress(ProcessLookupError):
                thread.evict()

    def start_program(self, tid: int) -> tuple[Thread, Registers]:
        """A task has called exec, and now has the id of its process's first thread."""
        former = self.threads.get(ptrace.event_message(tid))
        inherited = former.marks.bequest() if former else []
        for ended in (self.threads.get(tid), former):
            if ended:
                self.end(ended.task.tid)
        if former and former.number in self._spare_numbers:
            self._spare_numbers.remove(former.number)

        task = Task(tid, self._stops)
        task.run_to_syscall_stop()
        registers = ptrace.registers(tid)
        _check_64_bit(tid, registers)
        space = Space(task, self._shared, attach(task, self._shared.pool, self._first))
        thread = self._add(
            task, former.number if former else self._number(), space, None, inherited
        )
        thread.is_leaving = bool(former and former.is_leaving)
        registers.orig_rax = NO_SYSCALL
        return thread, registers

    def start_child(self, parent: Thread, tid: int) -> tuple[Thread, Registers]:
        flags, task = _clone_flags(parent.task), Task(tid, self._stops)
        task.await_birth()
        registers = ptrace.registers(tid)
        registers.rip = registers.rcx = parent.area.target + SYSCALL_BYTES
        registers.orig_rax = NO_SYSCALL
        space = parent.space
        if not flags & _CLONE_VM:
            space = Space(task, self._shared, space.mapper)
            space.windows.inherit(task, parent.space.windows)
        if flags & _CLONE_THREAD:
            thread = self._add(task, self._number(), space, parent, [])
        else:
            thread = self._add(task, self._number(), space, None, parent.marks.bequest())
            thread.area.is_guest = space is parent.space
        thread.is_leaving = parent.is_leaving
        return thread, registers

    def end(self, tid: int) -> None:
        if thread := self.threads.pop(tid, None):
            thread.end(self.sums)
            self._spare_numbers.append(thread.number)
            thread.space.windows.directory.threads -= 1
            if not thread.space.windows.directory.threads:
                thread.space.release()

    def _add(
        self,
        task: Task,
        number: int,
        space: Space,
        creator: Thread | None,
        inherited: list[Inherited],
    ) -> Thread:
        self.threads[task.tid] = Thread(task, number, space, creator, inherited)
        space.windows.directory.threads += 1
        return self.threads[task.tid]

    def _number(self) -> int:
        if self._numbers_used >= _FRESH_NUMBERS and self._spare_numbers:
            return self._spare_numbers.pop()
        self._numbers_used += 1
        return self._numbers_used - 1


def _clone_flags(parent: Task) -> int:
    registers = ptrace.registers(parent.tid)
    flags: int = 0
    match registers.orig_rax:
        case Syscall.CLONE:
            flags = registers.rdi
        case Syscall.CLONE3:
            flags = int.from_bytes(parent.read(registers.rdi, 8), "little")
        case Syscall.VFORK:
            flags = _CLONE_VM
    return flags


def _check_64_bit(tid: int, registers: Registers) -> None:
    if registers.cs != _CODE_SEGMENT_64:
        program = os.path.realpath(f"/proc/{tid}/exe")
        raise MeasurementError(
            f"'{program}' is a 32-bit program, which cannot be counted.",
            "Build it for 64 bits (without -m32).",
        )
