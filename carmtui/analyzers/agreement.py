"""Signs that the two runs did different work, so that the counts do not go with the times.

The usual cause is a program that repeats until a time is up: counted, it gets less far.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from carmtui.analyzers import sampled
from carmtui.analyzers.costs.instruction import Flow
from carmtui.analyzers.execution import Execution
from carmtui.analyzers.listing import Listing
from carmtui.model.display import percent
from carmtui.model.point import Point

_TOLERATED_STRAY_SAMPLES = 0.2
_TOLERATED_SHORTFALL = 0.05  # of a region's entries, or of the program's FLOPs
_REMEDY = "Give the program a fixed amount of work, not a time to fill."


def reconciled(
    points: Sequence[Point], execution: Execution, counting_s: float, simulating_s: float
) -> tuple[list[Point], list[str]]:
    """The points, without the times that belong to other work, and why. The program's is first."""
    program, notes = points[0], list(_stray_notes(execution))
    untimed = _regions_cut_short(points, execution)
    if untimed:
        region = max(untimed, key=lambda point: point.flops or 0)
        if (region.flops or 0) > _TOLERATED_SHORTFALL * (program.flops or 0):
            untimed = list(points)
        notes.append(
            f"The two runs differed: region '{region.name}' was entered {region.entries:,} times "
            f"when timed, but less often when counted, so no rate is given. {_REMEDY}"
        )
    elif _ended_too_soon(execution, counting_s, simulating_s):
        untimed = list(points)
        notes.append(
            "The two runs differed: the simulated one ended too soon to have done the same work, "
            f"so no rate is given. {_REMEDY}"
        )
    chosen = set(map(id, untimed))
    return [replace(p, time_s=None, gflops=None) if id(p) in chosen else p for p in points], notes


def _stray_notes(execution: Execution) -> Iterator[str]:
    strays = sampled.sample_count(execution.spots.get(None, []))
    share = strays / max(1, sum(map(sampled.sample_count, execution.spots.values())))
    if strays >= sampled.FEWEST_SAMPLES and share > _TOLERATED_STRAY_SAMPLES:
        yield (
            f"The two runs differed: {percent(share)} of the timed run was spent in code that the "
            "counting run never reached, so the program's GFLOP/s is not to be trusted. "
            "If it keeps a cache or a checkpoint, analyse a script that removes that first."
        )


def _regions_cut_short(points: Sequence[Point], execution: Execution) -> list[Point]:
    """Each entry returns from a marker with the region open. Nested regions only add returns."""
    regions = [p for p in points if p.scope == "region" and p.entries and p.time_s]
    if not regions:
        return []
    returns = _marker_returns(execution.listing)

    def is_cut_short(region: Point) -> bool:
        inside = [tally for tally in execution.tallies if region.name in tally.regions]
        most_entries = sum(execution.accounts.load_by_thread(inside, returns))
        return 0 < most_entries < (1 - _TOLERATED_SHORTFALL) * (region.entries or 0)

    return list(filter(is_cut_short, regions))


def _marker_returns(listing: Listing) -> NDArray[np.bool_]:
    rows = np.flatnonzero(listing.is_marker)
    returns = np.zeros_like(listing.is_marker)
    for function in np.unique(listing.function[rows]).tolist():
        own = rows[listing.function[rows] == function]
        addresses = (at for at, step in listing.steps(own).items() if step.flow is Flow.RETURN)
        returns[listing.rows_among(own, addresses)] = True
    return returns


def _ended_too_soon(execution: Execution, counting_s: float, simulating_s: float) -> bool:
    """The same work takes as long as it did when timed, and the simulator's time on top."""
    working_s = sampled.wall_time_s(execution.computing_spots())
    if not working_s or not execution.timing:
        return False
    added_s = simulating_s / min(execution.timing.cpus, len({t.thread for t in execution.tallies}))
    # With little to simulate, a neighbour during the timed run would explain it as well.
    return added_s > working_s / 3 and counting_s < 0.75 * (working_s + added_s)
