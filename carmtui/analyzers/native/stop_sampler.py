"""Sampling where perf_event_open is forbidden: stop a running thread, look, and let it go.

Nothing is traced between samples, so the program's signals and system calls cost what they did.
"""

import ctypes
import os
import time
from contextlib import suppress

from carmtui.analyzers.native import system
from carmtui.analyzers.native.profile import Mapping, Profile, Sample

_SHORTEST_INTERVAL_S = 0.0023
_DUTY = 0.015  # the share of one CPU that sampling may take from the program
_MAPPINGS_LAST_S = 1.0

_DETACH, _GETREGSET, _SEIZE, _INTERRUPT = 17, 0x4204, 0x4206, 0x4207
_STOP_AT_EXIT = 0x40
_GENERAL_REGISTERS = 1
_PROGRAM_COUNTER = {"x86_64": 16, "aarch64": 32, "riscv64": 0}
ALL_THREADS = 0x40000000  # __WALL


class StopSampler:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._polled_at = time.monotonic()
        self._mappings: dict[int, tuple[float, list[Mapping]]] = {}  # by process, with their age
        self._threads: set[int] = set()
        self.interval_s = _SHORTEST_INTERVAL_S
        self.is_complete = True

    def poll(self) -> None:
        now, cpu_before = time.monotonic(), time.process_time()
        seconds, self._polled_at = now - self._polled_at, now
        owners = {
            thread: process
            for process in system.descendants(os.getpid())
            for thread in system.threads_of(process)
        }
        for thread in self._threads - owners.keys():
            self._profile.end_thread(thread)
            self._mappings.pop(thread, None)
        self._threads = set(owners)
        # A sleeping thread is left alone, since a stop would interrupt its system call.
        running = [thread for thread, process in owners.items() if _is_running(process, thread)]
        samples = [sample for thread in running if (sample := self._sample(owners[thread], thread))]
        working = sum(not sample.mapping.is_runtime for sample in samples)
        for sample in samples:
            self._profile.add(sample, seconds, working)
        affordable = (time.process_time() - cpu_before) / _DUTY
        self.interval_s = max(_SHORTEST_INTERVAL_S, 0.8 * self.interval_s + 0.2 * affordable)

    def finish(self) -> None:
        """Every sample is in the profile already."""

    def _sample(self, process: int, thread: int) -> Sample | None:
        address = _program_counter(thread)
        if address is None:
            return None
        read_at, mappings = self._mappings.get(process, (0.0, []))
        mapping = _holder(mappings, address)
        if mapping is None or self._polled_at - read_at > _MAPPINGS_LAST_S:
            mappings = _executable_mappings(process)
            self._mappings[process] = (self._polled_at, mappings)
            mapping = _holder(mappings, address)
        return Sample(thread, address, mapping) if mapping else None


def release(thread: int, stop_code: int) -> None:
    """Let a stopped thread go on, with the signal that it was about to receive."""
    is_signal = stop_code >> 8 == 0
    with suppress(ProcessLookupError):
        system.call("ptrace", _DETACH, thread, 0, stop_code if is_signal else 0)


def _is_running(process: int, thread: int) -> bool:
    return system.read_proc(f"{process}/task/{thread}/stat").rpartition(b") ")[2].startswith(b"R")


def _program_counter(thread: int) -> int | None:
    """None if the thread has ended or may not be traced. The keeper collects those that ended."""
    registers = (ctypes.c_uint64 * 64)()
    vector = (ctypes.c_uint64 * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    try:
        system.call("ptrace", _SEIZE, thread, 0, _STOP_AT_EXIT)
        system.call("ptrace", _INTERRUPT, thread, 0, 0)
        stop = os.waitid(os.P_PID, thread, os.WEXITED | os.WSTOPPED | os.WNOWAIT | ALL_THREADS)
        if stop is None or stop.si_code != os.CLD_TRAPPED:
            return None
        try:
            system.call("ptrace", _GETREGSET, thread, _GENERAL_REGISTERS, vector)
        finally:
            release(thread, stop.si_status)
    except OSError:
        return None
    return int(registers[_PROGRAM_COUNTER[os.uname().machine]])


def _holder(mappings: list[Mapping], address: int) -> Mapping | None:
    return next((each for each in mappings if each.start <= address < each.end), None)


def _executable_mappings(process: int) -> list[Mapping]:
    mappings = []
    for line in system.read_proc(f"{process}/maps").splitlines():
        span, permissions, offset, _, _, *path = line.split(maxsplit=5)
        if b"x" in permissions:
            start, end = (int(edge, 16) for edge in span.split(b"-"))
            mappings.append(Mapping.of(start, end, int(offset, 16), os.fsdecode(b"".join(path))))
    return mappings
