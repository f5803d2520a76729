"""The table in which the markers time regions. carm_roi_timing.h writes it, with this layout."""

import os
import struct
from collections import defaultdict
from typing import NamedTuple

from carmtui.analyzers.native import system
from carmtui.analyzers.native.records import RegionTime

_DESCRIPTOR = 197
_NAME = b"carm_roi_1"
_TIMERS = 1 << 15
_TIMER_BYTES = 16 << 10
_OWNERS_AT = 4096
_TIMERS_AT = _OWNERS_AT + 8 * _TIMERS
_TIMER_HEAD = struct.Struct("10Q256s")
_INTERVAL = struct.Struct("2Q")
_CLOSE_ON_EXEC = 1


class Timer(NamedTuple):
    """One thread's time in one region, in ticks."""

    name: str
    depth: int
    entries: int
    total: int
    grain: int
    intervals: bytes  # those that hold a multiple of 2^grain
    instants: tuple[tuple[int, int], ...]  # ticks and nanoseconds, read together


class Marked(NamedTuple):
    regions: dict[str, RegionTime]
    marked_s: float | None
    notes: tuple[str, ...] = ()


def offer_table(inherited: tuple[int, ...]) -> bool:
    """Put an empty table where the markers look for it. It takes memory only where it is used."""
    if _DESCRIPTOR in inherited:
        return False
    try:
        table = system.call("memfd_create", _NAME, _CLOSE_ON_EXEC)
        os.ftruncate(table, _TIMERS_AT + _TIMERS * _TIMER_BYTES)
        os.dup2(table, _DESCRIPTOR, inheritable=False)
    except OSError:
        return False
    return True


def read_table() -> Marked:
    owners = memoryview(os.pread(_DESCRIPTOR, 8 * _TIMERS, _OWNERS_AT)).cast("Q")
    if any(os.pread(_DESCRIPTOR, 8, 0)):
        note = (
            "No region has a time: there are too many pairs of thread and region name "
            f"(the limit is about {_TIMERS * 3 // 4:,}). Use fewer different names."
        )
        return Marked({}, None, (note,))
    return _summary([_read_timer(index) for index, owner in enumerate(owners) if owner])


def _summary(timers: list[Timer]) -> Marked:
    tick_s = _tick_seconds(timers)
    by_name = defaultdict(list)
    for timer in timers:
        by_name[timer.name].append(timer)

    def seconds(some: list[Timer]) -> float | None:
        is_whole = tick_s and not any(timer.depth for timer in some)
        return wall_ticks(some) * tick_s or None if is_whole else None

    regions = {
        name: RegionTime(
            time_s=seconds(own),
            entries=sum(timer.entries for timer in own),
            is_unclosed=any(timer.depth for timer in own),
        )
        for name, own in by_name.items()
    }
    return Marked(regions, seconds(timers))


def wall_ticks(timers: list[Timer]) -> float:
    """The time during which at least one of these timers ran.

    Their totals are exact. How much they overlap is measured at the instants that all of them
    logged: every tick, until one has been entered a thousand times.
    """
    if len(timers) == 1:
        return timers[0].total
    grain = max(timer.grain for timer in timers)
    spans = sorted(
        (start >> grain, stop >> grain)
        for timer in timers
        for start, stop in _INTERVAL.iter_unpack(timer.intervals)
        if (start ^ stop) >> grain
    )
    summed = covered = reached = 0
    for start, stop in spans:
        summed += stop - start
        covered += max(0, stop - max(start, reached))
        reached = max(reached, stop)
    totals = [timer.total for timer in timers]
    return max(*totals, sum(totals) * covered / summed if summed else 0)


def _read_timer(index: int) -> Timer:
    position = _TIMERS_AT + index * _TIMER_BYTES
    head = _TIMER_HEAD.unpack(os.pread(_DESCRIPTOR, _TIMER_HEAD.size, position))
    depth, entries, _, total, grain, logged = head[:6]
    return Timer(
        name=head[10].partition(b"\0")[0].decode(errors="backslashreplace"),
        depth=depth,
        entries=entries,
        total=total,
        grain=grain,
        intervals=os.pread(_DESCRIPTOR, logged * _INTERVAL.size, position + _TIMER_HEAD.size),
        instants=(head[6:8], head[8:10]),
    )


def _tick_seconds(timers: list[Timer]) -> float:
    """From the two readings of both clocks that lie furthest apart; 0 if there are no two."""
    instants = sorted(instant for timer in timers for instant in timer.instants if all(instant))
    if not instants or instants[0][0] == instants[-1][0]:
        return 0
    (first_tick, first_ns), (last_tick, last_ns) = instants[0], instants[-1]
    return (last_ns - first_ns) / (last_tick - first_tick) / 1e9
