"""The range of an axis, and ticks at values that people read easily."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from carmtui.model import display

Scale = Literal["log", "linear", "bytes", "count"]  # the last two tick at powers of two
Tick = tuple[float, str]

_NARROWEST_SPAN, _WIDEST_SPAN = 0.02, 40  # decades; zooming stops here
_LARGEST_EXPONENT = 200  # well inside what a float holds


class Axis(Struct, frozen=True):
    label: str
    low: float
    high: float
    scale: Scale = "log"

    def position(self, value: float) -> float:
        """0 at the low end and 1 at the high end."""
        if self.scale == "linear":
            return (value - self.low) / (self.high - self.low)
        return math.log(value / self.low) / math.log(self.high / self.low)

    def moved(self, shift: float, zoom: float = 1, about: float = 0.5) -> "Axis":
        """Shifted by a share of its length, and magnified about a position."""
        if self.scale == "linear":
            span = self.high - self.low
            low = self.low + span * (shift + about * (1 - 1 / zoom))
            is_sane = abs(low) * 1e-6 + 1e-12 < span / zoom < 1e15
            return replace(self, low=low, high=low + span / zoom) if is_sane else self
        low, span = math.log10(self.low), math.log10(self.high / self.low)
        new_span = span / zoom
        new_low = low + shift * span + about * (span - new_span)
        if not _NARROWEST_SPAN < new_span < _WIDEST_SPAN or abs(new_low) > _LARGEST_EXPONENT:
            return self
        return replace(self, low=10**new_low, high=10 ** (new_low + new_span))

    def ticks(self, most: int) -> list[Tick]:
        """The finest round ticks of which there are at most `most`."""
        for ladder in self._ladders():
            values = [value for value in ladder if self.low <= value <= self.high]
            if len(values) <= max(most, 1):
                return [(value, self._name(value)) for value in values]
        return []

    def _ladders(self) -> Iterator[list[float]]:
        """Sets of round values, finest first."""
        if self.scale in ("bytes", "count"):
            powers = range(max(0, int(math.log2(self.low))), math.ceil(math.log2(self.high)) + 1)
            for stride in (1, 2, 4, 5, 10, 20):
                yield [2.0**power for power in powers if power % stride == 0]
        elif self.scale == "linear" or self.high / self.low < 5:
            unit = 10.0 ** math.floor(math.log10(self.high - self.low) - 1)
            for step in (factor * unit for factor in (1, 2, 5, 10, 20, 50, 100)):
                multiples = range(math.ceil(self.low / step), int(self.high / step) + 1)
                yield [multiple * step for multiple in multiples]
        else:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            for digits in ((1, 2, 5), (1, 3)):
                yield [digit * 10.0**power for power in powers for digit in digits]
            for stride in (1, 2, 3, 5, 10, 20):
                yield [10.0**power for power in powers if power % stride == 0]

    def _name(self, value: float) -> str:
        return display.size(int(value)) if self.scale == "bytes" else f"{value:g}"


def axis_around(
    label: str,
    values: Iterable[float],
    below: float = 1.5,
    above: float = 1.5,
    scale: Scale = "log",
) -> Axis:
    """A logarithmic axis that holds the values, with a factor to spare at each end."""
    known = list(values) or [1.0]
    return Axis(label, min(known) / below, max(known) * above, scale)
