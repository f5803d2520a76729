"""Extrae traces in Paraver's format: a point for the run, each user function and each window."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from carmtui.formats import counters, names
from carmtui.formats.found import UNNAMED, Hints, imported_run, window
from carmtui.formats.paraver_records import read_events
from carmtui.formats.paraver_sums import USER_FUNCTION, Accumulator, Sums
from carmtui.formats.source import Source
from carmtui.model import display
from carmtui.model.point import Point
from carmtui.model.run import Run

_HEADER = re.compile(r"#Paraver *\([^)]*\):([1-9]\d{0,14})(?:_(ns|us|ms))?:")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, None: 1e-6}
_COUNTER_TYPE = re.compile(r"4[24]\d{6}")  # the types 1000000 higher hold running totals
_FEWEST_WINDOWS = 8
_FAIR_TURN = 0.4  # of a counter's usual share of the time; less is too little to scale up
_WHOLE = 0.99  # of the duration, and of the time that a counter covers
_REMEDY = "Record PAPI_DP_OPS or the FP_ARITH events, and loads and stores, in extrae.xml."


class Labels(NamedTuple):
    """From the `.pcf` file."""

    counters: dict[int, str]  # the types that we use, with their events
    functions: dict[int, str]


def read(source: Source, hints: Hints) -> list[Run]:
    header = _HEADER.match(source.head)
    if not header:
        raise source.refusal("its '#Paraver' line gives no duration")
    duration, tick_s = int(header[1]), _SECONDS[header[2]]
    labels = read_labels(_labels_file(source))
    counters.check_flops(source, dict.fromkeys(labels.counters.values(), 0), _REMEDY)
    sums = accumulate(source, labels, duration)
    trace = _Trace(sums, labels, tick_s, hints)
    counters.check_flops(source, trace.whole, _REMEDY)
    threads = len({thread for _, thread in sums.time_by_nesting_and_thread})
    program = Point(scope="program", name=UNNAMED, time_s=duration * tick_s, threads=threads)
    windows = (replace(point, threads=threads) for point in trace.windows(duration * tick_s))
    points = [counters.counted(program, trace.whole), *trace.regions(), *windows]
    notes = [*counters.notes(trace.whole), *trace.rotation_note()]
    return [imported_run("paraver", points=points, notes=notes)]


def accumulate(source: Source, labels: Labels, duration: int) -> Accumulator:
    sums = Accumulator(list(labels.counters), duration)
    reached = last_time = 0
    try:
        for events in read_events(source):
            if len(events.time_of_record):
                sums.add(events)
                reached = max(reached, int(events.time_of_record.max()))
            last_time = events.last_time
    except ValueError as error:
        raise source.refusal("a record holds something that is not a whole number") from error
    if max(reached, last_time) < _WHOLE * duration:
        raise source.cut_off(f"its events end at {display.percent(reached / duration)} of its time")
    if reached * _WHOLE > duration:
        raise source.refusal("its events go on past the duration in its first line")
    return sums


def _labels_file(trace: Source) -> Source:
    name = f"{trace.plain_name.removesuffix('.prv')}.pcf"
    for path in (trace.path.with_name(name), trace.path.with_name(f"{name}.gz")):
        if path.is_file():
            return Source(path)
    raise trace.refusal(f"{name}, which names the trace's counters, is not beside it")


def read_labels(source: Source) -> Labels:
    events: dict[str, int] = {}
    functions = {}
    for block in source.text().split("EVENT_TYPE")[1:]:
        declarations, _, values = block.partition("\nVALUES")
        # Only the first word is the name: descriptions mention other events.
        types = dict(re.findall(r"^\d+[ \t]+(\d+)[ \t]+\(?([^\s()]+)", declarations, re.MULTILINE))
        for number, label in types.items():
            event = counters.event_name(label)
            if _COUNTER_TYPE.fullmatch(number) and event in counters.USED_EVENTS:
                events.setdefault(event, int(number))
        if str(USER_FUNCTION) in types:
            rows = re.findall(r"^(\d{1,19})[ \t]+(.*\S)", values, re.MULTILINE)
            functions = {int(value): name for value, name in rows}
    return Labels({number: event for event, number in events.items()}, functions)


class _Trace:
    def __init__(self, sums: Accumulator, labels: Labels, tick_s: float, hints: Hints) -> None:
        self.sums, self.labels, self.tick_s = sums, labels, tick_s
        self.extra = counters.vector_length(hints.sve_bits)
        _, covered, time = (part.sum(axis=0) for part in sums.by_nesting)
        self.turns = covered / (time[0] or 1)  # each counter's share of the time
        self.whole = self.counts(sums.by_nesting, range(len(sums.nesting.sets)))

    def counts(self, sums: Sums, rows: Sequence[int]) -> counters.Counts:
        """Each counter's rate while it ran, over the whole time of these rows."""
        values, covered, (time,) = (part[list(rows)].sum(axis=0) for part in sums)
        is_sliver = covered < _FAIR_TURN * self.turns * time
        columns = zip(self.labels.counters.values(), values, covered * ~is_sliver, strict=True)
        scaled = {event: value * (time / part) for event, value, part in columns if part}
        return {**scaled, **self.extra}

    def regions(self) -> tuple[Point, ...]:
        """A function's point holds the functions that it calls."""
        sets = self.sums.nesting.sets
        rows = defaultdict(list)
        for row, functions in enumerate(sets):
            for function in functions:
                rows[function].append(row)
        times: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for (row, thread), time in self.sums.time_by_nesting_and_thread.items():
            for function in sets[row]:
                times[function][thread] += time
        points = [
            self._counted(
                Point(
                    scope="region",
                    name=self.labels.functions.get(function, f"function {function}"),
                    time_s=max(by_thread.values()) * self.tick_s or None,
                    threads=len(by_thread),
                    entries=self.sums.nesting.entries[function],
                ),
                self.counts(self.sums.by_nesting, rows[function]),
            )
            for function, by_thread in times.items()
        ]
        return names.numbered(sorted(points, key=lambda point: -(point.time_s or 0)))

    def windows(self, duration_s: float) -> Iterator[Point]:
        """As many as leave every counter a turn in each."""
        sums = self.sums.by_window
        while len(sums.values) > _FEWEST_WINDOWS and self._misses_turns(sums):
            sums = Sums(*(part[0::2] + part[1::2] for part in sums))
        step_s = duration_s / len(sums.values)
        for row in np.flatnonzero(sums.thread_time).tolist():
            yield self._counted(window(row * step_s, (row + 1) * step_s), self.counts(sums, [row]))

    def rotation_note(self) -> Iterator[str]:
        least = float(self.turns[self.turns > 0].min())
        if least < _WHOLE:
            yield (
                "The counter sets took turns. Counts are scaled up from as little as "
                f"{display.percent(least)} of the time."
            )

    def _counted(self, point: Point, counts: counters.Counts) -> Point:
        """A part of the FLOPs is not passed off as all of them."""
        if counters.FLOP_EVENTS & (self.whole.keys() - counts.keys()):
            counts = {e: count for e, count in counts.items() if e not in counters.FLOP_EVENTS}
        return counters.counted(point, counts)

    def _misses_turns(self, sums: Sums) -> bool:
        return bool((sums.covered < _FAIR_TURN * self.turns * sums.thread_time).any())
