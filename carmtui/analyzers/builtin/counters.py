"""What each counter stands for, and the sums of the threads that have ended."""

from array import array
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from carmtui.analyzers.blocks import Block, Tally
from carmtui.analyzers.builtin.layout import MAX_COUNTERS
from carmtui.analyzers.builtin.pool import Piece, Pool
from carmtui.analyzers.regions import Context, History, attribute
from carmtui.errors import MeasurementError


class Counts(NamedTuple):
    """The counters that are not 0."""

    counters: NDArray[np.int64]
    values: NDArray[np.int64]


def total(parts: list[Counts]) -> Counts:
    counters, places = np.unique(np.concatenate([p.counters for p in parts]), return_inverse=True)
    values = np.zeros(len(counters), np.int64)
    np.add.at(values, places, np.concatenate([part.values for part in parts]))
    return Counts(counters[values > 0], values[values > 0])


@dataclass
class Bank:
    """One thread's counters for one context."""

    key: int  # how the runtime knows the context
    context: Context
    piece: Piece
    address: int
    corrections: Counter[int] = field(default_factory=Counter)  # for blocks left half-way

    def read(self, pool: Pool) -> Counts:
        parts = [Counts(*np.array(list(self.corrections.items()), np.int64).reshape(-1, 2).T)]
        for offset, data in pool.touched(self.piece):
            values = np.frombuffer(data, np.int64)
            used = np.flatnonzero(values)
            parts.append(Counts(used + offset // 8, values[used]))
        return total(parts)


class Catalogue:
    """Numbers the counters, the same in all processes. Each counts a range of a larger block."""

    def __init__(self) -> None:
        self._sources: list[Block] = []
        self._ranges = array("i")
        self._by_content: dict[Block, int] = {}
        self._element_counters: dict[int, dict[int, int]] = {}  # by block, then by offset

    def add(self, source: Block, start: int, end: int) -> int:
        counter = len(self._sources)
        if counter == MAX_COUNTERS:
            raise _too_many_blocks()
        self._sources.append(source)
        self._ranges.extend((start, end))
        return counter

    def find_or_add(self, source: Block, start: int, end: int) -> int:
        """For code that comes and goes: equal blocks share a counter, and `source` is not kept."""
        block = Block(source.module, source.offset + start, source.code[start:end])
        if block not in self._by_content:
            self._by_content[block] = self.add(block, 0, end - start)
        return self._by_content[block]

    def beginning(self, counter: int, size: int) -> int:
        """The counter for the first `size` bytes of a block."""
        beginning = self.find_or_add(self.block(counter), 0, size)
        for offset in list(self._element_counters.get(counter, ())):
            if offset < size:
                self.elements(beginning, offset)  # stays 0: they were counted for the whole block
        return beginning

    def elements(self, counter: int, offset: int) -> int:
        """The counter for the lanes or repetitions of the instruction at `offset` in a block."""
        by_offset = self._element_counters.setdefault(counter, {})
        if offset not in by_offset:
            by_offset[offset] = self.add(self._sources[counter], 0, 0)
        return by_offset[offset]

    def export(self, numbers: dict[int, int]) -> tuple[bytes, list[tuple[int, int, int]]]:
        """The ranges and the element counters of one source, in new `numbers` from 0 up."""
        ranges = np.frombuffer(self._ranges, np.int32).reshape(-1, 2)[list(numbers)].tobytes()
        return ranges, [
            (numbers[block], offset, numbers[counter])
            for block in self._element_counters.keys() & numbers.keys()
            for offset, counter in self._element_counters[block].items()
        ]

    def adopt(self, source: Block, ranges: bytes, elements: list[tuple[int, int, int]]) -> int:
        """Add what `export` gave, and return the first counter."""
        first = len(self._sources)
        self._ranges.frombytes(ranges)
        self._sources += [source] * (len(self._ranges) // 2 - first)
        if len(self._sources) > MAX_COUNTERS:
            raise _too_many_blocks()
        for block, offset, counter in elements:
            self._element_counters.setdefault(first + block, {})[offset] = first + counter
        return first

    def modules(self, counts: Counts) -> set[str | None]:
        return {self._sources[counter].module for counter in counts.counters.tolist()}

    def block(self, counter: int) -> Block:
        source, start = self._sources[counter], self._ranges[2 * counter]
        code = source.code[start : self._ranges[2 * counter + 1]]
        return Block(source.module, source.offset + start, code)

    def tallies(
        self, counts: Mapping[tuple[int, frozenset[str]], Counts]
    ) -> tuple[list[Block], list[Tally]]:
        """Number the blocks that ran, and put each thread's counts in terms of those numbers."""
        # For each counter: that of its block, which differs only for elements.
        owners = np.arange(len(self._sources))
        for counter, by_offset in self._element_counters.items():
            owners[list(by_offset.values())] = counter
        ran = np.zeros(len(owners), bool)
        for each in counts.values():
            ran[owners[each.counters]] = True
        blocks: dict[Block, int] = {}
        ids = np.zeros_like(owners)
        ids[ran] = [
            blocks.setdefault(self.block(c), len(blocks)) for c in ran.nonzero()[0].tolist()
        ]

        tallies = []
        for (thread, regions), each in counts.items():
            is_block = owners[each.counters] == each.counters
            executions = total([Counts(ids[each.counters[is_block]], each.values[is_block])])
            tallies.append(Tally(thread, regions, *executions, self._elements(each, owners, ids)))
        return list(blocks), tallies

    def _elements(
        self, counts: Counts, owners: NDArray[np.int64], ids: NDArray[np.int64]
    ) -> dict[tuple[int, int], int]:
        values = dict(zip(counts.counters.tolist(), counts.values.tolist(), strict=True))
        elements: Counter[tuple[int, int]] = Counter()
        for counter in self._element_counters.keys() & owners[counts.counters].tolist():
            for offset, number in self._element_counters[counter].items():
                elements[int(ids[counter]), offset] += values.get(number, 0)
        return dict(elements)


def _too_many_blocks() -> MeasurementError:
    return MeasurementError(
        f"The program has more than {MAX_COUNTERS:,} blocks of code.",
        "Analyse a smaller part of it, or use another --backend.",
    )


class Sums:
    """The counts of the threads that have ended."""

    def __init__(self, keeps_keys: bool) -> None:
        self._keeps_keys = keeps_keys  # they grow with the number of threads
        self._counts: dict[tuple[int, Context], Counts] = {}
        self._born_in: dict[int, frozenset[str]] = {}
        self._keys: dict[int, tuple[int, Context]] = {}

    def add(
        self, thread: int, born_in: frozenset[str], key: int, context: Context, counts: Counts
    ) -> None:
        if self._keeps_keys:
            self._keys[key] = (thread, context)
        self._born_in[thread] = self._born_in.get(thread, frozenset()) | born_in
        earlier = self._counts.get((thread, context))
        self._counts[thread, context] = total([earlier, counts]) if earlier else counts

    def _regions(self) -> dict[tuple[int, Context], frozenset[str]]:
        work: dict[int, dict[Context, int]] = {thread: {} for thread in self._born_in}
        for (thread, context), counts in self._counts.items():
            work[thread][context] = int(counts.values.sum())
        return attribute({thread: History(self._born_in[thread], work[thread]) for thread in work})

    def by_key(self) -> dict[int, tuple[int, frozenset[str]]]:
        """The thread and the regions of each bank."""
        regions = self._regions()
        return {key: (owner[0], regions[owner]) for key, owner in self._keys.items()}

    def by_regions(self) -> dict[tuple[int, frozenset[str]], Counts]:
        parts: dict[tuple[int, frozenset[str]], list[Counts]] = {}
        for (thread, context), regions in self._regions().items():
            if len((counts := self._counts[thread, context]).values):
                parts.setdefault((thread, regions), []).append(counts)
        return {key: total(each) for key, each in parts.items()}
