"""Which instructions only wait for another thread or rank.

How long they wait depends on the instrumentation, so their bytes are kept apart.
"""

import numpy as np
from numpy.typing import NDArray

from carmtui.analyzers.listing import Column, Listing, Rows
from carmtui.analyzers.loops import find_loops, innermost
from carmtui.analyzers.mpi_waiting import find_mpi_waiting

_YIELDS = ("sched_yield", "__sched_yield", "__GI___sched_yield")
# A loop that waits in few of its rounds is doing something else in the others.
_WAITING_ROUNDS = 0.25


def find_spinning(listing: Listing, executions: Column) -> NDArray[np.bool_]:
    """For each row, given how often it ran."""
    computes = listing.where(lambda cost: cost.kind)
    symbols = [module.symbol(start) for module, start in listing.functions]
    yields = [number for number, symbol in enumerate(symbols) if symbol in _YIELDS]
    is_spinning = np.isin(listing.function, yields) & ~computes
    is_spinning |= find_mpi_waiting(listing, executions, symbols, computes)

    is_wait = listing.where(lambda cost: cost.waits)
    for number in yields:
        module, start = listing.functions[number]
        is_wait[listing.calls_to(module, start)] = True
    for function in np.unique(listing.function[is_wait]).tolist():
        rows = listing.rows_of(function)
        for loop in _loops_around(listing, rows, rows[is_wait[rows]]):
            waits = executions[loop[is_wait[loop]]].sum()
            if waits >= _WAITING_ROUNDS * executions[loop].max() and not computes[loop].any():
                is_spinning[loop] = True
    return is_spinning


def _loops_around(listing: Listing, function: Rows, waits: Rows) -> list[Rows]:
    loops = find_loops(listing.steps(function))
    around = (innermost(loops, address) for address in np.unique(listing.address[waits]).tolist())
    return [listing.rows_among(function, loop.addresses) for loop in around if loop]
