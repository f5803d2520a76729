"""Samples, summed up as they arrive, so that a long run needs no more memory than a short one."""

import heapq
from typing import NamedTuple

from carmtui.analyzers.native.records import Hits, Site

_OPENMP_RUNTIMES = ("libgomp", "libomp", "libiomp", "libnvomp")


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    module: str | None
    is_runtime: bool  # a thread in here is most likely waiting for the others

    @classmethod
    def of(cls, start: int, end: int, offset: int, path: str) -> "Mapping":
        is_file = path.startswith("/") and not path.startswith(("//", "/memfd:", "/dev/zero"))
        module = path if is_file or path == "[vdso]" else None
        return cls(start, end, offset, module, path.rpartition("/")[2].startswith(_OPENMP_RUNTIMES))


class Sample(NamedTuple):
    thread: int
    address: int
    mapping: Mapping


class Profile:
    def __init__(self) -> None:
        self._sums: dict[tuple[str | None, int, int], list[float]] = {}
        self._lanes: dict[int, int] = {}
        self._free_lanes: list[int] = []

    def lane_of(self, thread: int) -> int:
        if thread not in self._lanes:
            free = self._free_lanes
            self._lanes[thread] = heapq.heappop(free) if free else len(self._lanes)
        return self._lanes[thread]

    def end_thread(self, thread: int) -> None:
        if thread in self._lanes:
            heapq.heappush(self._free_lanes, self._lanes.pop(thread))

    def add(self, sample: Sample, seconds: float, working_threads: int) -> None:
        thread, address, mapping = sample
        offset = address - mapping.start + mapping.offset if mapping.module else 0
        sums = self._sums.setdefault((mapping.module, offset, self.lane_of(thread)), [0, 0, 0])
        sums[0] += 1
        sums[1] += seconds
        sums[2] += seconds / max(working_threads, 1)

    def hits(self) -> dict[Site, Hits]:
        return {
            Site(*site): Hits(int(samples), thread_s, shared_s)
            for site, (samples, thread_s, shared_s) in self._sums.items()
        }
