"""What a kernel does, in terms that hold for every architecture."""

from dataclasses import dataclass
from fractions import Fraction

ELEMENT_BYTES = {"dp": 8, "sp": 4, "bf16": 2, "i8": 1, "i16": 2, "i32": 4, "i64": 8}


@dataclass(frozen=True)
class Target:
    """The registers that a kernel works on."""

    isa: str
    precision: str
    register_bytes: int | None = None  # for SVE and RVV: the part of one register to use
    lmul: int = 1  # for RVV: registers to a group

    @property
    def element_bytes(self) -> int:
        return ELEMENT_BYTES[self.precision]

    @property
    def is_integer(self) -> bool:
        return self.precision.startswith("i")


@dataclass(frozen=True)
class Stream:
    """An array that is walked from start to end. With both flags, it is updated in place."""

    vectors: int  # in one group of accesses
    loaded: bool = False
    stored: bool = False


@dataclass(frozen=True)
class Pattern:
    """One way to arrange a mix of loads and stores."""

    streams: tuple[Stream, ...]
    streaming: bool = False  # the stores bypass the caches

    @property
    def loads(self) -> int:
        return sum(stream.vectors for stream in self.streams if stream.loaded)

    @property
    def stores(self) -> int:
        return sum(stream.vectors for stream in self.streams if stream.stored)

    @property
    def traffic_factor(self) -> float:
        """Bytes between the caches for each byte of the core: a store first fetches its line."""
        fetched = sum(s.vectors for s in self.streams if not s.loaded and not self.streaming)
        return 1 + fetched / (self.loads + self.stores)

    @property
    def name(self) -> str:
        """A word for each stream: daxpy is `load_update`, and triad is `load_load_store`."""
        store = "stream" if self.streaming else "store"
        return "_".join(
            ("update" if s.loaded and s.stored else "load" if s.loaded else store)
            + (str(s.vectors) if s.vectors > 1 else "")
            for s in self.streams
        )


@dataclass(frozen=True)
class Spec:
    """Arithmetic alone, memory accesses alone, or both interleaved."""

    target: Target
    ops: tuple[str, ...] = ()  # issued in turn: "add", "mul", "div" or "fma"
    pattern: Pattern | None = None
    ratio: Fraction = Fraction(1)  # with both: arithmetic instructions to a group of accesses
    adder_percent: int = 40  # with adds beside another operation: their share of the accumulators

    @property
    def name(self) -> str:
        """Fit for a symbol and for a file."""
        parts = [self.target.isa.replace(".", ""), self.target.precision, *self.ops]
        if len(self.ops) > 1:
            parts.append(str(self.adder_percent))
        if self.ops and self.pattern:
            parts.append(f"{self.ratio.numerator}per{self.ratio.denominator}")
        if self.pattern:
            parts.append(self.pattern.name)
        return "_".join(parts)
