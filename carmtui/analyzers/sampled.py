"""What the samples of the uninstrumented run say about a part of the program."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from typing import NamedTuple

import numpy as np

from carmtui.analyzers.listing import Function, Listing
from carmtui.analyzers.native.records import Hits, Timing

FEWEST_SAMPLES = 20  # for a time: below this it would be a guess
_TOLERATED_MISS = 0.15
_WORKER_SHARE = 0.1  # of the mean


class Spot(NamedTuple):
    address: int
    lane: int
    hits: Hits


def spots_by_function(timing: Timing, listing: Listing) -> dict[int | None, list[Spot]]:
    """Under None are the samples in functions that the counting run never entered."""
    numbers = {function: number for number, function in enumerate(listing.functions)}
    by_module = defaultdict(list)
    for site in timing.profile:
        by_module[site.module].append(site)
    spots: dict[int | None, list[Spot]] = defaultdict(list)
    for path, sites in by_module.items():
        module = listing.modules.get(path)
        if module is None:
            spots[None] += [Spot(0, site.lane, timing.profile[site]) for site in sites]
            continue
        addresses = module.addresses(np.array([site.offset for site in sites], np.int64))
        starts = module.function_starts(addresses).tolist()
        for site, address, start in zip(sites, addresses.tolist(), starts, strict=True):
            spot = Spot(address, site.lane, timing.profile[site])
            spots[numbers.get(Function(module, start))].append(spot)
    return dict(spots)


def within(spots: Iterable[Spot], addresses: Container[int]) -> list[Spot]:
    return [spot for spot in spots if spot.address in addresses]


def sample_count(spots: Iterable[Spot]) -> int:
    return sum(spot.hits.samples for spot in spots)


def wall_time_s(spots: Collection[Spot], missed_s: float = 0) -> float | None:
    """The larger of two lower bounds; None if the samples are few or have missed too much.

    The busiest thread's time is right when the same threads always run this code. The time that
    is left after sharing each instant among the working threads is right when they take turns.
    """
    lanes = _by_lane(spots)
    if sample_count(spots) < FEWEST_SAMPLES or missed_s > _TOLERATED_MISS * sum(lanes):
        return None
    return max(*lanes, sum(spot.hits.shared_s for spot in spots))


def simultaneous_threads(spots: Collection[Spot]) -> int | None:
    """Threads that follow one another count as one. None if the samples are too few to tell."""
    return workers(_by_lane(spots)) if sample_count(spots) >= FEWEST_SAMPLES else None


def workers(loads: Collection[float]) -> int:
    """How many threads really worked. One that did next to nothing, such as a monitor, did not."""
    busy = [load for load in loads if load]
    least = _WORKER_SHARE * sum(busy) / len(busy) if busy else 0
    return max(1, sum(load >= least for load in busy))


def _by_lane(spots: Iterable[Spot]) -> list[float]:
    seconds: dict[int, float] = defaultdict(float)
    for spot in spots:
        seconds[spot.lane] += spot.hits.thread_s
    return list(seconds.values())
