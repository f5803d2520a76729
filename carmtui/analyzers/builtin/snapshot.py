"""An image as plain data, with its counters numbered from 0, so that another run can take it up."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.image import Image, table_bytes
from carmtui.analyzers.builtin.layout import COUNTERS
from carmtui.analyzers.builtin.pool import Piece, Pool
from carmtui.analyzers.builtin.positions import SPAN_COUNTER, SPAN_FIELDS, Hazard
from carmtui.analyzers.builtin.snippets import DirectCounters

Ints = NDArray[np.int32]


class Snapshot(Struct, frozen=True):
    """Apart from `code`, bytes are arrays of int32."""

    image_bytes: int
    distance: int
    code: bytes
    offsets: bytes  # of the blocks, in the window
    entries: bytes  # their places in the image
    stubs: dict[int, int]
    waiting: dict[int, list[int]]
    spans: bytes
    hazards: dict[int, Hazard]
    counter_places: bytes
    ranges: bytes  # of each counter's block
    elements: list[tuple[int, int, int]]  # a block's counter, an offset in it, that one's counter


def take(image: Image, pool: Pool, catalogue: Catalogue) -> Snapshot:
    writer, code_at = image.writer, table_bytes(image.writer.scanner.size)
    code = bytearray(image.memory[code_at : writer.base])
    words, fields = _counter_fields(code, np.array(writer.counter_places) - code_at)
    counters, numbers = np.unique((words[fields] - COUNTERS) // 8, return_inverse=True)
    words[fields] = COUNTERS + 8 * numbers
    renumbered = {counter: number for number, counter in enumerate(counters.tolist())}

    spans = np.array(writer.positions.spans).reshape(-1, SPAN_FIELDS)
    spans[:, SPAN_COUNTER] = np.searchsorted(counters, spans[:, SPAN_COUNTER])
    table = pool.touched(Piece(image.piece.offset, code_at))
    offsets = np.concatenate([np.flatnonzero(_ints(data)) + at // 4 for at, data in table])
    ranges, elements = catalogue.export(renumbered)
    assert writer.placement.distance is not None
    return Snapshot(
        image_bytes=image.piece.size,
        distance=writer.placement.distance,
        code=bytes(code),
        offsets=offsets.astype(np.int32).tobytes(),
        entries=_ints(image.memory)[offsets].tobytes(),
        stubs=image.stubs,
        waiting=image.waiting,
        spans=spans.tobytes(),
        hazards={
            place: each if each.counter is None else each._replace(counter=renumbered[each.counter])
            for place, each in writer.positions.hazards.items()
        },
        counter_places=writer.counter_places.tobytes(),
        ranges=ranges,
        elements=elements,
    )


def restore(snapshot: Snapshot, image: Image, catalogue: Catalogue) -> None:
    """Into a new image of the same source, size and distance."""
    writer, code_at = image.writer, image.writer.base
    first = catalogue.adopt(image.source, snapshot.ranges, snapshot.elements)
    writer.code += snapshot.code
    words, fields = _counter_fields(writer.code, _ints(snapshot.counter_places) - code_at)
    words[fields] += 8 * first
    del words  # the code cannot be cleared while it has a view
    image.append_code()
    _ints(image.memory)[_ints(snapshot.offsets)] = _ints(snapshot.entries)
    image.stubs, image.waiting = snapshot.stubs, snapshot.waiting

    spans = _ints(snapshot.spans).reshape(-1, SPAN_FIELDS).copy()
    spans[:, SPAN_COUNTER] += first
    writer.positions.spans.frombytes(spans.tobytes())
    writer.counter_places.frombytes(snapshot.counter_places)
    writer.positions.hazards = {
        place: each if each.counter is None else each._replace(counter=each.counter + first)
        for place, each in snapshot.hazards.items()
    }


def _ints(data: bytes | memoryview) -> Ints:
    return np.frombuffer(data, np.int32)


def _counter_fields(code: bytearray, places: Ints) -> tuple[Ints, Ints]:
    """The code as the int32 at each of its bytes, and which of those are addresses of counters."""
    words: Ints = np.ndarray((len(code) - 3,), np.int32, code, strides=(1,))
    spills = np.frombuffer(code, np.uint8)[places + 2] == DirectCounters.SPILL_OPCODE
    fields = [places[spills] + field for field in DirectCounters.FIELDS_AFTER_SPILL]
    return words, np.concatenate([places[~spills] + DirectCounters.FIELD, *fields])
