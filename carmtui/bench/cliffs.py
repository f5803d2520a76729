"""Reading cache sizes off a bandwidth curve, where the stated ones are missing or wrong."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, combinations, groupby
from typing import NamedTuple

CACHE_LEVELS = ("L1", "L2", "L3")
_FALLING = 1.12  # over an octave
_SHALLOWEST_CLIFF = 1.3
_TYPICAL_BYTES = {"L1": 48 << 10, "L2": 1 << 20, "L3": 32 << 20}
# A stated size may be this many times its cliff's. An L3 is shared with other people's work,
# and its cliff is a long slope.
_AGREEMENT = {"L1": (1 / 1.6, 1.8), "L2": (1 / 1.6, 3), "L3": (1 / 3, 4)}


class Cliff(NamedTuple):
    middle_bytes: float  # where the bandwidth is half-way down
    cache_bytes: int  # the measured size nearest to that of the cache
    depth: float  # the bandwidth before it, over that after it
    slope_bytes: range  # from where it begins to fall to where it has ended


def find_cliffs(curve: Mapping[int, float]) -> list[Cliff]:
    """`curve` gives the bandwidth at two sizes to an octave."""
    sizes = sorted(curve)
    # Noise only lowers a figure, and no set is slower than a larger one.
    rates = list(accumulate((curve[size] for size in reversed(sizes)), max))[::-1]
    cliffs = []
    starts = range(len(sizes) - 2)
    for is_falling, run in groupby(starts, lambda i: rates[i] > _FALLING * rates[i + 2]):
        indices = list(run)
        top, bottom = rates[indices[0]], rates[indices[-1] + 2]
        if is_falling and top >= _SHALLOWEST_CLIFF * bottom:
            middle = _crossing(sizes, rates, math.sqrt(top * bottom))
            # A cache still holds part of a set that is a little too large for it.
            cache_bytes = max(size for size in sizes if size <= 1.12 * middle)
            slope = range(sizes[indices[0] + 1], sizes[indices[-1] + 2])
            cliffs.append(Cliff(middle, cache_bytes, top / bottom, slope))
    return cliffs


def corrections(stated: Mapping[str, int], cliffs: Sequence[Cliff]) -> dict[str, int]:
    """The size of each level that has a cliff, unless its stated size agrees with that cliff."""
    deepest = sorted(sorted(cliffs, key=lambda cliff: -cliff.depth)[: len(CACHE_LEVELS) + 1])
    matchings = [
        dict(zip(levels, chosen, strict=True))
        for count in range(len(CACHE_LEVELS) + 1)
        for chosen in combinations(deepest, count)
        for levels in combinations(CACHE_LEVELS, count)
        # However large, the cache after L1 is an L2: A64FX states no sizes, and its L2 has 8 MiB.
        if "L3" not in levels or "L3" in stated or "L2" in (*stated, *levels)
    ]

    def agrees(level: str, cliff: Cliff) -> bool:
        lowest, highest = _AGREEMENT[level]
        size_bytes = stated.get(level, 0)
        if level == "L3" and size_bytes in cliff.slope_bytes:
            return True  # a neighbour slows the longest samples most, which draws the slope out
        return lowest <= size_bytes / cliff.middle_bytes <= highest

    def merit(matching: dict[str, Cliff]) -> tuple[int, int, float]:
        pairs = matching.items()
        distance = sum(abs(math.log(c.middle_bytes / _TYPICAL_BYTES[level])) for level, c in pairs)
        return sum(agrees(*pair) for pair in pairs), len(matching), -distance

    best = max(matchings, key=merit)
    return {level: cliff.cache_bytes for level, cliff in best.items() if not agrees(level, cliff)}


def _crossing(sizes: Sequence[int], rates: Sequence[float], rate: float) -> float:
    """The size at which the curve falls to `rate`, on log-log axes."""
    last = max(index for index, other in enumerate(rates) if other >= rate)
    part = math.log(rates[last] / rate) / math.log(rates[last] / rates[last + 1])
    return sizes[last] * math.pow(sizes[last + 1] / sizes[last], part)
