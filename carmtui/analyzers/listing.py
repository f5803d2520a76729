"""All instructions that ran, as columns of one table. A part of the program is a set of rows."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from carmtui.analyzers.blocks import Block
from carmtui.analyzers.costs import decoder
from carmtui.analyzers.costs.instruction import Cost, Flow
from carmtui.analyzers.symbols import Module

# As narrow as their values allow: a JIT compiler alone brings millions of rows.
Column = NDArray[np.integer[Any]]
Rows = NDArray[np.integer[Any]]  # in rising order
_ROWS_AT_ONCE = 100_000


class Function(NamedTuple):
    module: Module
    start: int


class Step(NamedTuple):
    """Where control goes from one instruction."""

    flow: Flow
    following: int
    target: int | None


class Listing:
    """Blocks may overlap, so an address may have several rows. A block's rows are adjacent."""

    def __init__(self, arch: str, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._decode = decoder(arch)
        self.modules = {path: Module(path) for path in dict.fromkeys(b.module for b in blocks)}

        # Equal costs are nearly always the same object, and its id is far quicker to hash.
        numbers: dict[int, int] = {}
        self.costs: list[Cost] = []
        lengths, offsets, cost_ids, calls = array("i"), array("i"), array("H"), array("q")
        for block in blocks:
            instructions = self._decode(block.code)
            lengths.append(len(instructions))
            for offset, _, cost, flow, target in instructions:
                if flow is Flow.CALL and target is not None:
                    calls.extend((len(offsets), target - offset))
                if id(cost) not in numbers:
                    numbers[id(cost)] = len(self.costs)
                    self.costs.append(cost)
                offsets.append(offset)
                cost_ids.append(numbers[id(cost)])

        self.block: Column = np.repeat(np.arange(len(blocks), dtype=np.int32), lengths)
        self.offset: Column = np.asarray(offsets)
        self.cost: Column = np.asarray(cost_ids)
        self.address = np.zeros(len(offsets), np.int64)
        self.function: Column = np.zeros_like(self.offset)  # an index into `functions`
        self.is_marker = np.zeros(len(self.offset), bool)
        self.functions: list[Function] = []
        self._place_in_modules()
        self._call_rows, distances = np.asarray(calls).reshape(-1, 2).T
        self._callees = self.address[self._call_rows] + distances

    def rows_at(self, blocks: Column, offsets: Column) -> Rows:
        """The row of the instruction at each of these offsets, in each of these blocks."""
        rows = np.searchsorted(self.block, blocks.astype(self.block.dtype))
        while (is_early := self.offset[rows] < offsets).any():
            rows += is_early
        return rows

    def rows_of(self, function: int) -> Rows:
        return np.flatnonzero(self.function == function)

    def rows_among(self, rows: Rows, addresses: Iterable[int]) -> Rows:
        return rows[np.isin(self.address[rows], list(addresses))]

    def calls_to(self, module: Module, address: int) -> list[int]:
        rows = self._call_rows[self._callees == address].tolist()
        return [row for row in rows if self.functions[self.function[row]].module is module]

    def where(self, holds: Callable[[Cost], object]) -> NDArray[np.bool_]:
        return np.array([bool(holds(cost)) for cost in self.costs], bool)[self.cost]

    def steps(self, rows: Rows) -> dict[int, Step]:
        """By address. Few functions need them, so their blocks are decoded again."""
        steps = {}
        blocks, first = np.unique(self.block[rows], return_index=True)
        starts = self.address[rows[first]] - self.offset[rows[first]]
        for block, start in zip(blocks.tolist(), starts.tolist(), strict=True):
            for offset, size, _, flow, target in self._decode(self._blocks[block].code):
                following = start + offset + size
                steps[start + offset] = Step(
                    flow, following, None if target is None else start + target
                )
        return {address: steps[address] for address in np.unique(self.address[rows]).tolist()}

    def _place_in_modules(self) -> None:
        numbers = {path: number for number, path in enumerate(self.modules)}
        module_ids = np.array([numbers[each.module] for each in self._blocks], np.int32)[self.block]
        block_offsets = np.array([each.offset for each in self._blocks], np.int64)
        for number, module in enumerate(self.modules.values()):
            own = np.flatnonzero(module_ids == number)
            known: dict[int, int] = {}  # functions, by their start
            for rows in np.array_split(own, 1 + len(own) // _ROWS_AT_ONCE):
                addresses = module.addresses(block_offsets[self.block[rows]] + self.offset[rows])
                starts, indices = np.unique(module.function_starts(addresses), return_inverse=True)
                ids = [known.setdefault(start, len(known)) for start in starts.tolist()]
                markers = module.marker_code
                self.address[rows] = addresses
                self.function[rows] = np.array(ids, np.int32)[indices] + len(self.functions)
                self.is_marker[rows] = (markers.start <= addresses) & (addresses < markers.stop)
            self.functions += [Function(module, start) for start in known]
