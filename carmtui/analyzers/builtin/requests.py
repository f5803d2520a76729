"""What the runtime asks of the tracer."""

import errno
from functools import partial

from carmtui.analyzers.blocks import Block
from carmtui.analyzers.builtin import ptrace, snippets
from carmtui.analyzers.builtin.family import Family
from carmtui.analyzers.builtin.image import ImageSpent
from carmtui.analyzers.builtin.layout import Doorbell, Request
from carmtui.analyzers.builtin.ptrace import NO_SYSCALL, Registers
from carmtui.analyzers.builtin.scanning import LONGEST_INSTRUCTION, sets_gs
from carmtui.analyzers.builtin.signals import Signals
from carmtui.analyzers.builtin.task import Syscall
from carmtui.analyzers.builtin.thread import SYSCALL_BYTES, Thread
from carmtui.analyzers.builtin.windows import Window
from carmtui.errors import MeasurementError

_ARCH_SET_GS = 0x1001
_CHANGE_MAPPINGS = (
    *(Syscall.MMAP, Syscall.MPROTECT, Syscall.MUNMAP, Syscall.MREMAP, Syscall.PKEY_MPROTECT),
)
_GS_IS_TAKEN = (
    "The program uses the gs segment register, which the builtin back end needs for itself.",
    "Use another --backend.",
)


class Requests:
    def __init__(self, family: Family, signals: Signals) -> None:
        self._family = family
        self._signals = signals

    def serve(self, thread: Thread) -> Registers | None:
        """Return the program's registers if the caller is to resume the thread with them."""
        area = thread.area
        request, area.request = area.request, 0
        if request == Request.LOOKUP:
            if entry := self._translate(thread, area.target):
                area.next = entry
                ptrace.proceed(thread.task.tid)
                return None
        elif request in (Request.NAME, Request.BANK):
            self._mark(thread, request)
            ptrace.proceed(thread.task.tid)
            return None

        registers = thread.saved_registers()
        if self._signals.deliver_held(thread, registers):
            return None
        self._signals.end_respite(thread)
        if area.doorbell == Doorbell.ON_LEAVING:
            return registers
        if request == Request.SYSCALL:
            return self._system_call(thread, registers)
        return self._run_untranslated(thread, registers)

    def _translate(self, thread: Thread, address: int) -> int | None:
        windows = thread.space.windows
        while window := windows.covering(thread.task, address):
            try:
                window.image.update(partial(thread.task.read, window.start))
                return window.base + window.image.entry(address - window.start)
            except ImageSpent:
                thread.space.shared.library.make_room(window.image)
                self._close(thread, [window])
        return None

    def _mark(self, thread: Thread, request: int) -> None:
        windows = thread.space.windows
        if request == Request.NAME:
            thread.marks.learn_name(thread.task)
            return
        if windows.counters is snippets.DIRECT:
            windows.counters = snippets.BANKED
            self._close(thread, windows.overlapping(0, 2**64))
        thread.marks.take_over_pools([each.marks for each in self._family.sharing(thread.space)])
        thread.marks.provide_bank(thread.task)

    def _close(self, thread: Thread, closing: list[Window]) -> None:
        space = thread.space
        if not any(other.is_evicted for other in self._family.sharing(space)):
            space.windows.unmap_closed(thread.task)
        for window in closing:
            space.windows.close(window)
        self._family.evict(space)

    def _system_call(self, thread: Thread, registers: Registers) -> Registers | None:
        number, task = registers.rax & 0xFFFFFFFF, thread.task
        instruction = thread.space.mapper.label("at_syscall")
        following = registers.rip + SYSCALL_BYTES
        if number == Syscall.RT_SIGRETURN:
            return self._signals.return_from_handler(thread, registers)
        if number == Syscall.ARCH_PRCTL and registers.rdi == _ARCH_SET_GS:
            raise MeasurementError(*_GS_IS_TAKEN)
        if number == Syscall.RSEQ:
            # The kernel could not see that translated code is in a restartable sequence.
            registers.rax = 2**64 - errno.ENOSYS
        elif number in (*_CHANGE_MAPPINGS, Syscall.SETSID, Syscall.ARCH_PRCTL):
            start, end = registers.rdi, registers.rdi + registers.rsi
            changed = thread.space.windows.overlapping(start, end)
            if number in _CHANGE_MAPPINGS and changed:
                self._close(thread, changed)
            with task.blocking_signals():  # and nothing is translated until it is done
                registers = task.perform_syscall(instruction, registers)
        else:
            # Only a postponed signal brought it here. It enters the call before it takes that.
            with task.blocking_signals():
                task.enter_syscall(instruction, registers)
            ptrace.proceed(task.tid)
            return None
        registers.rip = registers.rcx = following
        registers.orig_rax = NO_SYSCALL
        return registers

    def _run_untranslated(self, thread: Thread, registers: Registers) -> Registers | None:
        """Take one step in place: an instruction that is rare or unknown, or no code at all."""
        task, address = thread.task, registers.rip
        code = task.read(address, LONGEST_INSTRUCTION) if address < 2**63 else b""
        if sets_gs(code):
            raise MeasurementError(*_GS_IS_TAKEN)
        ptrace.set_registers(task.tid, registers)
        fault = task.step()
        registers = ptrace.registers(task.tid)
        registers.orig_rax = NO_SYSCALL
        if fault:
            self._signals.deliver(thread, registers, fault)
            return None
        size = registers.rip - address
        if 0 < size <= len(code) and (window := thread.space.windows.covering(task, address)):
            source = window.image.source
            block = Block(source.module, source.offset + address - window.start, code)
            counter = thread.space.shared.catalogue.find_or_add(block, 0, size)
            thread.marks.present_bank().corrections[counter] += 1
        return registers
