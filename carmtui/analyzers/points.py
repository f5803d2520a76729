"""Points from what a back end counted and what the uninstrumented run timed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from carmtui.analyzers import sampled
from carmtui.analyzers.agreement import reconciled
from carmtui.analyzers.backend import Totals
from carmtui.analyzers.blocks import BlockCounts, Tally
from carmtui.analyzers.cachesim.attach import simulation_note, with_traffic
from carmtui.analyzers.cachesim.simulation import Simulation
from carmtui.analyzers.execution import Execution, Part
from carmtui.analyzers.hotspots import hot_parts
from carmtui.analyzers.native.records import Timing
from carmtui.analyzers.sampled import Spot
from carmtui.model.display import count
from carmtui.model.point import Point

_NAMES_IN_A_NOTE = 5


def counted_points(
    counted: BlockCounts | Totals,
    program_name: str,
    timing: Timing | None,
    simulation: Simulation | None,
    counting_s: float,
) -> tuple[tuple[Point, ...], tuple[str, ...]]:
    """The points, with the program's first, and what the reader must know about them."""
    notes = list(counted.notes)
    if isinstance(counted, Totals):
        points = [_timed_total(point, program_name, timing) for point in counted.points]
    else:
        execution = Execution(counted, timing)
        parts = parts_of(execution, program_name)
        points = [part.point for part in parts]
        notes += _counting_notes(execution)
        if simulation:
            points = with_traffic(parts + thread_parts(execution), execution.listing, simulation)
            notes.append(simulation_note(simulation.hierarchy))
        simulating_s = simulation.busy_s if simulation else 0
        points, differences = reconciled(points, execution, counting_s, simulating_s)
        notes += differences
        if points[0].conflict and points[0].why_not_plotted:  # no verdict will say it
            notes.append(f"Next step: {points[0].conflict.advice}.")
    if timing:
        notes += (*timing.notes, *_region_notes(points, timing))
    return tuple(points), tuple(notes)


def parts_of(execution: Execution, program_name: str) -> list[Part]:
    """The program, its regions with the longest first, and its hot functions and loops."""
    timing = execution.timing
    spots = execution.computing_spots()
    program = Point(scope="program", name=program_name, time_s=timing and timing.time_s)

    by_region: dict[str, list[Tally]] = defaultdict(list)
    for tally in execution.tallies:
        for name in tally.regions:
            by_region[name].append(tally)
    regions = [
        execution.part(_timed_region(name, timing), spots, tallies=tallies)
        for name, tallies in by_region.items()
    ]
    regions.sort(key=lambda part: (-(part.point.time_s or 0), part.point.name))
    return [execution.part(program, spots), *regions, *hot_parts(execution)]


def thread_parts(execution: Execution) -> list[Part]:
    by_thread: dict[int, list[Tally]] = defaultdict(list)
    for tally in execution.tallies:
        by_thread[tally.thread].append(tally)
    return [
        execution.part(Point(scope="thread", name=f"thread {thread}"), [], tallies=own)
        for thread, own in sorted(by_thread.items())
    ]


def _counting_notes(execution: Execution) -> Iterator[str]:
    unclassified = execution.accounts.sums(execution.counts, execution.is_work).unclassified
    if unclassified:
        listed = ", ".join(f"{name} ({count(n)})" for name, n in unclassified.most_common(8))
        yield f"These instructions ran, but their FLOPs and bytes are not counted: {listed}."


def _region_notes(points: Iterable[Point], timing: Timing) -> Iterator[str]:
    regions = timing.regions
    if unclosed := [name for name, region in regions.items() if region.is_unclosed]:
        yield (
            f"Unclosed {_regions(unclosed)}: not closed by the thread that opened it, "
            "so it has no time."
        )
    if unopened := [name for name, region in regions.items() if not region.entries]:
        yield f"The end of {_regions(unopened)} was marked, but never a beginning."
    untimed = [each.name for each in points if each.scope == "region" and each.time_s is None]
    if (unseen := [name for name in untimed if name not in regions]) and not timing.notes:
        yield (
            f"No time for {_regions(unseen)}, which the timed run did not report. Give it the same "
            "name in every run, and build with the headers of: carmtui roi --cflags"
        )


def _regions(names: list[str]) -> str:
    listed = ", ".join(f"'{name}'" for name in sorted(names)[:_NAMES_IN_A_NOTE])
    more = f" and {len(names) - _NAMES_IN_A_NOTE} more" if len(names) > _NAMES_IN_A_NOTE else ""
    return f"region{'s' * (len(names) > 1)} {listed}{more}"


def _timed_region(name: str, timing: Timing | None) -> Point:
    region = timing.regions.get(name) if timing else None
    if region is None:
        return Point(scope="region", name=name)
    return Point(scope="region", name=name, time_s=region.time_s, entries=region.entries)


def _timed_total(point: Point, program_name: str, timing: Timing | None) -> Point:
    """Complete a point of a back end that sees no code."""
    if point.scope == "program":
        point = replace(point, name=program_name)
    if timing is None:
        return point
    time_s = None
    if point.scope == "program":
        time_s = timing.time_s
    elif point.scope == "region" and not point.name:  # all marked regions together
        point = replace(point, name=" + ".join(sorted(timing.regions)) or "roi")
        time_s = timing.marked_s
    elif point.scope == "region":
        time_s = _timed_region(point.name, timing).time_s
    spots = [Spot(site.offset, site.lane, hits) for site, hits in timing.profile.items()]
    threads = point.threads or sampled.simultaneous_threads(spots) or 1
    return replace(point, time_s=point.time_s or time_s, threads=min(threads, timing.cpus))
