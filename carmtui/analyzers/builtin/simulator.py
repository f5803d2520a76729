"""The cache simulator's core inside the program, and what its counts refer to."""

import ctypes
import mmap
import os
from collections.abc import Mapping
from typing import NamedTuple

from carmtui.analyzers.blocks import Block
from carmtui.analyzers.builtin import layout, runtime
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.cachesim.build import flat_core
from carmtui.analyzers.cachesim.simulation import Locate, Origin, Simulation
from carmtui.errors import MeasurementError

_MAX_SITES = 1 << 22


class Site(NamedTuple):
    """One memory operand of the program."""

    counter: int  # of its block
    offset: int  # of its instruction, in that block
    operand: int
    address: int  # of its instruction


class Sites:
    def __init__(self) -> None:
        self._numbers: dict[Site, int] = {}

    def number(self, site: Site) -> int:
        if len(self._numbers) == _MAX_SITES:
            raise MeasurementError(
                f"The program has more than {_MAX_SITES:,} instructions that access memory.",
                "Analyse a smaller part of it, or leave out --cache-sim.",
            )
        return self._numbers.setdefault(site, len(self._numbers))

    def locator(
        self,
        catalogue: Catalogue,
        block_ids: Mapping[Block, int],
        owners: Mapping[int, tuple[int, frozenset[str]]],
    ) -> Locate:
        """`owners` has the thread and the regions for the key of each bank."""
        sites = list(self._numbers)

        def locate(key: int, number: int) -> Origin | None:
            site = sites[number]
            block_id = block_ids.get(catalogue.block(site.counter))
            if block_id is None or key not in owners:
                return None
            return Origin(*owners[key], block_id, site.offset, site.address)

        return locate


def with_simulator(simulation: Simulation, compiler: str) -> bytes:
    """The runtime, followed by the core and by what the runtime needs to call it."""
    core, entries = flat_core(compiler)
    header_at = runtime.LABELS["simulator"]
    core_at = header_at + ctypes.sizeof(layout.Simulator)
    core_at += -core_at % mmap.PAGESIZE
    header = layout.Simulator(
        ledger_path=os.fsencode(simulation.ledger_path),
        **{name: core_at + entries[name] - header_at for name in layout.SIMULATOR_CALLS},
    )
    return (runtime.CODE[:header_at] + bytes(header)).ljust(core_at, b"\0") + core
