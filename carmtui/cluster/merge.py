"""The points of all ranks together: counts add up, and the time is the slowest rank's."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, force_setattr, replace

from carmtui.analyzers.ranks import name_ranks
from carmtui.model.point import FlopGroup, Point
from carmtui.model.traffic import Conflict, LevelTraffic

_COUNTS = (
    *("flops", "bytes", "load_bytes", "store_bytes", "spin_bytes", "dram_bytes"),
    *("instructions", "entries"),
)
_MOST_NOTES = 20
_FIGURE = re.compile(r"(?<= )\d[\d.,]*(?= )")


class RankResult(Struct, frozen=True, kw_only=True):
    backend: str
    points: tuple[Point, ...]  # each with its rank and node
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Decoding makes a copy of each name: for thousands of ranks, a third of all memory.
        for point in self.points:
            _share_text(point, "name", "node", "isa", "precision", "module", "file")
            for group in point.flop_groups:
                _share_text(group, "isa", "precision", "op")


def merge_points(results: Sequence[RankResult], program_name: str) -> list[Point]:
    """One point for each piece of the program. It covers the ranks that have that piece."""
    pieces: dict[Hashable, list[Point]] = defaultdict(list)
    for result in results:
        for point in result.points:
            if point.scope == "program":
                pieces["program"].append(point)
            elif point.scope != "thread":
                place = point.module, point.file, point.line, point.end_line
                pieces[point.scope, point.name, place].append(point)
    combined = map(_combine, pieces.values())
    return [replace(p, name=program_name) if p.scope == "program" else p for p in combined]


def merge_notes(results: Sequence[RankResult]) -> list[str]:
    """Each note once, with the ranks that it is about unless it is about all."""
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for rank, result in enumerate(results):
        for note in result.notes:
            kinds[_FIGURE.sub("#", note)].setdefault(rank, note)
    notes = []
    for by_rank in sorted(kinds.values(), key=len, reverse=True):
        (first, note), *others = by_rank.items()
        if any(text != note for _, text in others):
            note += f" (The figures are rank {first}'s.)"
        is_about_all = len(by_rank) == len(results)
        notes.append(note if is_about_all else f"{name_ranks(list(by_rank))}: {note}")
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"Single ranks have {len(notes) - _MOST_NOTES} more notes."]
    return notes


def _share_text(record: Struct, *fields: str) -> None:
    for field in fields:
        if text := getattr(record, field):
            force_setattr(record, field, sys.intern(text))


def _combine(points: list[Point]) -> Point:
    times = [point.time_s for point in points]
    slowest = None if None in times else max(points, key=attrgetter("time_s"))
    groups = _add_groups(points)
    busiest = max(points, key=lambda point: point.flops or 0)
    counts: dict[str, Any] = {name: _total(map(attrgetter(name), points)) for name in _COUNTS}
    return Point(
        scope=busiest.scope,
        name=busiest.name,
        time_s=slowest.time_s if slowest else None,
        estimated=any(point.estimated for point in points),
        flop_groups=groups,
        isa=_most_flops(groups, "isa") or busiest.isa,
        precision=_most_flops(groups, "precision") or busiest.precision,
        threads=sum(point.threads or 1 for point in points),
        ranks=len({point.rank for point in points}),
        nodes=len({point.node for point in points}),
        time_imbalance=_imbalance(times),
        flop_imbalance=_imbalance([point.flops for point in points]),
        slowest_rank=slowest.rank if slowest else None,
        module=busiest.module,
        file=busiest.file,
        line=busiest.line,
        end_line=busiest.end_line,
        cache=_add_caches(points),
        cache_machine=busiest.cache_machine,
        conflict=_worst_conflict(points),
        **counts,
    )


def _total(counts: Iterable[Any]) -> int | None:
    """A sum with an unknown part is unknown."""
    try:
        return int(sum(counts))
    except TypeError:
        return None


def _imbalance(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return (
        max(known) * len(known) / sum(known) if len(known) == len(values) and any(known) else None
    )


def _add_groups(points: list[Point]) -> tuple[FlopGroup, ...]:
    kinds = defaultdict(list)
    for point in points:
        for group in point.flop_groups:
            kinds[group.precision, group.isa, group.op].append(group)
    groups = (
        replace(
            alike[0],
            flops=sum(group.flops for group in alike),
            instructions=_total(group.instructions for group in alike),
        )
        for alike in kinds.values()
    )
    return tuple(sorted(groups, key=lambda group: -group.flops))


def _most_flops(groups: Iterable[FlopGroup], field: str) -> str | None:
    flops: Counter[str | None] = Counter()
    for group in groups:
        flops[getattr(group, field)] += group.flops
    return max(flops, key=flops.__getitem__, default=None)


def _add_caches(points: list[Point]) -> dict[str, LevelTraffic] | None:
    caches = [point.cache for point in points if point.cache is not None]
    if len(caches) < len(points) or any(cache.keys() != caches[0].keys() for cache in caches):
        return None
    totals = {}
    for level in caches[0]:
        columns = zip(*(astuple(cache[level]) for cache in caches), strict=True)
        sums = zip(LevelTraffic.__struct_fields__, map(sum, columns), strict=True)
        totals[level] = LevelTraffic(**dict(sums))
    return totals


def _worst_conflict(points: list[Point]) -> Conflict | None:
    conflicts = [point.conflict for point in points if point.conflict]
    if not conflicts:
        return None
    source = attrgetter("level", "file", "line", "array")
    worst = max(conflicts, key=attrgetter("misses"))
    return replace(worst, misses=sum(c.misses for c in conflicts if source(c) == source(worst)))
