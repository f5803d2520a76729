"""The event records of a Paraver trace as arrays, a megabyte at a time."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from carmtui.formats.source import Source

Integers = NDArray[np.int64]

_STATE, _EVENT, _COLON, _LINE_BREAK = b"12:\n"
_OTHER_STARTS = b"34#c"  # messages, comments and communicators
# The fields of a record: kind, CPU, application, task, thread, time, then pairs or a state's end.
_APPLICATION, _TASK, _THREAD, _TIME, _FIRST_PAIR = 2, 3, 4, 5, 6
_SHORTEST_RECORD = 8
_PIECES_AHEAD = 2


class Fields:
    """The text between colons and line breaks. Only the fields asked for are converted."""

    def __init__(self, text: bytes) -> None:
        characters = np.frombuffer(b"\n" + text, np.uint8).copy()
        # A field begins at the separator before it, which becomes a leading zero.
        self._starts = np.flatnonzero((characters == _COLON) | (characters == _LINE_BREAK))
        line_starts = np.flatnonzero(characters[self._starts] == _LINE_BREAK)
        self.first_of_line: Integers = line_starts[:-1]
        self.count_of_line: Integers = np.diff(line_starts)
        self.kind_of_line = characters[self._starts[self.first_of_line] + 1]
        characters[self._starts] = ord("0")
        buffers = [None, pa.py_buffer(self._starts), pa.py_buffer(characters)]
        self._strings = pa.Array.from_buffers(pa.large_string(), len(self._starts) - 1, buffers)

    def numbers(self, indices: Integers) -> Integers:
        """Raises ValueError unless they are whole numbers."""
        chosen = self._strings.take(_arrow_integers(indices))
        return np.frombuffer(pc.cast(chosen, pa.int64()).buffers()[1], np.int64, len(indices))


def _arrow_integers(values: Integers) -> "pa.Array":
    # pa.array would import pandas, which takes longer than 50 MB of trace.
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])


class Events(NamedTuple):
    """The type and value pairs of a piece of the trace, in the order of the file."""

    fields: Fields
    thread_of_record: Integers  # application, task and thread in one number
    time_of_record: Integers
    record_of_pair: Integers
    type_of_pair: Integers
    value_field_of_pair: Integers
    last_time: int  # that the last line reaches

    def values(self, pairs: Integers) -> Integers:
        return self.fields.numbers(self.value_field_of_pair[pairs])


def read_events(source: Source) -> Iterator[Events]:
    """A second thread parses the next piece meanwhile: NumPy and Arrow release the GIL."""
    lines_before = 0

    def parse(text: bytes) -> Events:
        nonlocal lines_before
        fields = Fields(text)
        _check_lines(source, fields, lines_before)
        lines_before += len(fields.kind_of_line)
        return _events(fields)

    parsing: deque[Future[Events]] = deque()
    with ThreadPoolExecutor(max_workers=1) as parser:
        for text in _whole_instants(source):
            parsing.append(parser.submit(parse, text))
            if len(parsing) > _PIECES_AHEAD:
                yield parsing.popleft().result()
        yield from (piece.result() for piece in parsing)


def _whole_instants(source: Source) -> Iterator[bytes]:
    """Pieces that never part the records of one instant."""
    held = b""
    for chunk in source.chunks():
        if not chunk.endswith(b"\n"):
            raise source.cut_off("its last line is not whole")
        text = held + (chunk.replace(b"\r", b"") if b"\r" in chunk else chunk)
        cut = _start_of_last_instant(text) or len(text)
        yield text[:cut].removeprefix(b"\xef\xbb\xbf")
        held = text[cut:]
    if held:
        yield held


def _start_of_last_instant(text: bytes) -> int:
    end, last_time = len(text), None
    while end:
        start = text.rfind(b"\n", 0, end - 1) + 1
        time = text[start:end].split(b":", _FIRST_PAIR)[_TIME : _TIME + 1]
        if last_time is not None and time != last_time:
            break
        end, last_time = start, time
    return end


def _check_lines(source: Source, fields: Fields, lines_before: int) -> None:
    counts, kinds = fields.count_of_line, fields.kind_of_line
    is_record = (kinds == _STATE) | (kinds == _EVENT)
    is_whole = is_record & (counts >= _SHORTEST_RECORD) & (counts % 2 == 0)
    suspects = np.flatnonzero(~is_whole)
    is_blank = np.isin(kinds[suspects], list(b" \t\n")) & (counts[suspects] == 1)
    damaged = suspects[~np.isin(kinds[suspects], list(_OTHER_STARTS)) & ~is_blank]
    if len(damaged):
        raise source.refusal(f"line {lines_before + damaged[0] + 1} is not a Paraver record")


def _events(fields: Fields) -> Events:
    is_event = fields.kind_of_line == _EVENT
    first = fields.first_of_line[is_event]
    application, task, thread, time = (
        fields.numbers(first + offset) for offset in (_APPLICATION, _TASK, _THREAD, _TIME)
    )
    pairs = (fields.count_of_line[is_event] - _FIRST_PAIR) // 2
    record = np.repeat(np.arange(len(first)), pairs)
    pairs_before = np.cumsum(pairs) - pairs
    type_fields = np.repeat(first + _FIRST_PAIR - 2 * pairs_before, pairs)
    type_fields += np.arange(0, 2 * len(record), 2)
    last_state = fields.first_of_line[-1:][fields.kind_of_line[-1:] == _STATE]
    state_end = fields.numbers(last_state + _TIME + 1)
    return Events(
        fields=fields,
        thread_of_record=(application << 48) + (task << 20) + thread,
        time_of_record=time,
        record_of_pair=record,
        type_of_pair=fields.numbers(type_fields),
        value_field_of_pair=type_fields + 1,
        last_time=int(max(time.max(initial=0), state_end.max(initial=0))),
    )
