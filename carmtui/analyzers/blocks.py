"""What an instrumenting back end hands over: blocks of code, and how often each one ran."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Block(NamedTuple):
    """Instructions that run together."""

    module: str | None  # the mapped file; None for code generated at run time
    offset: int  # in that file, or the address of generated code
    code: bytes


@dataclass(frozen=True)
class Tally:
    """What one thread ran while one set of regions applied to it. Tallies never overlap."""

    thread: int  # unique over all processes of the run; 0 is the first thread
    regions: frozenset[str]
    block_ids: NDArray[np.int64]  # indices into `BlockCounts.blocks`
    executions: NDArray[np.int64]
    # For masks, gathers, scatters and `rep`: (block id, byte offset of the instruction in the
    # block) -> the active lanes or repetitions, summed over its executions. A signal may leave
    # elements for a block that never ran to its end.
    elements: dict[tuple[int, int], int] = field(default_factory=dict)


@dataclass(frozen=True)
class BlockCounts:
    arch: str  # "x86_64", "aarch64" or "riscv64"
    blocks: list[Block]
    tallies: list[Tally]
    notes: tuple[str, ...] = ()
