"""From executions to FLOPs and bytes, for any part of the program."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from carmtui.analyzers.blocks import Tally
from carmtui.analyzers.costs.instruction import FlopKind, Work
from carmtui.analyzers.listing import Column, Listing
from carmtui.model.point import FlopGroup


class Counts(NamedTuple):
    executions: Column  # for each row of the listing
    # By row: how many more lanes or repetitions there were than its cost assumes. Masks make fewer.
    extra_elements: Counter[int]


class Sums(NamedTuple):
    instructions: int
    load_bytes: int
    store_bytes: int
    flop_groups: tuple[FlopGroup, ...]  # the largest first
    unclassified: Counter[str]

    @property
    def flops(self) -> int:
        return sum(group.flops for group in self.flop_groups)

    @property
    def bytes(self) -> int:
        return self.load_bytes + self.store_bytes


class Accounts:
    """Sums are in whole numbers throughout: a float would lose counts beyond 2^53."""

    def __init__(self, listing: Listing, block_count: int) -> None:
        self._listing = listing
        self._block_count = block_count

    def counts(self, tallies: Iterable[Tally]) -> Counts:
        listing = self._listing
        by_block = np.zeros(self._block_count, np.int64)
        extra: Counter[int] = Counter()
        for tally in tallies:
            np.add.at(by_block, tally.block_ids, tally.executions)
            if not tally.elements:
                continue
            own = np.zeros(self._block_count, np.int64)
            np.add.at(own, tally.block_ids, tally.executions)
            blocks, offsets = np.array(list(tally.elements), np.int64).T
            rows = listing.rows_at(blocks, offsets).tolist()
            for row, times, elements in zip(
                rows, own[blocks].tolist(), tally.elements.values(), strict=True
            ):
                extra[row] += int(elements) - times * listing.costs[listing.cost[row]].elements
        return Counts(by_block[listing.block], extra)

    def flops_by_row(self, counts: Counts) -> Column:
        costs, ids = self._listing.costs, self._listing.cost
        each = [(cost.per_element or Work()).flops for cost in costs]
        whole = [c.fixed.flops + c.elements * n for c, n in zip(costs, each, strict=True)]
        flops: Column = counts.executions * np.array(whole, np.int32)[ids]
        for row, extra in counts.extra_elements.items():
            flops[row] += extra * each[ids[row]]
        return flops

    def sums(self, counts: Counts, is_chosen: NDArray[np.bool_]) -> Sums:
        costs, ids = self._listing.costs, self._listing.cost
        executions, extras = np.zeros((2, len(costs)), np.int64)
        np.add.at(executions, ids[is_chosen], counts.executions[is_chosen])
        for row, extra in counts.extra_elements.items():
            if is_chosen[row]:
                extras[ids[row]] += extra
        loads = stores = 0
        flops: Counter[FlopKind] = Counter()
        arithmetic: Counter[FlopKind] = Counter()
        unclassified: Counter[str] = Counter()
        for index in np.flatnonzero(executions | extras).tolist():
            cost, times = costs[index], int(executions[index])
            lanes = times * cost.elements + int(extras[index])
            fixed, each = cost.fixed, cost.per_element or Work()
            loads += times * fixed.load_bytes + lanes * each.load_bytes
            stores += times * fixed.store_bytes + lanes * each.store_bytes
            if cost.kind:
                flops[cost.kind] += times * fixed.flops + lanes * each.flops
                arithmetic[cost.kind] += times
            if cost.unclassified:
                unclassified[cost.unclassified] += times
        groups = tuple(
            FlopGroup(**kind._asdict(), flops=total, instructions=arithmetic[kind])
            for kind, total in flops.most_common()
            if total
        )
        return Sums(int(executions.sum()), loads, stores, groups, unclassified)

    def load_by_thread(self, tallies: Sequence[Tally], is_chosen: NDArray[np.bool_]) -> list[float]:
        """How many of these instructions each thread ran."""
        blocks = self._listing.block[is_chosen]
        weights = np.bincount(blocks, minlength=self._block_count).astype(float)
        loads: dict[int, float] = {}
        for tally in tallies:
            load = float((weights[tally.block_ids] * tally.executions).sum())
            loads[tally.thread] = loads.get(tally.thread, 0) + load
        return list(loads.values())
