"""How much memory each thread walks, so that it stays in the level that its roof is named for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from carmtui.bench.goals import Goal
from carmtui.bench.options import BenchOptions
from carmtui.errors import InputError, MeasurementError
from carmtui.kernels.outline import generate
from carmtui.machine.memory import free_memory
from carmtui.machine.placement import CacheShare, Placement
from carmtui.model.display import plural, size

_SMALLEST_SET_BYTES = 4 << 10
# Caches that do not evict the oldest line keep part of any set, so it must be far larger.
_DRAM_BYTES = 512 << 20
_DRAM_OVER_CACHES = 4
# Multiples of the smallest honest set. Prefetchers favour different sizes on different cores.
_MULTIPLES = (1, 6)


class NoWorkingSet(Exception):
    """No set would be in that level. The argument says why."""


def size_ladder(top_bytes: int) -> list[int]:
    """Two sizes to an octave, which include those of most caches: 4, 6, 8, 12 KiB and so on."""
    sizes = (
        _SMALLEST_SET_BYTES * factor << octave >> 1 for octave in range(40) for factor in (2, 3)
    )
    return [size_bytes for size_bytes in sizes if size_bytes < top_bytes] + [top_bytes]


@dataclass(frozen=True)
class Sizer:
    """Working sets for the threads of one placement, in bytes a thread."""

    options: BenchOptions
    placement: Placement
    # As the sizes were given, before the curve corrected them. No set exceeds what was given.
    stated: Sequence[CacheShare] = ()

    def attach(self, goals: Sequence[Goal]) -> tuple[list[Goal], list[str]]:
        """The goals that can be reached, with their working sets, and notes on the others."""
        sized: list[Goal] = []
        notes = []
        for goal in goals:
            try:
                sized += self._sized(goal)
            except NoWorkingSet as reason:
                threads = plural(len(self.placement.cpus), "thread")
                notes.append(f"There is no {goal.level} roof for {threads}: {reason}.")
        notes += filter(None, map(self._doubt, sized))
        return sized, list(dict.fromkeys(notes))

    def sets_of(self, level: str) -> tuple[int, ...]:
        if level == "DRAM":
            return (self._dram_set(),)
        room, smallest = self._room(level), self._twice_the_level_below(level)
        if chosen := self._chosen_set(level):
            return (chosen,)
        stated = next((s.thread_bytes for s in self.stated if s.level == level), None)
        if stated and stated >= smallest:
            room = min(room, stated)
        if level == "L1":
            return (room // 2,)
        # An L3 that is hardly larger than L2 holds only what L2 has evicted.
        if smallest > room + (smallest // 2 if level == "L3" else 0):
            raise NoWorkingSet(
                f"each has {size(room)} of it, too little to outgrow the level below"
                + (" (--l3-kbytes sets a size)" if level == "L3" else "")
            )
        largest = max(smallest, room // 2)
        return tuple(sorted({min(smallest * multiple, largest) for multiple in _MULTIPLES}))

    def _sized(self, goal: Goal) -> list[Goal]:
        if goal.role == "curve":
            entries = [
                _on(replace(goal, level=self._level_holding(size_bytes)), (size_bytes,))
                for size_bytes in size_ladder(self._dram_set())
            ]
            return [entry for entry in entries if entry.specs]
        sized = _on(goal, self.sets_of(goal.level)) if goal.level else goal
        if not sized.specs:
            raise InputError(
                f"One step of a {goal.mix} kernel outgrows the {goal.level} working set.",
                "Choose ratios of smaller numbers.",
            )
        return [sized]

    def _share(self, level: str) -> CacheShare | None:
        return next((share for share in self.placement.shares if share.level == level), None)

    def _room(self, level: str) -> int:
        share = self._share(level)
        if share is None or share.thread_bytes is None:
            raise NoWorkingSet(f"no {level} size is known (--{level.lower()}-size gives one)")
        return share.thread_bytes

    def _twice_the_level_below(self, level: str) -> int:
        if level == "L1":
            return 0
        below = f"L{int(level[1]) - 1}"
        self._room(below)
        share = self._share(below)
        assert share and share.largest_thread_bytes
        return 2 * share.largest_thread_bytes

    def _chosen_set(self, level: str) -> int | None:
        """What the CARM Tool's options make of it. A set that is in another level is refused."""
        share = next((s for s in self.stated if s.level == level and s.thread_bytes), None)
        share = share or self._share(level)
        assert share and share.thread_bytes
        room = self._room(level)
        cache_bytes = min(room, share.thread_bytes) * share.threads_per_instance
        options = self.options
        if level == "L1" and options.threads_per_l1:
            flag, chosen = "--threads-per-l1", cache_bytes // (2 * options.threads_per_l1)
        elif level == "L2" and options.threads_per_l2:
            flag, chosen = "--threads-per-l2", cache_bytes // max(2, options.threads_per_l2)
        elif level == "L3" and options.l3_kbytes:
            flag, chosen = "--l3-kbytes", (options.l3_kbytes << 10) // len(self.placement.cpus)
        else:
            return None
        below = self._twice_the_level_below(level) // 2
        lowest, highest = below or _SMALLEST_SET_BYTES // 4, room + (below if level == "L3" else 0)
        if not lowest < chosen <= highest:
            raise InputError(
                f"{flag} gives each thread {size(chosen)}, which would not measure {level}.",
                f"It must come to more than {size(lowest)} and at most {size(highest)}.",
            )
        return chosen

    def _cached_bytes(self) -> int:
        """The most that any one thread can keep in the caches."""
        return sum(share.largest_thread_bytes or 0 for share in self.placement.shares)

    def _dram_set(self) -> int:
        threads, cached = len(self.placement.cpus), self._cached_bytes()
        enough = _whole_mib(_DRAM_OVER_CACHES * cached)
        if self.options.dram_kbytes is None:
            return max(_whole_mib(_DRAM_BYTES // threads), enough)
        chosen = (self.options.dram_kbytes << 10) // threads
        if self.options.dram_auto:
            return max(chosen, enough or _DRAM_BYTES // threads)
        if chosen < _SMALLEST_SET_BYTES or (chosen <= cached and self._must_outgrow_caches):
            raise InputError(
                f"A DRAM working set of {size(chosen * threads)} fits in the caches.",
                f"Give at least {enough * threads >> 10} (it is in KiB), or add --dram-auto.",
            )
        return chosen

    @property
    def _must_outgrow_caches(self) -> bool:
        return self.options.test != "MEM" and not self.options.emulator

    def _doubt(self, goal: Goal) -> str | None:
        """About a chosen set that is only partly in its level."""
        if goal.level is None or not self._must_outgrow_caches:
            return None
        if goal.level == "DRAM":
            enough, remedy = _DRAM_OVER_CACHES * self._cached_bytes(), " --dram-auto enlarges it."
        else:
            enough, remedy = self._twice_the_level_below(goal.level), ""
        if min(goal.working_sets) >= enough:
            return None
        return (
            f"The chosen {goal.level} working set is under {size(enough)} a thread, so a nearer "
            f"cache holds part of it and the roof is too high.{remedy}"
        )

    def _level_holding(self, size_bytes: int) -> str | None:
        for share in self.placement.shares:
            if share.thread_bytes is None:
                return None
            if size_bytes <= share.thread_bytes:
                return share.level
        return "DRAM" if self.placement.shares else None


def _on(goal: Goal, sets: tuple[int, ...]) -> Goal:
    """Without the kernels whose loop cannot walk a set that small."""
    specs = tuple(spec for spec in goal.specs if sum(generate(spec).stream_bytes) <= min(sets))
    return replace(goal, specs=specs, working_sets=sets)


def _whole_mib(size_bytes: int) -> int:
    return math.ceil(size_bytes / (1 << 20)) << 20


def check_memory(goals: Sequence[Goal], threads: int, options: BenchOptions) -> None:
    """Refuse before anything is allocated: the kernel would kill the benchmark, or swap."""
    needed = threads * max((max(goal.working_sets, default=0) for goal in goals), default=0)
    free = free_memory()
    if free and needed > free.size_bytes:
        error = InputError if options.dram_kbytes else MeasurementError
        raise error(
            f"The working set of {size(needed)} is beyond {free.limited_by}: "
            f"{size(free.size_bytes)} is available.",
            "Choose a smaller one with --dram-kbytes, or ask for more memory.",
        )
