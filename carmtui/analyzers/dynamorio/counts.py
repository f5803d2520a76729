"""From the journal's counters to blocks and tallies, as every instrumenting back end gives them."""

import bisect
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from carmtui.analyzers.blocks import Block, BlockCounts, Tally
from carmtui.analyzers.cachesim.simulation import Origin
from carmtui.analyzers.costs.riscv import with_vector_type
from carmtui.analyzers.dynamorio.journal import BlockRecord, Journal, TallyRecord
from carmtui.analyzers.regions import Context, History, Opening, attribute

Column = NDArray[np.int64]


class _Counters(NamedTuple):
    """Those of one tally that are not 0."""

    slots: Column
    values: Column

    def at(self, slots: Column) -> Column:
        places = np.searchsorted(self.slots, slots).clip(max=len(self.slots) - 1)
        return np.where(self.slots[places] == slots, self.values[places], 0)


class Reading:
    def __init__(self, journal: Journal, arch: str) -> None:
        self._arch = arch
        records = journal.records()
        self._blocks = sorted(records.blocks, key=lambda block: block.first_slot)
        self._first_slots = np.array([block.first_slot for block in self._blocks], np.int64)
        self._by_site = sorted((block.first_site, i) for i, block in enumerate(self._blocks))
        # A row for each instruction that has elements: its block, its offset and their slot.
        counted = [
            (number, *found)
            for number, block in enumerate(self._blocks)
            for found in _element_slots(block, arch)
        ]
        self._counted = np.array(counted, np.int64).reshape(-1, 3)
        self._tallies = records.tallies
        self._counters = {
            place: counters
            for place, tally in records.tallies.items()
            if (counters := _read_counters(journal, tally))
        }
        self._regions = self._attribute(records.first_tallies)

    def block_counts(self) -> BlockCounts:
        blocks = [
            Block(block.module, block.offset, code)
            for block, code in zip(self._blocks, self._codes(), strict=True)
        ]
        return BlockCounts(self._arch, blocks, list(map(self._tally, self._counters)))

    def locate(self, place: int, site: int) -> Origin | None:
        """The simulator's context is the place of a tally's record."""
        if place not in self._regions:
            return None
        first_site, number = self._by_site[bisect.bisect(self._by_site, (site + 1,)) - 1]
        block = self._blocks[number]
        offset, _ = block.instructions[site - first_site]
        thread = self._tallies[place].thread
        return Origin(thread, self._regions[place], number, offset, block.address + offset)

    def _executions(self, place: int) -> tuple[Column, Column]:
        slots, values = self._counters[place]
        numbers = np.searchsorted(self._first_slots, slots, "right") - 1
        is_first = self._first_slots[numbers] == slots
        return numbers[is_first], values[is_first]

    def _tally(self, place: int) -> Tally:
        numbers, executions = self._executions(place)
        ran = self._counted[np.isin(self._counted[:, 0], numbers)]
        sums = self._counters[place].at(ran[:, 2]).tolist()
        elements = dict(zip(map(tuple, ran[:, :2].tolist()), sums, strict=True))
        return Tally(
            self._tallies[place].thread, self._regions[place], numbers, executions, elements
        )

    def _attribute(self, first_tallies: dict[int, int]) -> dict[int, frozenset[str]]:
        contexts = {place: _context(self._tallies[place]) for place in self._counters}
        work: dict[int, Counter[Context]] = {thread: Counter() for thread in first_tallies}
        for place, context in contexts.items():
            work[self._tallies[place].thread][context] += int(self._executions(place)[1].sum())
        histories = {
            thread: History(
                frozenset(name for _, name, _ in self._tallies[place].openings), work[thread]
            )
            for thread, place in first_tallies.items()
        }
        regions = attribute(histories)
        return {
            place: regions[self._tallies[place].thread, context]
            for place, context in contexts.items()
        }

    def _codes(self) -> list[bytes]:
        """On RISC-V, the counter after an instruction's elements sums its vtypes."""
        codes = [block.code for block in self._blocks]
        if self._arch == "riscv64":
            numbers, firsts = np.unique(self._counted[:, 0], return_index=True)
            tallies = self._counters.values()
            types = sum(counters.at(self._counted[firsts, 2] + 1) for counters in tallies)
            executions = sum(counters.at(self._first_slots[numbers]) for counters in tallies)
            means = np.asarray(types) // np.maximum(executions, 1)
            for number, vtype in zip(numbers.tolist(), means.tolist(), strict=True):
                codes[number] = with_vector_type(codes[number], vtype)
        return codes


def _read_counters(journal: Journal, tally: TallyRecord) -> _Counters | None:
    slots, values = [], []
    for first_slot, data in journal.counter_runs(tally):
        run = np.frombuffer(data, np.int64)
        used = np.flatnonzero(run)
        slots.append(first_slot + used)
        values.append(run[used])
    return (
        _Counters(np.concatenate(slots), np.concatenate(values)) if sum(map(len, slots)) else None
    )


def _context(tally: TallyRecord) -> Context:
    offers = {(thread, Opening(name, parallel)) for thread, name, parallel in tally.openings}
    return Context(
        own=frozenset(opening for thread, opening in offers if thread == tally.thread),
        offered=frozenset(offer for offer in offers if offer[0] != tally.thread),
    )


def _element_slots(block: BlockRecord, arch: str) -> Iterator[tuple[int, int]]:
    """The offset of each instruction that has elements, and the slot that sums them."""
    slot = block.first_slot + 1
    for offset, counters in block.instructions:
        if counters:
            chosen = _x86_counter(block.code[offset:]) if arch == "x86_64" else 0
            if chosen is not None and chosen < counters:
                yield offset, slot + chosen
        slot += counters


def _x86_counter(code: bytes) -> int | None:
    """A mask has counters for its lowest 1, 2, 4 ... 64 lanes."""
    from iced_x86 import Decoder

    from carmtui.analyzers.costs.x86_elements import element_source

    source = element_source(Decoder(64, code).decode())
    return None if source is None else source.lanes.bit_length() - 1
