"""The parts of a verdict, for scripts and screens."""

from typing import Literal

from msgspec import Struct

Bound = Literal["memory-bound", "compute-bound", "mixed", "implausible"]


class Limit(Struct, frozen=True, kw_only=True):
    """A roof where it passes a point."""

    label: str  # `Roof.label`
    gflops: float


class Step(Struct, frozen=True, kw_only=True):
    advice: str
    gain: float | None  # the most that it can multiply the rate by

    def __str__(self) -> str:
        return self.advice if self.gain is None else f"{self.advice} (up to {self.gain:.1f}x)"


class Diagnosis(Struct, frozen=True, kw_only=True):
    bound: Bound
    above: Limit | None
    below: Limit | None
    share: float | None  # of the attainable rate: 1.0 is on the roof above
    steps: tuple[Step, ...] = ()  # the next one first
