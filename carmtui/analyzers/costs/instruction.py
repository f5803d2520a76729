"""An instruction as the analysis sees it, whatever the architecture."""

from enum import Enum, auto
from typing import NamedTuple


class FlopKind(NamedTuple):
    precision: str  # "dp", "sp", "hp", "bf16" or "x87"
    isa: str  # the vector width, named as the roofs name it
    op: str  # "add", "mul", "fma", "div" or "other"


class Work(NamedTuple):
    flops: int = 0
    load_bytes: int = 0
    store_bytes: int = 0


class Cost(NamedTuple):
    """One execution does `fixed`, and `per_element` for each active lane or repetition."""

    fixed: Work = Work()
    kind: FlopKind | None = None  # of its FLOPs
    per_element: Work | None = None  # the back end counts the elements: `Tally.elements`
    elements: int = 1  # assumed for one execution when the back end gave no count
    waits: bool = False  # a hint that the thread is spinning, such as `pause`
    unclassified: str | None = None  # its name, if its work is not known


class Flow(Enum):
    NEXT = auto()
    CALL = auto()
    BRANCH = auto()  # to the target or to the next instruction
    JUMP = auto()
    RETURN = auto()


class Instruction(NamedTuple):
    offset: int  # from the start of the block, as is `target`
    size: int
    cost: Cost
    flow: Flow = Flow.NEXT
    target: int | None = None  # of a direct call, branch or jump; may be negative
