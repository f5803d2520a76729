"""Signals. The kernel and the handler see only the program's own addresses and registers."""

import errno
import signal
import time
from dataclasses import dataclass
from typing import NamedTuple

from carmtui.analyzers.builtin import ptrace
from carmtui.analyzers.builtin.layout import Doorbell
from carmtui.analyzers.builtin.ptrace import NO_SYSCALL, Registers, SignalInfo
from carmtui.analyzers.builtin.task import is_fault, signal_bit
from carmtui.analyzers.builtin.thread import Thread
from carmtui.errors import MeasurementError

_INTERRUPTED = 2**64 - errno.EINTR
_RESTART_UNLESS_HANDLED = 2**64 - 514  # the kernel's ERESTARTNOHAND
_FROM_TIMER, _FROM_KERNEL = -2, 0x80
_INTERVAL_TIMERS = (signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF)
# A handler costs several stops. A fast timer would leave the program no time between them, so
# after a handler the program runs for twice as long as that took, within these bounds.
_MIN_RESPITE_SECONDS, _MAX_RESPITE_SECONDS = 1e-3, 0.1


class _Held(NamedTuple):
    info: SignalInfo
    mask: int


@dataclass
class _State:
    held: _Held | None = None  # until the thread leaves the runtime
    delivered_at: Registers | None = None  # until we see whether a handler starts
    arrived: float = 0  # the last signal
    respite_seconds: float = 0
    respite_ends: float = 0


class Signals:
    def __init__(self) -> None:
        self._states: dict[Thread, _State] = {}
        self._postponed: dict[Thread, int] = {}  # the masks of threads with a timer blocked

    def forget(self, thread: Thread) -> None:
        self._states.pop(thread, None)
        self._postponed.pop(thread, None)

    def arrive(self, thread: Thread) -> None:
        """The thread has stopped to take a signal."""
        tid, state = thread.task.tid, self._states.setdefault(thread, _State())
        self.end_respite(thread)
        info, registers = ptrace.signal_info(tid), ptrace.registers(tid)
        now = time.monotonic()
        if _is_tick(info) and state.respite_seconds and _computes(thread, registers):
            if registers.rip == thread.space.mapper.label("resume"):  # it has not run yet
                state.respite_ends = now + state.respite_seconds
            state.respite_seconds = 0
            if now < state.respite_ends:
                self._postpone(thread, info.number)
                return
        stopped_at, state.arrived = registers.rip, now
        if settled := thread.settle(registers, is_fault(info)):
            if info.code > 0 and info.address == stopped_at:
                info.address = settled.rip
            self.deliver(thread, settled, info)
        elif is_fault(info) and info.code != _FROM_KERNEL:
            raise MeasurementError(
                f"carmtui's own code in the program raised {signal.Signals(info.number).name}.",
                "The program may have overwritten it. Try another --backend.",
            )
        else:
            state.held = _Held(info, thread.task.block_signals())
            ptrace.proceed(tid)

    def deliver_held(self, thread: Thread, registers: Registers) -> bool:
        state = self._states.get(thread)
        if state is None or state.held is None:
            return False
        (info, mask), state.held = state.held, None
        ptrace.set_signal_mask(thread.task.tid, mask)
        self.deliver(thread, registers, info)
        return True

    def deliver(self, thread: Thread, registers: Registers, info: SignalInfo) -> None:
        """The thread stops again before it runs any code, with or without a handler's frame."""
        tid = thread.task.tid
        self._states.setdefault(thread, _State()).delivered_at = registers
        ptrace.set_registers(tid, registers)
        ptrace.set_signal_info(tid, info)
        ptrace.interrupt(tid)
        ptrace.proceed(tid, info.number)

    def after_delivery(self, thread: Thread) -> Registers | None:
        """The program's registers, if this stop is the one that follows a delivery."""
        state = self._states.get(thread)
        if state is None or state.delivered_at is None:
            return None
        before, state.delivered_at = state.delivered_at, None
        registers = ptrace.registers(thread.task.tid)
        if registers.rsp == before.rsp:
            return undisturbed(registers)  # only a traced thread wakes for an ignored signal
        registers.orig_rax = NO_SYSCALL
        return registers

    def return_from_handler(self, thread: Thread, registers: Registers) -> Registers:
        thread.task.block_signals()  # the call itself sets the mask
        restored = thread.task.perform_syscall(thread.space.mapper.label("at_syscall"), registers)
        restored.orig_rax = NO_SYSCALL
        state, now = self._states.setdefault(thread, _State()), time.monotonic()
        seconds = min(max(2 * (now - state.arrived), _MIN_RESPITE_SECONDS), _MAX_RESPITE_SECONDS)
        state.respite_seconds, state.respite_ends = seconds, now + seconds
        return restored

    def next_deadline(self) -> tuple[float, Thread] | None:
        """When a thread must be interrupted, to take a postponed signal."""
        deadlines = ((self._states[thread].respite_ends, thread) for thread in self._postponed)
        return min(deadlines, key=lambda each: each[0]) if self._postponed else None

    def end_respite(self, thread: Thread) -> bool:
        if thread not in self._postponed:
            return False
        ptrace.set_signal_mask(thread.task.tid, self._postponed.pop(thread))
        if thread.area.doorbell == Doorbell.BEFORE_SYSCALL:
            thread.area.doorbell = 0
        return True

    def _postpone(self, thread: Thread, number: int) -> None:
        """Block the signal, so that the kernel queues it again. No system call sees that mask."""
        tid = thread.task.tid
        self._postponed[thread] = mask = ptrace.signal_mask(tid)
        thread.area.doorbell = Doorbell.BEFORE_SYSCALL
        ptrace.set_signal_mask(tid, mask | signal_bit(number))
        ptrace.proceed(tid, number)


def undisturbed(registers: Registers) -> Registers:
    """Restart a call such as epoll_wait, which fails for any stop, unless a handler runs."""
    if registers.orig_rax != NO_SYSCALL and registers.rax == _INTERRUPTED:
        registers.rax = _RESTART_UNLESS_HANDLED
    return registers


def _is_tick(info: SignalInfo) -> bool:
    is_interval = info.code == _FROM_KERNEL and info.number in _INTERVAL_TIMERS
    return is_interval or info.code == _FROM_TIMER


def _computes(thread: Thread, registers: Registers) -> bool:
    """Whether it is sure to look at the doorbell before its next system call."""
    space = thread.space
    is_resuming = registers.rip == space.mapper.label("resume")
    return not thread.is_evicted and (is_resuming or bool(space.windows.holding(registers.rip)))
