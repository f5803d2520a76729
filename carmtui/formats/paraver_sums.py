"""Adding up a trace's counter readings by region and by time window.

A reading is the increase since its thread's previous one. Counter sets can rotate, so beside
each sum stands the time that its readings cover.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from carmtui.formats.paraver_records import Events, Integers

Floats = NDArray[np.float64]

WINDOWS = 64
USER_FUNCTION = 60000019
_SET_CHANGE = 41999999
_LAST_COUNTER = 44999999


class Sums(NamedTuple):
    """A row for each region or window, and a column for each counter."""

    values: Floats
    covered: Floats
    thread_time: Floats  # one column: the time between readings, added over threads


class _Intervals(NamedTuple):
    """From one reading of a thread to its next."""

    thread: Integers
    begin: Integers
    end: Integers


class Nesting:
    """Numbers the sets of user functions that are open together. 0 is the empty set."""

    def __init__(self) -> None:
        self.sets: list[frozenset[int]] = [frozenset()]
        self.entries: dict[int, int] = defaultdict(int)
        self._numbers = {self.sets[0]: 0}
        self._after: dict[tuple[int, int], int] = {}
        self._stacks: dict[int, list[int]] = defaultdict(lambda: [0])

    def current(self, thread: int) -> int:
        return self._stacks[thread][-1]

    def follow(self, threads: list[int], functions: list[int]) -> list[int]:
        """The set that is open after each entry and exit."""
        states = []
        for thread, function in zip(threads, functions, strict=True):
            stack = self._stacks[thread]
            if function:
                step = (stack[-1], function)
                stack.append(self._after.get(step) or self._add(step))
                self.entries[function] += 1
            elif len(stack) > 1:  # a cut trace can leave a function that it never entered
                stack.pop()
            states.append(stack[-1])
        return states

    def _add(self, step: tuple[int, int]) -> int:
        functions = self.sets[step[0]] | {step[1]}
        if functions not in self._numbers:
            self._numbers[functions] = len(self.sets)
            self.sets.append(functions)
        self._after[step] = self._numbers[functions]
        return self._after[step]


class Accumulator:
    def __init__(self, counter_types: Sequence[int], duration: int) -> None:
        self._columns = len(counter_types)
        # For each type of counter, its column; -1 for those that are not needed.
        self._column_of = np.full(_LAST_COUNTER - _SET_CHANGE + 1, -1, np.int8)
        self._column_of[np.array(counter_types) - _SET_CHANGE] = np.arange(self._columns)
        self._duration = duration
        self._last_reading: dict[int, int] = {}
        self.nesting = Nesting()
        self.by_window = self._zeros(WINDOWS)
        self.by_nesting = self._zeros(1)
        self.time_by_nesting_and_thread: dict[tuple[int, int], float] = defaultdict(float)

    def add(self, events: Events) -> None:
        threads, thread_of_record = np.unique(events.thread_of_record, return_inverse=True)
        # Ordered by thread, then by time.
        keys = thread_of_record * (self._duration + 1)
        keys += np.minimum(events.time_of_record, self._duration)
        types = events.type_of_pair
        readings = np.flatnonzero((types >= _SET_CHANGE) & (types <= _LAST_COUNTER))
        is_read = np.zeros(len(keys), bool)
        is_read[events.record_of_pair[readings]] = True
        instants, positions = np.unique(keys[is_read], return_inverse=True)
        instant_of_record = np.zeros(len(keys), np.int64)
        instant_of_record[is_read] = positions

        pairs, column, value = self._needed(events, readings)
        instant = instant_of_record[events.record_of_pair[pairs]]
        cells, size = instant * self._columns + column, len(instants) * self._columns
        values = np.bincount(cells, value, size).astype(float).reshape(-1, self._columns)
        is_present = np.bincount(cells, minlength=size).reshape(-1, self._columns) > 0

        intervals = self._intervals(threads, instants, np.count_nonzero(is_present, axis=1) > 0)
        length = (intervals.end - intervals.begin).astype(float)[:, None]
        sums = Sums(values, is_present * length, length)
        self._add_to_windows(intervals, sums)
        self._add_to_nestings(
            self._nestings(events, threads, keys, intervals), threads, intervals, sums
        )

    def _zeros(self, rows: int) -> Sums:
        return Sums(*(np.zeros((rows, width)) for width in (self._columns, self._columns, 1)))

    def _needed(self, events: Events, readings: Integers) -> tuple[Integers, Integers, Integers]:
        """The pairs with our counters, their columns and their values."""
        types = events.type_of_pair[readings]
        columns = self._column_of[types - _SET_CHANGE].astype(np.int64)
        pairs, columns = readings[columns >= 0], columns[columns >= 0]
        values = events.values(pairs)
        # The zeros that follow a change of set in its record start the new counters.
        changes = readings[types == _SET_CHANGE]
        change_of_record = np.full(len(events.time_of_record), len(events.type_of_pair))
        change_of_record[events.record_of_pair[changes]] = changes
        is_reading = (values > 0) | (pairs < change_of_record[events.record_of_pair[pairs]])
        return pairs[is_reading], columns[is_reading], values[is_reading]

    def _intervals(
        self, threads: Integers, instants: Integers, has_values: NDArray[np.bool_]
    ) -> _Intervals:
        thread, end = np.divmod(instants, self._duration + 1)
        begin = np.roll(end, 1)
        firsts = np.flatnonzero(np.diff(thread, prepend=-1))
        lasts = np.flatnonzero(np.diff(thread, append=-1))
        names = threads[thread[firsts]].tolist()
        # A thread's very first reading only starts the counters, unless the trace was cut.
        starts = np.where(has_values[firsts], 0, end[firsts]).tolist()
        begin[firsts] = list(map(self._last_reading.get, names, starts))
        self._last_reading.update(zip(names, end[lasts].tolist(), strict=True))
        return _Intervals(thread, np.minimum(begin, end), end)

    def _nestings(
        self, events: Events, threads: Integers, keys: Integers, intervals: _Intervals
    ) -> Integers:
        """What was open when each interval began."""
        before = np.array(list(map(self.nesting.current, threads.tolist())), np.int64)
        marks = np.flatnonzero(events.type_of_pair == USER_FUNCTION)
        records = events.record_of_pair[marks]
        owners, functions = events.thread_of_record[records], events.values(marks)
        after = np.array(self.nesting.follow(owners.tolist(), functions.tolist()), np.int64)
        # Each thread's state before this piece goes in as a mark ahead of its own.
        all_keys = np.concatenate([np.arange(len(threads)) * (self._duration + 1), keys[records]])
        order = np.argsort(all_keys, kind="stable")
        begins = intervals.thread * (self._duration + 1) + intervals.begin
        latest = order[np.searchsorted(all_keys[order], begins, side="right") - 1]
        states: Integers = np.concatenate([before, after])[latest]
        return states

    def _add_to_nestings(
        self, nestings: Integers, threads: Integers, intervals: _Intervals, sums: Sums
    ) -> None:
        new_rows = self._zeros(len(self.nesting.sets) - len(self.by_nesting.values))
        self.by_nesting = Sums(*map(np.vstack, zip(self.by_nesting, new_rows, strict=True)))
        _add_rows(self.by_nesting, nestings, sums)
        keys, positions = np.unique(nestings * len(threads) + intervals.thread, return_inverse=True)
        times = np.bincount(positions, sums.thread_time[:, 0], len(keys)).tolist()
        pairs = zip(
            (keys // len(threads)).tolist(), threads[keys % len(threads)].tolist(), strict=True
        )
        for pair, time in zip(pairs, times, strict=True):
            self.time_by_nesting_and_thread[pair] += time

    def _add_to_windows(self, intervals: _Intervals, sums: Sums) -> None:
        """An interval that spans several windows is shared out by time."""
        begin, end = (t * (WINDOWS / self._duration) for t in (intervals.begin, intervals.end))
        first = np.minimum(begin.astype(np.int64), WINDOWS - 1)
        spans = np.flatnonzero((end > first + 1) & (end > begin))
        edges = np.clip(np.arange(WINDOWS + 1)[:, None], begin[spans], end[spans])
        shares = np.diff(edges, axis=0) / (end - begin)[spans]
        for total, part in zip(self.by_window, sums, strict=True):
            total += np.einsum("ws,sc->wc", shares, part[spans])
        first[spans] = WINDOWS  # past the last row
        _add_rows(self.by_window, first, sums)


def _add_rows(totals: Sums, rows: Integers, sums: Sums) -> None:
    for total, part in zip(totals, sums, strict=True):
        for column in range(total.shape[1]):
            total[:, column] += np.bincount(rows, part[:, column], len(total))[: len(total)]
