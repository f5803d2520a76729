"""Telling MPI's busy waiting from a program's work."""

import functools
import re

# MPI libraries, and the runtimes and transports that they poll.
_MPI_LIBRARY = re.compile(
    r"(lib(mpi|mpich|mpi_cray|mpi_gnu|mpi_intel|mpi_ibm|open-pal|open-rte|pmix|pmi2?|mca_common)"
    r"|lib(ucp|uct|ucs|ucm|fabric|psm2|psm_infinipath|ibverbs|mlx[45]|cxi|hcoll|ucc)"
    r"|lib(event_core|event_pthreads))[-_.]"
    r"|mca_\w+\.so|lib\w+-fi\.so"
)


@functools.cache
def is_mpi_waiting(module: str | None, function: str | None) -> bool:
    """Whether code without FLOPs belongs to MPI, whose running time depends on other ranks."""
    return bool(module and _MPI_LIBRARY.match(module.rpartition("/")[2]))
