"""From a sample of accesses with conflict misses to the stride at fault and a padding.

Either one access walks a column, whose rows crowd a few sets, or several streams run side by side
a multiple of the way size apart. A padding is only offered where it can be shown to work.
"""

import functools
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, count, pairwise
from typing import NamedTuple

from carmtui.analyzers.cachesim.geometry import Geometry

Access = tuple[int, int]  # site, address

_MOST_UNROLLED = 32
_LINES_TRIED = (1, 2, 3, 4, 5, 7, 8)
_STRIDES_TRIED = 4
_CONFLICTS_LEFT = 0.1  # a padding that leaves more than this share is no cure


class Cure(NamedTuple):
    stride_bytes: int
    padding_bytes: int
    addresses: tuple[int, ...]  # of a column's element, or one in each stream that competes
    is_even: bool = True  # otherwise the streams lie various multiples of the stride apart


def find_cure(sample: Sequence[Access], culprits: Sequence[int], cache: Geometry) -> Cure | None:
    """`culprits` are the sites with conflict misses in `cache`, the worst first."""
    walks: dict[int, list[int]] = defaultdict(list)
    for site, address in _from_start_of_iteration(sample, culprits):
        walks[site].append(address)
    guilty = [walks[site] for site in culprits if len(walks.get(site, ())) > 1]
    if not guilty:
        return None
    step = _step(guilty[0])
    if step is None:
        return None
    starts = [walk[0] for walk in walks.values() if _step(walk) == step]
    column = _pad_column(guilty[0][0], _row_stride(abs(step), guilty[0][0], starts), cache)
    return column or _pad_streams(sample, walks, [walk[0] for walk in guilty], cache)


def _from_start_of_iteration(sample: Sequence[Access], culprits: Sequence[int]) -> Sequence[Access]:
    """So that each site's first address is of the same iteration. Sites are in program order."""
    sites = [site for site, _ in sample]
    return sample[sites.index(min(set(culprits).intersection(sites), default=sites[0])) :]


def _step(walk: Sequence[int]) -> int | None:
    """How far a site usually moves, unless it has no habit."""
    steps = Counter(after - before for before, after in pairwise(walk))
    return next((step for step, n in steps.most_common(1) if 2 * n >= len(walk) - 1), None)


def _row_stride(step: int, start: int, starts: Iterable[int]) -> int:
    """A loop that is unrolled n times has n sites a row apart, and each steps by n rows."""
    offsets = {other - start for other in starts}
    for copies in range(_MOST_UNROLLED, 1, -1):
        stride = step // copies
        rows = {offset % step for offset in offsets if abs(offset) < step}
        if step and step % copies == 0 and rows.issuperset(range(0, step, stride)):
            return stride
    return step


def _pad_column(address: int, stride: int, cache: Geometry) -> Cure | None:
    """A stride of n lines reaches every set equally often if n and the sets share no factor."""
    if stride < cache.line_bytes or not _is_crowded(stride, cache):
        return None
    lines = next(n for n in count(-(-stride // cache.line_bytes)) if math.gcd(n, cache.sets) == 1)
    return Cure(stride, lines * cache.line_bytes - stride, (address,))


@functools.cache
def _is_crowded(stride: int, cache: Geometry) -> bool:
    """Whether a column overflows a set while the cache is little more than half full."""
    rows = cache.lines // 2 + cache.ways
    loads = Counter(row * stride // cache.line_bytes % cache.sets for row in range(rows))
    return max(loads.values()) > max(cache.ways, -(-rows // cache.sets) + 1)


def _pad_streams(
    sample: Sequence[Access], walks: dict[int, list[int]], starts: Sequence[int], cache: Geometry
) -> Cure | None:
    """Try paddings on the sample, moving each site's addresses as its array would move."""
    misses = list(_conflict_misses((address for _, address in sample), cache))
    if not misses:
        return None
    for layout in _layouts(starts, _rivals(misses, cache), cache):
        moves = {site: _strides_before(walk[0], layout) for site, walk in walks.items()}
        for padding in (lines * cache.line_bytes for lines in _LINES_TRIED):
            padded = (address + padding * moves.get(site, 0) for site, address in sample)
            if len(list(_conflict_misses(padded, cache))) <= len(misses) * _CONFLICTS_LEFT:
                return layout._replace(padding_bytes=padding)
    return None


def _conflict_misses(addresses: Iterable[int], cache: Geometry) -> Iterator[int]:
    """The lines that miss though the sample has used them. It is too short to fill a cache."""
    sets: dict[int, OrderedDict[int, None]] = defaultdict(OrderedDict)
    seen: set[int] = set()
    for line in (address // cache.line_bytes for address in addresses):
        ways = sets[line % cache.sets]
        if line in seen and line not in ways:
            yield line
        seen.add(line)
        ways[line] = None
        ways.move_to_end(line)
        if len(ways) > cache.ways:
            ways.popitem(last=False)


def _rivals(misses: Sequence[int], cache: Geometry) -> list[int]:
    """The addresses of the lines that push each other out of the busiest set."""
    [(busiest, _)] = Counter(line % cache.sets for line in misses).most_common(1)
    return sorted({line * cache.line_bytes for line in misses if line % cache.sets == busiest})


def _layouts(starts: Sequence[int], rivals: list[int], cache: Geometry) -> Iterator[Cure]:
    """Guesses at how the streams lie, as cures that still lack their padding."""
    way_bytes = cache.sets * cache.line_bytes
    # Rows that are shorter than a way: only every few of them are rivals.
    ordered = sorted(set(starts))
    row_gaps = {later - earlier for earlier, later in pairwise(ordered)}
    if len(row_gaps) == 1 and cache.line_bytes < min(row_gaps) < way_bytes:
        yield Cure(min(row_gaps), 0, tuple(ordered))
    gaps = Counter(later - earlier for earlier, later in combinations(rivals, 2))
    for stride in sorted(gaps, key=lambda gap: (-gaps[gap], gap))[:_STRIDES_TRIED]:
        if gaps[stride] > 1:
            spaced = (at for at in rivals if at + stride in rivals or at - stride in rivals)
            yield Cure(stride, 0, tuple(spaced))
    # Arrays that were allocated one by one have only their alignment in common.
    yield Cure(way_bytes, 0, tuple(rivals), is_even=False)


def _strides_before(address: int, layout: Cure) -> int:
    """How many paddings would come to lie between the first stream and an address."""
    streams = layout.addresses
    if layout.is_even:
        return round((address - streams[0]) / layout.stride_bytes)
    return min(range(len(streams)), key=lambda index: abs(streams[index] - address))
