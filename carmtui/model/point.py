"""A piece of a program, with its work and its time."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from carmtui.model.diagnosis import Diagnosis
from carmtui.model.traffic import Conflict, LevelTraffic

Scope = Literal["program", "region", "function", "loop", "thread"]
# Below this lie programs such as compilers, which only do arithmetic by the way.
_LEAST_INTENSITY = 1e-5


class FlopGroup(Struct, frozen=True, kw_only=True, gc=False):
    """The FLOPs of one kind of instruction. What a back end cannot tell apart is None."""

    precision: str | None
    isa: str | None  # the vector width, named as the roofs name it
    op: str | None  # "add", "mul", "fma", "div" or "other"
    flops: int
    instructions: int | None = None


class Point(Struct, frozen=True, kw_only=True, gc=False):
    """`ai` and `gflops` follow from the counts, unless a source gives only the rates."""

    scope: Scope
    name: str
    rank: int | None = None
    flops: int | None = None
    bytes: int | None = None
    time_s: float | None = None
    ai: float | None = None
    gflops: float | None = None
    estimated: bool = False
    verdict: str | None = None  # one sentence, which starts with `diagnosis.bound`
    diagnosis: Diagnosis | None = None

    load_bytes: int | None = None
    store_bytes: int | None = None
    instructions: int | None = None
    spin_bytes: int | None = None  # in spin-waits, and not part of `bytes`
    flop_groups: tuple[FlopGroup, ...] = ()
    isa: str | None = None  # of most of its FLOPs
    precision: str | None = None
    threads: int | None = None
    entries: int | None = None  # how often a region was entered
    start_s: float | None = None  # for a window of a trace

    node: str | None = None  # the host of one rank
    ranks: int | None = None  # these five describe all ranks together
    nodes: int | None = None
    time_imbalance: float | None = None  # the largest over the mean: 1 is even
    flop_imbalance: float | None = None
    slowest_rank: int | None = None

    module: str | None = None
    file: str | None = None
    line: int | None = None
    end_line: int | None = None

    cache: dict[str, LevelTraffic] | None = None
    dram_bytes: int | None = None
    conflict: Conflict | None = None
    cache_machine: str | None = None  # whose caches were simulated, if not this machine's

    def __post_init__(self) -> None:
        if self.flops is not None and self.ai is None and self.bytes:
            force_setattr(self, "ai", self.flops / self.bytes)
        if self.flops is not None and self.gflops is None and self.time_s:
            force_setattr(self, "gflops", self.flops / self.time_s / 1e9)

    @property
    def why_not_plotted(self) -> str | None:
        if self.ai and self.ai < _LEAST_INTENSITY:
            return "hardly any floating-point operations"
        if self.ai and self.gflops:
            return None
        if self.flops == 0 or self.gflops == 0 or self.ai == 0:
            return "no floating-point operations"
        if self.flops is None and self.ai is None:
            return "FLOPs unknown"
        if self.ai is None:
            return "no loads or stores" if self.bytes == 0 else "bytes unknown"
        return "no time measured"
