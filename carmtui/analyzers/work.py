"""From executions to FLOPs and bytes, for any part of the program."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from carmtui.analyzers.blocks import Tally
from carmtui.analyzers.costs.instruction import FlopKind, Work
from carmtui.analyzers.listing import Column, Listing, Rows
from carmtui.model.point import FlopGroup


class Counts(NamedTuple):
    """For each row of the listing: how often it ran, and with how many lanes or repetitions."""

    executions: Column
    elements: Column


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
        self._assumed_elements = listing.of_costs([cost.elements for cost in listing.costs])

    def counts(self, tallies: Iterable[Tally]) -> Counts:
        by_block = np.zeros(self._block_count, np.int64)
        corrections = np.zeros_like(self._assumed_elements)
        for tally in tallies:
            np.add.at(by_block, tally.block_ids, tally.executions)
            if tally.elements:
                own = np.zeros(self._block_count, np.int64)
                np.add.at(own, tally.block_ids, tally.executions)
                blocks, offsets = np.array(list(tally.elements), np.int64).T
                rows = self._listing.rows_at(blocks, offsets)
                assumed = own[blocks] * self._assumed_elements[rows]
                corrections[rows] += np.fromiter(tally.elements.values(), np.int64) - assumed
        executions = by_block[self._listing.block]
        return Counts(executions, executions * self._assumed_elements + corrections)

    def flops_by_row(self, counts: Counts) -> Column:
        costs = self._listing.costs
        fixed = self._listing.of_costs([cost.fixed.flops for cost in costs])
        each = self._listing.of_costs([(cost.per_element or Work()).flops for cost in costs])
        return counts.executions * fixed + counts.elements * each

    def sums(self, counts: Counts, rows: Rows) -> Sums:
        costs = self._listing.costs
        executions, elements = np.zeros((2, len(costs)), np.int64)
        np.add.at(executions, self._listing.cost[rows], counts.executions[rows])
        np.add.at(elements, self._listing.cost[rows], counts.elements[rows])
        loads = stores = 0
        flops: Counter[FlopKind] = Counter()
        arithmetic: Counter[FlopKind] = Counter()
        unclassified: Counter[str] = Counter()
        for index in np.flatnonzero(executions).tolist():
            cost, times, lanes = costs[index], int(executions[index]), int(elements[index])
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

    def load_by_thread(self, tallies: Sequence[Tally], rows: Rows) -> list[float]:
        """How many of these instructions each thread ran."""
        weights = np.bincount(self._listing.block[rows], minlength=self._block_count).astype(float)
        loads: dict[int, float] = {}
        for tally in tallies:
            load = float((weights[tally.block_ids] * tally.executions).sum())
            loads[tally.thread] = loads.get(tally.thread, 0) + load
        return list(loads.values())
