"""Giving each point the traffic of its own instructions."""

import functools
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from carmtui.analyzers.cachesim.conflicts import Source, find_conflict
from carmtui.analyzers.cachesim.geometry import Hierarchy
from carmtui.analyzers.cachesim.ledger import Rows
from carmtui.analyzers.cachesim.simulation import Simulation
from carmtui.analyzers.execution import Part
from carmtui.analyzers.listing import Listing
from carmtui.analyzers.source_lines import source_lines
from carmtui.model.point import Point
from carmtui.model.traffic import LevelTraffic


def with_traffic(parts: Sequence[Part], listing: Listing, simulation: Simulation) -> list[Point]:
    attribution = _Attribution(listing, simulation)
    points = []
    for part in parts:
        chosen = attribution.rows_of(part)
        cache, dram_bytes = sum_traffic(simulation.hierarchy, simulation.rows[chosen], part.point)
        conflict = find_conflict(simulation, chosen, attribution.describe)
        other = simulation.hierarchy.other_machine
        points.append(
            replace(
                part.point,
                cache=cache,
                dram_bytes=dram_bytes,
                conflict=conflict,
                cache_machine=other,
            )
        )
    return points


def simulation_note(hierarchy: Hierarchy) -> str:
    note = f"Simulated caches: {hierarchy.describe()}."
    if other := hierarchy.other_machine:
        note += f" The traffic is that of {other}; times and roofs are this machine's."
    return note


def sum_traffic(
    hierarchy: Hierarchy, rows: Rows, point: Point
) -> tuple[dict[str, LevelTraffic], int]:
    """Each level's traffic, and the bytes to and from DRAM."""
    streamed_bytes = int(rows["streamed_bytes"].sum())
    accesses, moved_bytes = int(rows["accesses"].sum()), point.bytes or 0
    totals = rows["levels"].sum(axis=0).tolist()
    line_sizes = [cache.line_bytes for cache in hierarchy.first_caches]
    cache = {}
    for depth, level in enumerate(hierarchy.levels):
        compulsory, capacity, conflict, write_backs = totals[depth]
        misses = compulsory + capacity + conflict
        cache[level] = LevelTraffic(
            accesses=accesses,
            misses=misses,
            compulsory_misses=compulsory,
            capacity_misses=capacity,
            conflict_misses=conflict,
            write_backs=write_backs,
            bytes=moved_bytes,
        )
        # A line that is wider than the next level's takes several accesses there.
        accesses = misses * (line_sizes[depth] // min(line_sizes[depth : depth + 2]))
        moved_bytes = (misses + write_backs) * line_sizes[depth] + streamed_bytes
    return cache, moved_bytes


class _Attribution:
    """Ties the ledger's rows to the tallies and instructions that points are made of."""

    def __init__(self, listing: Listing, simulation: Simulation) -> None:
        self._listing = listing
        self._origins = origins = simulation.origins
        self._tally_numbers: dict[tuple[int, frozenset[str]], int] = {}
        numbers = self._tally_numbers
        tallies = [numbers.setdefault((o.thread, o.regions), len(numbers)) for o in origins]
        self._by_tally = np.argsort(tallies, kind="stable")
        self._bounds = np.searchsorted(np.sort(tallies), np.arange(len(numbers) + 1))
        self._instructions = listing.rows_at(
            np.array([origin.block_id for origin in origins], np.int64),
            np.array([origin.offset for origin in origins], np.int64),
        )
        self._source_lines = functools.cache(source_lines)

    def rows_of(self, part: Part) -> NDArray[np.int64]:
        numbers = {self._tally_numbers.get((each.thread, each.regions)) for each in part.tallies}
        bounds = [self._bounds[n : n + 2] for n in numbers if n is not None]
        rows = np.concatenate([self._by_tally[:0], *(self._by_tally[a:b] for a, b in bounds)])
        return rows[np.isin(self._instructions[rows], part.rows)]

    def describe(self, row: int, addresses: Sequence[int]) -> Source:
        listing, instruction = self._listing, self._instructions[row]
        module = listing.functions[listing.function[instruction]].module
        linked_at = int(listing.address[instruction])
        load_bias = self._origins[row].address - linked_at
        file, line = self._source_lines(module, (linked_at,)).get(linked_at) or (None, None)
        return Source(file, line, [module.array_name(address - load_bias) for address in addresses])
