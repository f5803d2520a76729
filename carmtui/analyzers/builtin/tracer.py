"""The loop that follows the program, from one stop of one of its threads to the next."""

import os
import signal
from contextlib import suppress

from carmtui.analyzers.builtin import ptrace
from carmtui.analyzers.builtin.family import Family
from carmtui.analyzers.builtin.pool import Piece
from carmtui.analyzers.builtin.ptrace import Event, Registers
from carmtui.analyzers.builtin.requests import Requests
from carmtui.analyzers.builtin.signals import Signals, undisturbed
from carmtui.analyzers.builtin.space import Shared
from carmtui.analyzers.builtin.task import Stops
from carmtui.analyzers.builtin.thread import Thread

_BIRTHS = (Event.FORK, Event.VFORK, Event.CLONE)


class Tracer:
    """All but `cancel` must be called by the thread that has seized the program."""

    def __init__(self, shared: Shared, first: Piece) -> None:
        self._stops = Stops()
        self.family = Family(shared, first, self._stops)
        self._signals = Signals()
        self._requests = Requests(self.family, self._signals)
        self._root = 0
        self._root_status: int | None = None
        self._is_cancelled = False
        self._traced: set[int] = set()
        self._unannounced: dict[int, int] = {}  # children that stopped before their parent did

    def run(self, root: int) -> int | None:
        """Follow the program to its end, and return its wait status."""
        self._root = root
        self._traced.add(root)
        try:
            while not self._is_cancelled and self._is_running():
                tid, status = self._next_stop()
                with suppress(ProcessLookupError):  # killed meanwhile: its end comes next
                    self._handle(tid, status)
        finally:
            self._kill_all()
        return self._root_status

    def cancel(self) -> None:
        self._is_cancelled = True
        self._signal_all()

    def _is_running(self) -> bool:
        if self._root_status is None:
            return True
        if self._root_status:
            return False
        self._release_daemons()
        return bool(self.family.threads)

    def _next_stop(self) -> tuple[int, int]:
        if deadline := self._signals.next_deadline():
            if stop := self._stops.next_before(deadline[0]):
                return stop
            with suppress(ProcessLookupError):
                ptrace.interrupt(deadline[1].task.tid)
        return self._stops.next()

    def _handle(self, tid: int, status: int) -> None:
        event, thread = status >> 16, self.family.threads.get(tid)
        self._traced.add(tid)
        if not os.WIFSTOPPED(status):
            self._end(tid)
            if tid == self._root:
                self._root_status = status
        elif event == Event.EXIT:
            self._end(tid)
            if tid == self._root:  # we want its status, and its other threads may run on
                self._traced.add(tid)
                ptrace.proceed(tid)
            else:
                ptrace.detach(tid)
        elif event == Event.EXEC:
            self._resume(*self.family.start_program(tid))
        elif thread is None:
            self._handle_stranger(tid, status)
        elif event in _BIRTHS:
            self._birth(thread)
        elif event == Event.STOP:
            self._interrupted(thread, is_job_control=os.WSTOPSIG(status) != signal.SIGTRAP)
        elif os.WSTOPSIG(status) != signal.SIGSTOP:
            self._signals.arrive(thread)
        elif not thread.area.request:
            thread.proceed(signal.SIGSTOP)
        elif registers := self._requests.serve(thread):
            self._resume(thread, registers)

    def _handle_stranger(self, tid: int, status: int) -> None:
        if tid != self._root:
            self._unannounced[tid] = status
        else:  # it has yet to start the program
            ptrace.proceed(tid, 0 if status >> 16 else os.WSTOPSIG(status))

    def _birth(self, parent: Thread) -> None:
        self._traced.add(tid := ptrace.event_message(parent.task.tid))
        if tid in self._unannounced:
            self._stops.put_back(tid, self._unannounced.pop(tid))
        with suppress(ProcessLookupError):
            self._resume(*self.family.start_child(parent, tid))
        parent.proceed()

    def _interrupted(self, thread: Thread, is_job_control: bool) -> None:
        tid = thread.task.tid
        self._signals.end_respite(thread)
        registers = self._signals.after_delivery(thread)
        if is_job_control:
            if registers:
                thread.prepare(registers)
            if thread.is_leaving and (registers := thread.settle(ptrace.registers(tid))):
                self._resume(thread, registers)
            else:
                ptrace.listen(tid)
            return
        if registers is None and thread.is_evicted:
            registers = thread.settle(undisturbed(ptrace.registers(tid)))
        if registers:
            self._resume(thread, registers)
        else:
            ptrace.proceed(tid)

    def _resume(self, thread: Thread, registers: Registers) -> None:
        if not thread.is_leaving:
            thread.resume(registers)
            return
        # The stack holds only the program's own addresses, so it can simply go on without us.
        registers.gs_base = 0
        ptrace.set_registers(thread.task.tid, registers)
        ptrace.detach(thread.task.tid)
        self._end(thread.task.tid)

    def _release_daemons(self) -> None:
        """Once the program has ended, we do not wait for those that left our session."""
        for tid, thread in self.family.threads.items():
            with suppress(ProcessLookupError):
                if not thread.is_leaving and os.getsid(tid) != os.getsid(0):
                    thread.is_leaving = True
                    thread.evict()
                    self.family.has_daemons = True

    def _end(self, tid: int) -> None:
        if thread := self.family.threads.get(tid):
            self._signals.forget(thread)
        self._traced.discard(tid)
        self._unannounced.pop(tid, None)
        self.family.end(tid)

    def _signal_all(self) -> None:
        for tid in self._traced.copy():
            with suppress(ProcessLookupError):
                os.kill(tid, signal.SIGKILL)

    def _kill_all(self) -> None:
        self._signal_all()
        for tid in self._traced:
            with suppress(ProcessLookupError):
                ptrace.proceed(tid)  # a task that has stopped on its way out takes no signal
        with suppress(ChildProcessError):
            while True:
                tid, status = self._stops.next()
                if os.WIFSTOPPED(status):
                    with suppress(ProcessLookupError):
                        os.kill(tid, signal.SIGKILL)
                        ptrace.proceed(tid)
