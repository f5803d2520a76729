"""The two runs of a program laid side by side, ready to be cut into points."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from carmtui.analyzers import sampled
from carmtui.analyzers.blocks import BlockCounts, Tally
from carmtui.analyzers.listing import Listing, Rows
from carmtui.analyzers.native.records import Timing
from carmtui.analyzers.sampled import Spot
from carmtui.analyzers.spinning import find_spinning
from carmtui.analyzers.work import Accounts
from carmtui.model.point import Point


class Part(NamedTuple):
    """A point, and what it is made of: these instructions, as they ran in these tallies."""

    point: Point
    rows: Rows
    tallies: Sequence[Tally]


class Execution:
    def __init__(self, counted: BlockCounts, timing: Timing | None) -> None:
        self.timing = timing
        self.tallies = counted.tallies
        self.listing = Listing(counted.arch, counted.blocks)
        self.accounts = Accounts(self.listing, len(counted.blocks))
        self.counts = self.accounts.counts(self.tallies)
        self.flops = self.accounts.flops_by_row(self.counts)
        self.computes = self.flops > 0
        self.is_spinning = find_spinning(self.listing, self.counts.executions)
        self.is_work = ~self.is_spinning & ~self.listing.is_marker
        self._work_rows = np.flatnonzero(self.is_work).astype(np.int32)
        self.spots = sampled.spots_by_function(timing, self.listing) if timing else {}

    def part(
        self,
        named: Point,
        spots: Collection[Spot],
        rows: Rows | None = None,
        tallies: Sequence[Tally] | None = None,
    ) -> Part:
        """Fill in a point's counts, from all rows and tallies or from some.

        `spots` show how many of its threads ran at once.
        """
        counts = self.counts if tallies is None else self.accounts.counts(tallies)
        tallies = self.tallies if tallies is None else tallies
        is_chosen = self._mask(rows)
        is_working = is_chosen & self.is_work
        sums = self.accounts.sums(counts, is_working)
        is_telling = is_working & self.computes if sums.flops else is_working
        loads = self.accounts.load_by_thread(tallies, is_telling)
        limits = (sampled.simultaneous_threads(spots), self.timing and self.timing.cpus)
        point = replace(
            named,
            flops=sums.flops,
            bytes=sums.bytes,
            load_bytes=sums.load_bytes,
            store_bytes=sums.store_bytes,
            instructions=sums.instructions,
            spin_bytes=self.accounts.sums(counts, is_chosen & self.is_spinning).bytes,
            flop_groups=sums.flop_groups,
            isa=_commonest((group.isa, group.flops) for group in sums.flop_groups),
            precision=_commonest((group.precision, group.flops) for group in sums.flop_groups),
            threads=min([sampled.workers(loads), *filter(None, limits)]),
        )
        return Part(point, self._work_rows if rows is None else rows[self.is_work[rows]], tallies)

    def computing_spots(self) -> list[Spot]:
        """The samples in functions that do arithmetic."""
        functions = np.unique(self.listing.function[self.computes]).tolist()
        return [spot for function in functions for spot in self.spots.get(function, [])]

    def sampled_time_s(self, rows: Rows, spots: Collection[Spot]) -> float | None:
        """A thread's last moments go unsampled, so code run by many brief threads has no time."""
        if self.timing is None:
            return None
        loads = self.accounts.load_by_thread(self.tallies, self._mask(rows))
        threads = np.count_nonzero(loads)
        is_brief = threads > 2 * self.timing.cpus
        missed_s = self.timing.unsampled_s * threads / len(loads) if is_brief else 0
        time_s = sampled.wall_time_s(spots, missed_s)
        return time_s and min(time_s, self.timing.time_s)

    def _mask(self, rows: Rows | None) -> NDArray[np.bool_]:
        is_chosen = np.full(len(self.flops), rows is None)
        if rows is not None:
            is_chosen[rows] = True
        return is_chosen


def _commonest(weighted: Iterable[tuple[str | None, int]]) -> str | None:
    totals: Counter[str | None] = Counter()
    for value, weight in weighted:
        totals[value] += weight
    return totals.most_common(1)[0][0] if totals else None
