"""Points for the functions and loops that matter, without their callees."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from carmtui.analyzers import sampled
from carmtui.analyzers.execution import Execution, Part
from carmtui.analyzers.listing import Rows
from carmtui.analyzers.loops import Loop, find_loops
from carmtui.analyzers.sampled import Spot
from carmtui.analyzers.source_lines import SourceLine, source_lines
from carmtui.analyzers.symbols import Module
from carmtui.model.display import storable
from carmtui.model.point import Point

_HOT_SHARE = 0.005  # of the program's FLOPs or of its samples
_FEWEST_FLOPS = 1e-3  # an instruction
_STRAY_FLOPS = 100  # fewer make nothing hot, even if they are all that the program has
_MOST_OF_A_KIND = 40
_SAME_WORK = 0.9  # an outer loop with this much in one inner loop would only repeat that point
_LINES_A_PART = 200  # instructions that are looked up to find a part's last line


class _Hot(NamedTuple):
    function: int
    loop: Loop | None
    rows: Rows
    spots: list[Spot]
    share: float


def hot_parts(execution: Execution) -> list[Part]:
    """Functions, then loops, each with the hottest first."""
    finder = _Finder(execution)
    functions = _hottest(list(finder.functions()))
    loops = _hottest([loop for function in functions for loop in finder.loops_of(function)])
    lines = _look_up_lines(execution, functions + loops)
    return _named_apart([_part(execution, hot, lines) for hot in functions + loops])


class _Finder:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._listing = execution.listing
        self._flops = max(_STRAY_FLOPS / _HOT_SHARE, int(execution.flops.sum()))
        self._samples = max(1, sum(map(sampled.sample_count, execution.spots.values())))

    def functions(self) -> Iterator[_Hot]:
        execution, listing = self._execution, self._listing
        flops = np.bincount(
            listing.function[execution.computes], execution.flops[execution.computes]
        )
        candidates = set(np.flatnonzero(flops >= _HOT_SHARE * self._flops).tolist())
        for function, spots in execution.spots.items():
            if function is not None and sampled.sample_count(spots) >= sampled.FEWEST_SAMPLES:
                candidates.add(function)
        for function in sorted(candidates):
            rows = listing.rows_of(function)
            idle = set(listing.address[rows[~execution.is_work[rows]]].tolist())
            spots = [each for each in execution.spots.get(function, []) if each.address not in idle]
            if execution.is_work[rows].any():
                yield self._hot(function, None, rows, spots)

    def loops_of(self, function: _Hot) -> Iterator[_Hot]:
        # Generated code lies elsewhere in each run, so its loops cannot be matched with samples.
        is_generated = self._listing.functions[function.function].module.path is None
        if is_generated or not self._is_arithmetic(function.rows):
            return
        pending = find_loops(self._listing.steps(function.rows))
        while pending:
            loop = pending.pop()
            rows = self._listing.rows_among(function.rows, loop.addresses)
            spots = sampled.within(function.spots, loop.addresses)
            hot = self._hot(function.function, loop, rows, spots)
            if hot.share < _HOT_SHARE or not self._is_arithmetic(rows):
                continue
            pending += loop.inner
            flops = self._execution.flops
            inner = (self._listing.rows_among(rows, each.addresses) for each in loop.inner)
            most_inside = max((flops[each].sum() for each in inner), default=0)
            if most_inside < _SAME_WORK * flops[rows].sum():
                yield hot

    def _is_arithmetic(self, rows: Rows) -> bool:
        """An interpreter's main loop is not, though it may have added a few numbers."""
        flops, executions = self._execution.flops, self._execution.counts.executions
        return bool(flops[rows].sum() > _FEWEST_FLOPS * executions[rows].sum())

    def _hot(self, function: int, loop: Loop | None, rows: Rows, spots: list[Spot]) -> _Hot:
        samples = sampled.sample_count(spots)
        share = max(
            int(self._execution.flops[rows].sum()) / self._flops,
            samples / self._samples if samples >= sampled.FEWEST_SAMPLES else 0,
        )
        return _Hot(function, loop, rows, spots, share)


def _hottest(candidates: list[_Hot]) -> list[_Hot]:
    hot = sorted((each for each in candidates if each.share >= _HOT_SHARE), key=lambda h: -h.share)
    return hot[:_MOST_OF_A_KIND]


Lines = dict[Module, dict[int, SourceLine]]


def _landmarks(execution: Execution, hot: _Hot) -> list[int]:
    """The address that has the part's first line, then some of its others."""
    addresses = np.unique(execution.listing.address[hot.rows]).tolist()
    first = hot.loop.latch if hot.loop else addresses[0]
    return [first, *addresses[:: 1 + len(addresses) // _LINES_A_PART]]


def _look_up_lines(execution: Execution, hots: list[_Hot]) -> Lines:
    wanted: dict[Module, set[int]] = defaultdict(set)
    for hot in hots:
        wanted[execution.listing.functions[hot.function].module].update(_landmarks(execution, hot))
    return {module: source_lines(module, each) for module, each in wanted.items()}


def _part(execution: Execution, hot: _Hot, lines: Lines) -> Part:
    module, start = execution.listing.functions[hot.function]
    first, *others = (lines[module].get(address) for address in _landmarks(execution, hot))
    name = module.function_name(start)
    point = Point(
        scope="loop" if hot.loop else "function",
        name=storable(name),
        time_s=execution.sampled_time_s(hot.rows, hot.spots),
        estimated=True,
        module=module.path and storable(module.path),
    )
    if first:
        end_line = max(each.line for each in (first, *others) if each and each.file == first.file)
        point = replace(point, file=first.file, line=first.line, end_line=end_line)
    if hot.loop:
        place = f"{point.file.rpartition('/')[2]}:{point.line}" if point.file else None
        point = replace(point, name=f"{point.name} loop at {place or _offset(hot.loop, start)}")
    return execution.part(point, hot.spots, hot.rows)


def _offset(loop: Loop, function_start: int) -> str:
    return f"+{min(loop.addresses) - function_start:#x}"


def _named_apart(parts: list[Part]) -> list[Part]:
    """A compiler makes several loops from one, and files may each have a function of one name."""
    seen: Counter[str] = Counter()
    named = []
    for part in parts:
        name = part.point.name
        seen[name] += 1
        if seen[name] > 1:
            part = part._replace(point=replace(part.point, name=f"{name} ({seen[name]})"))
        named.append(part)
    return named
