"""A measured ceiling."""

from typing import Literal

from msgspec import Struct


class Roof(Struct, frozen=True, kw_only=True):
    """GFLOP/s for an operation, or GB/s from one memory level as the core sees it.

    Rates cover all threads. Only imported roofs lack an ISA, a precision or a thread count.
    """

    kind: Literal["compute", "memory"]
    isa: str | None = None
    precision: str | None = None
    threads: int | None = None
    spread: float | None = None  # relative: 0.01 is 1 %
    emulated: bool = False
    noisy: bool = False  # disturbed while measured, so perhaps below the true ceiling
    custom: bool = False  # shaped by options such as a working set, so no verdict reuses it

    op: str | None = None
    gflops: float | None = None

    level: str | None = None
    loads: int | None = None
    stores: int | None = None
    working_set_bytes: int | None = None  # of one thread
    gbps: float | None = None
    traffic_gbps: float | None = None  # of whole lines, write-allocate included; None for L1
    pattern: str | None = None  # the fastest arrangement of the loads and stores

    core_kind: str | None = None  # on hybrid CPUs
    clock_ghz: float | None = None
    per_cycle: float | None = None  # FLOPs or bytes, for one thread
    samples: tuple[float, ...] = ()  # in the unit of the rate

    @property
    def rate(self) -> float:
        rate = self.gflops if self.kind == "compute" else self.gbps
        assert rate is not None, "a roof without a rate is never stored"
        return rate

    @property
    def mix(self) -> str | None:
        """Loads to stores, as people say it."""
        if self.loads is None or self.stores is None:
            return None
        if not self.stores:
            return "load-only"
        return f"{self.loads}:{self.stores}" if self.loads else "store-only"

    @property
    def label(self) -> str:
        return (self.op or "peak").upper() if self.kind == "compute" else self.level or "memory"

    def attainable_gflops(self, ai: float) -> float:
        """The height of this roof's line at an arithmetic intensity."""
        return self.rate if self.kind == "compute" else self.rate * ai
