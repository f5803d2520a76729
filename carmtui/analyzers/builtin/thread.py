"""A thread of the program: leaving translated code with the program's own state, and going back."""

from carmtui.analyzers.builtin import layout, ptrace, runtime, snippets
from carmtui.analyzers.builtin.counters import Sums
from carmtui.analyzers.builtin.layout import Doorbell
from carmtui.analyzers.builtin.marks import Inherited, Marks
from carmtui.analyzers.builtin.pool import Piece
from carmtui.analyzers.builtin.positions import Position
from carmtui.analyzers.builtin.ptrace import NO_SYSCALL, Registers
from carmtui.analyzers.builtin.space import Space
from carmtui.analyzers.builtin.task import Task
from carmtui.analyzers.builtin.windows import Window

SYSCALL_BYTES = 2
_LAHF_FLAGS, _OVERFLOW_FLAG = 0xD5, 0x800
_AT_TARGET = (runtime.LABELS["at_syscall"], runtime.LABELS["resume"])
_BUSY = range(runtime.LABELS["busy"], runtime.LABELS["busy_end"])


class Thread:
    def __init__(
        self,
        task: Task,
        number: int,
        space: Space,
        creator: "Thread | None",
        inherited: list[Inherited],
    ) -> None:
        self.task = task
        self.number = number
        self.space = space
        self.is_evicted = False  # it may be in a closed window, or remember one
        self.is_leaving = False  # it is to run on by itself
        self._memory = space.take(task, layout.AREA_BYTES)
        self.area = space.area_in(self._memory)
        self.marks: Marks = Marks(
            number, space, self._memory, self.area, creator.marks if creator else None, inherited
        )

    def end(self, sums: Sums) -> None:
        self.marks.end(sums)
        self.space.give_back(self._memory)

    def evict(self) -> None:
        """Make it stop before it runs any more translated code."""
        self.is_evicted = True
        self.area.doorbell = Doorbell.ON_LEAVING
        ptrace.interrupt(self.task.tid)

    def proceed(self, signal: int = 0) -> None:
        """Go on from a stop that changed nothing."""
        if self.is_evicted:  # this stop may have taken the place of the one that we asked for
            ptrace.interrupt(self.task.tid)
        ptrace.proceed(self.task.tid, signal)

    def resume(self, registers: Registers) -> None:
        self.prepare(registers)
        ptrace.proceed(self.task.tid)

    def prepare(self, registers: Registers) -> None:
        """Give it the program's registers, so that it goes on with their translation."""
        area, registers = self.area, registers.copy()
        if self.is_evicted and not self.is_leaving:
            start = self._memory.piece.offset + layout.RECENT_KEYS
            self.space.shared.pool.clear(Piece(start, layout.COUNTERS - layout.RECENT_KEYS))
            self.is_evicted = False
        area.request, area.doorbell = 0, Doorbell.ON_LEAVING if self.is_leaving else 0
        if registers.orig_rax == NO_SYSCALL:
            area.target, label = registers.rip, "resume"
        else:  # the kernel may yet step back, to restart the call
            area.target, label = registers.rip - SYSCALL_BYTES, "after_syscall"
        registers.rip, registers.gs_base = self.space.mapper.label(label), area.address
        ptrace.set_registers(self.task.tid, registers)

    def saved_registers(self) -> Registers:
        """The program's registers, when the thread has stopped itself with a request."""
        registers, saved = ptrace.registers(self.task.tid), self.area.saved
        for name, *_ in saved._fields_[:-1]:
            setattr(registers, name, getattr(saved, name))
        flags = saved.flags >> 8 & _LAHF_FLAGS | _OVERFLOW_FLAG * (saved.flags & 1)
        registers.eflags = registers.eflags & ~(_LAHF_FLAGS | _OVERFLOW_FLAG) | flags
        registers.rip, registers.orig_rax = self.area.target, NO_SYSCALL
        return registers

    def settle(self, registers: Registers, faulted: bool = False) -> Registers | None:
        """The program's registers, from a stop anywhere. The thread may have to take a few steps.

        None if it is on one of the runtime's long paths: let it run, and it will ring the doorbell.
        """
        while True:
            place = registers.rip - self.space.mapper.anchor
            if place == runtime.LABELS["after_syscall"]:
                registers.rip = registers.rcx = self.area.target + SYSCALL_BYTES
                return registers
            registers.orig_rax = NO_SYSCALL
            if place in _AT_TARGET:
                registers.rip = self.area.target
                return registers
            if place in _BUSY or len(runtime.CODE) <= place < self.space.mapper.size:
                self.area.doorbell = Doorbell.ON_LEAVING
                return None
            if window := self.space.windows.holding(registers.rip):
                positions = window.image.writer.positions
                if position := positions.at(registers.rip - window.base, faulted):
                    return self._leave_block(registers, window, position)
            elif not 0 <= place < len(runtime.CODE):
                return registers  # it has jumped to an address with no code
            faulted = self.task.step() is not None
            registers = ptrace.registers(self.task.tid)

    def _leave_block(self, registers: Registers, window: Window, position: Position) -> Registers:
        """Count the part of the block that has run. The rest becomes a block of its own."""
        is_direct = window.image.writer.counters is snippets.DIRECT
        corrections = (self.marks.banks[0] if is_direct else self.marks.present_bank()).corrections
        corrections[position.counter] += position.owed
        if position.done:
            corrections[self.space.shared.catalogue.beginning(position.counter, position.done)] += 1
        borrowed, counter, repeats = position.hazard
        if counter is not None:
            elements = self.area.elements
            corrections[counter] += elements - registers.rcx if repeats else -elements
        if borrowed is not None:
            setattr(registers, layout.REGISTER_NAMES[borrowed], self.area.spill[borrowed])
        if loan := position.loan:
            cursor, scratch = (layout.REGISTER_NAMES[number] for number in loan[:2])
            self.area.cursor = getattr(registers, cursor) + loan.filled
            setattr(registers, cursor, self.area.loans[0])
            setattr(registers, scratch, self.area.loans[1])
        registers.rip = window.start + position.offset
        return registers
