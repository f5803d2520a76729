"""Telling MPI's busy waiting from a program's work.

MPI polls, often without `pause`, through a chain of libraries that ends in the C library. How
long depends on the other ranks and on the instrumentation.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from carmtui.analyzers.listing import Column, Listing

_MPI = re.compile(r"lib(mpi|mpich|open-pal)[-_.]")
_BENEATH_MPI = re.compile(
    r"lib(open-rte|pmix|pmi2?|mca_common|event_core|event_pthreads|uc[cmpst]|uct_\w+|fabric|psm2"
    r"|psm_infinipath|ibverbs|mlx[45]|cxi|hcoll)[-_.]|mca_\w+\.so|lib\w+-fi\.so"
)
_LINKED_IN = re.compile(r"(opal|ompi|mca|ucp|uct|MPID|MPIDI|MPIR)_")
_SYSTEM = re.compile(r"lib(c|pthread|rt)[-.]|ld-|\[vdso]")
_POLLING_CALL = re.compile(
    r"(__|__GI_+)?(poll|epoll_p?wait|clock_gettime|gettimeofday|pthread_self|tls_get_addr"
    r"|pthread_(mutex|spin)_(try|un)?lock\w*|usleep|(clock_)?nanosleep)(@.*)?"
)
_SEEN_AS_POLLING = 1000  # calls; with fewer, equal counts may be chance
_OTHER_CALLS = 0.1  # of a polling function's calls, the share that may be the program's own

Mask = NDArray[np.bool_]


def find_mpi_waiting(
    listing: Listing, executions: Column, symbols: Sequence[str | None], computes: Mask
) -> Mask:
    """For each row. `symbols` names each function, and `computes` marks the rows with FLOPs."""
    files = [(module.path or "").rpartition("/")[2] for module, _ in listing.functions]
    names = [symbol or "" for symbol in symbols]
    is_mpi = _matches(_MPI, files) | _matches(_LINKED_IN, names)
    if not is_mpi.any():
        return np.zeros_like(computes)
    is_mpi |= _matches(_BENEATH_MPI, files)
    is_system = _matches(_SYSTEM, files)
    # A reduction's arithmetic is work, and so are the loads and stores beside it.
    beside_flops = np.isin(listing.block, listing.block[computes])
    polling = _polling_in_system(listing, executions, names, is_system, ~is_mpi & ~is_system)
    is_clock = np.array([file == "[vdso]" for file in files])
    waiting: Mask = (is_mpi | is_clock)[listing.function] | polling
    return waiting & ~beside_flops


def _polling_in_system(
    listing: Listing, executions: Column, names: list[str], is_system: Mask, is_program: Mask
) -> Mask:
    """The C library's part: its polling calls, and whatever runs once for each of them."""
    starts = np.array([start for _, start in listing.functions])
    at_start = listing.address == starts[listing.function]
    entries = np.bincount(listing.function[at_start], executions[at_start], len(starts))
    calls = [found[2] if (found := _POLLING_CALL.fullmatch(name)) else None for name in names]
    by_program = dict.fromkeys(calls, 0.0)
    for stub in np.flatnonzero(is_program):
        by_program[calls[stub]] += entries[stub]
    polls = [
        function
        for function in np.flatnonzero(is_system).tolist()
        if calls[function] and by_program[calls[function]] <= _OTHER_CALLS * entries[function]
    ]
    # Their helpers have no names in a stripped library, and a poll also copies its arguments.
    in_step = np.zeros(len(starts), bool)
    for count in entries[polls][entries[polls] >= _SEEN_AS_POLLING]:
        in_step |= is_system & (count <= entries) & (entries <= count * (1 + _OTHER_CALLS))
    loops = executions > 2 * entries[listing.function]
    return np.isin(listing.function, polls) | (in_step[listing.function] & ~loops)


def _matches(pattern: re.Pattern[str], texts: list[str]) -> Mask:
    return np.array([pattern.match(text) is not None for text in texts], bool)
