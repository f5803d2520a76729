"""Whether conflict misses matter to a point, which accesses cause them, and the advice."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from carmtui.analyzers.cachesim.ledger import CONFLICT, MISSES, SITE_SHIFT, Rows
from carmtui.analyzers.cachesim.padding import Cure, find_cure
from carmtui.analyzers.cachesim.simulation import Simulation
from carmtui.model.display import count
from carmtui.model.traffic import Conflict

# Conflicts matter from this share of a level's misses, and of all the point's accesses.
_SHARE_OF_MISSES = 0.2
_SHARE_OF_ACCESSES = 0.01
_SHARE_OF_WORST = 0.05  # a site with fewer conflicts is a bystander
_NAMES_LISTED = 6


class Source(NamedTuple):
    file: str | None
    line: int | None
    arrays: list[str | None]  # for each address that was asked about


Describe = Callable[[int, Sequence[int]], Source]  # a row's index, and addresses of data


def find_conflict(
    simulation: Simulation, chosen: NDArray[np.int64], describe: Describe
) -> Conflict | None:
    """The curable conflict of the outermost level, where misses cost most, among these rows."""
    rows = simulation.rows[chosen]
    totals = rows["levels"].sum(axis=0)
    hierarchy = simulation.hierarchy
    for depth, cache in reversed(list(enumerate(hierarchy.first_caches))):
        least = max(
            totals[depth, MISSES].sum() * _SHARE_OF_MISSES,
            rows["accesses"].sum() * _SHARE_OF_ACCESSES,
        )
        if totals[depth, CONFLICT] < max(least, 1):
            continue
        conflicts = rows["levels"][:, depth, CONFLICT]
        worst = int(conflicts.argmax())
        sample = _sample_with(simulation, rows, worst)
        if not sample:
            continue
        culprits = _culprits(rows, conflicts, worst, {site for site, _ in sample})
        if cure := find_cure(sample, list(culprits), cache):
            source = describe(int(chosen[worst]), cure.addresses)
            return _conflict(hierarchy.levels[depth], culprits.total(), source, cure)
    return None


def _sample_with(simulation: Simulation, rows: Rows, worst: int) -> list[tuple[int, int]]:
    """The row's own sample, or else the one that shows most of its site."""
    site, own = rows["site"][worst], rows["sample"][worst]
    samples = [simulation.samples[own]] if own else simulation.samples.values()
    best = max(samples, key=lambda s: np.sum(s["tag"] >> SITE_SHIFT == site), default=None)
    if best is None or site not in best["tag"] >> SITE_SHIFT:
        return []
    return list(zip((best["tag"] >> SITE_SHIFT).tolist(), best["address"].tolist(), strict=True))


def _culprits(rows: Rows, conflicts: Rows, worst: int, sampled: set[int]) -> Counter[int]:
    """The sampled sites that share the blame, with their conflict misses. The worst is first."""
    by_site = Counter({int(rows["site"][worst]): 0})
    for index in np.flatnonzero(conflicts):
        if (site := int(rows["site"][index])) in sampled:
            by_site[site] += int(conflicts[index])
    least = max(by_site.values()) * _SHARE_OF_WORST
    return Counter({site: misses for site, misses in by_site.items() if misses >= least})


def _conflict(level: str, misses: int, source: Source, cure: Cure) -> Conflict:
    names = list(dict.fromkeys(filter(None, source.arrays)))
    place = f" at {source.file.rpartition('/')[2]}:{source.line}" if source.file else ""
    cause = f"the accesses{place} cause {count(misses)} {level} conflict misses"
    return Conflict(
        level=level,
        misses=misses,
        file=source.file,
        line=source.line,
        array=", ".join(names) or None,
        stride_bytes=cure.stride_bytes,
        padding_bytes=cure.padding_bytes,
        advice=f"{_remedy(names, cure)}: {cause}",
    )


def _remedy(names: list[str], cure: Cure) -> str:
    """It gives the new stride, as the padding may belong in a row, in a plane or between arrays."""
    stride, padding = cure.stride_bytes, cure.padding_bytes
    listed = ", ".join(names[:_NAMES_LISTED]) + " and others" * (len(names) > _NAMES_LISTED)
    if not cure.is_even:
        return (
            f"pad between {listed or 'the arrays'}, which lie multiples of a stride of {stride} "
            f"bytes apart, so that each moves {padding} bytes further than the one before"
        )
    if len(names) > 1:
        what = f"between {listed}"
    else:
        what = listed or ("the array" if len(cure.addresses) == 1 else "between the arrays or rows")
    return (
        f"pad {what} by {padding} bytes, so that the stride of {stride} bytes "
        f"becomes {stride + padding}"
    )
