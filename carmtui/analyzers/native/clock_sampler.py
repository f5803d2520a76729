"""Sampling by the kernel's CPU clock, which needs neither root nor hardware counters."""

import ctypes
import errno
import mmap
import os
import struct
import time
from collections import defaultdict
from typing import NamedTuple

from carmtui.analyzers.native import system
from carmtui.analyzers.native.profile import Mapping, Profile, Sample

_PERIOD_NS = 997_000  # not a divisor of the periods that programs and the scheduler have
_RING_BYTES = max(64 << 10, mmap.PAGESIZE)  # all of a user's ranks share a limit on locked memory
# We share the machine with the program, so from many busy CPUs we take only every n-th sample.
_SAMPLES_A_POLL = 400
_IN_FLIGHT_NS = 5_000_000  # newer records may have predecessors that another CPU has yet to write

# From linux/perf_event.h.
_SOFTWARE, _CPU_CLOCK = 1, 0
_IP_THREAD_TIME = 0b111
_FLAG_BITS = {
    "disabled": 0,
    "inherit": 1,
    "exclude_kernel": 5,
    "exclude_hv": 6,
    "mmap": 8,
    "enable_on_exec": 12,
    "task": 13,
    "sample_id_all": 18,
    "use_clockid": 25,
}
_CLOSE_ON_EXEC = 8
_MMAP, _LOST, _EXIT, _FORK, _SAMPLE = 1, 2, 4, 7, 9
_HEAD, _TAIL = 128, 129  # words of the ring's first page
_SAMPLE_BYTES = 32


class _Record(NamedTuple):
    time_ns: int
    kind: int
    ring: int
    stride: int  # how many samples this one stands for
    body: bytes


class ClockSampler:
    """Covers the processes that we start afterwards, with their threads and children."""

    interval_s = 0.05

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._rings = _open_rings()
        self._pending: list[_Record] = []
        self._mappings: dict[int, dict[int, Mapping]] = defaultdict(dict)  # by process and start
        self._threads: dict[int, set[int]] = defaultdict(set)
        self.is_complete = True

    def poll(self) -> None:
        self._take_until(time.monotonic_ns() - _IN_FLIGHT_NS)

    def finish(self) -> None:
        self._take_until(time.monotonic_ns())

    def _take_until(self, limit_ns: int) -> None:
        chunks = [_drain(ring) for ring in self._rings]
        stride = 1 + sum(map(len, chunks)) // (_SAMPLE_BYTES * _SAMPLES_A_POLL)
        for ring, chunk in enumerate(chunks):
            self._pending += _records(chunk, ring, stride)
        ready = sorted(record for record in self._pending if record.time_ns <= limit_ns)
        self._pending = [record for record in self._pending if record.time_ns > limit_ns]

        # Each CPU gives one sample a period, so a period's samples were taken side by side.
        together: list[tuple[_Record, Sample]] = []
        for record in ready:
            if together and (
                record.kind == _EXIT
                or record.time_ns - together[0][0].time_ns > 0.95 * _PERIOD_NS * record.stride
            ):
                self._add(together)
                together = []
            if record.kind != _SAMPLE:
                self._follow(record)
            elif sample := self._locate(record):
                together.append((record, sample))
        self._add(together)

    def _add(self, together: list[tuple[_Record, Sample]]) -> None:
        working = len({record.ring for record, sample in together if not sample.mapping.is_runtime})
        for record, sample in together:
            self._profile.add(sample, _PERIOD_NS * record.stride / 1e9, working)

    def _locate(self, record: _Record) -> Sample | None:
        address, process, thread = struct.unpack_from("QII", record.body)
        for mapping in reversed(self._mappings[process].values()):
            if mapping.start <= address < mapping.end:
                return Sample(thread, address, mapping)
        return None

    def _follow(self, record: _Record) -> None:
        if record.kind == _MMAP:
            process, _, start, length, offset = struct.unpack_from("IIQQQ", record.body)
            path = os.fsdecode(record.body[32:].partition(b"\0")[0])
            self._mappings[process].pop(start, None)  # the newest must come last
            self._mappings[process][start] = Mapping.of(start, start + length, offset, path)
        elif record.kind == _FORK:
            process, parent, thread, parent_thread = struct.unpack_from("IIII", record.body)
            self._mappings[process].update(self._mappings[parent])
            self._threads[parent].add(parent_thread)
            self._threads[process].add(thread)
            self._profile.lane_of(parent_thread)
            self._profile.lane_of(thread)
        elif record.kind == _EXIT:
            process, _, thread = struct.unpack_from("III", record.body)
            self._profile.end_thread(thread)
            self._threads[process].discard(thread)
            if not self._threads[process]:
                del self._threads[process]
                self._mappings.pop(process, None)
        elif record.kind == _LOST:
            self.is_complete = False


def _open_rings() -> list[mmap.mmap]:
    """An event that children inherit can have a ring only if it is bound to one CPU."""
    flags = sum(1 << bit for bit in _FLAG_BITS.values())
    attributes = struct.pack(
        "IIQQQQQ44xi", _SOFTWARE, 96, _CPU_CLOCK, _PERIOD_NS, _IP_THREAD_TIME, 0, flags,
        time.CLOCK_MONOTONIC,
    )  # fmt: skip
    rings = []
    for cpu in range(os.sysconf("SC_NPROCESSORS_CONF")):
        try:
            buffer = ctypes.create_string_buffer(attributes)
            event = system.call("perf_event_open", buffer, 0, cpu, -1, _CLOSE_ON_EXEC)
        except OSError as error:
            if error.errno == errno.ENODEV:  # offline
                continue
            raise
        try:
            rings.append(mmap.mmap(event, mmap.PAGESIZE + _RING_BYTES))
        finally:
            os.close(event)
    return rings


def _drain(ring: mmap.mmap) -> bytes:
    words = memoryview(ring).cast("Q")
    head, tail = words[_HEAD], words[_TAIL]
    start = mmap.PAGESIZE + tail % _RING_BYTES
    chunk = ring[start : start + head - tail]
    chunk += ring[mmap.PAGESIZE : mmap.PAGESIZE + head - tail - len(chunk)]
    words[_TAIL] = head
    return chunk


def _records(chunk: bytes, ring: int, stride: int) -> list[_Record]:
    records = []
    position, skipped = 0, time.monotonic_ns() % stride
    while position < len(chunk):
        kind, size = struct.unpack_from("I2xH", chunk, position)
        position += size
        if kind == _SAMPLE and (skipped := (skipped + 1) % stride):
            continue
        (time_ns,) = struct.unpack_from("Q", chunk, position - 8)  # every record ends with it
        records.append(_Record(time_ns, kind, ring, stride, chunk[position - size + 8 : position]))
    return records
