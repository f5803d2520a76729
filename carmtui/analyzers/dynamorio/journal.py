"""The memory that the client counts into. client/journal.h has the same layout."""

import contextlib
import mmap
import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from carmtui.analyzers.native import system
from carmtui.errors import MeasurementError

_CLOSE_ON_EXEC = 1
_SLOT_BYTES = 8
_BUCKETS = 1 << 18
_RECORDS_END = 1 << 30
_TALLY_BYTES = _SLOT_BYTES << 21
# Only what is touched takes memory. Small boards have too little address space for the first.
_SIZES_BYTES = (1 << 42, 1 << 37, 1 << 35, 1 << 32)

_TEXT, _BLOCK, _THREAD, _TALLY = range(4)
_HEADER = struct.Struct("<Q8I")
_RECORD = struct.Struct("<8xII")
_BLOCK_FIELDS = struct.Struct("<QQIIIHH")
_INSTRUCTION = struct.Struct("<HH")
_THREAD_FIELDS = struct.Struct("<8xII")
_TALLY_FIELDS = struct.Struct("<III")
_OPENING = struct.Struct("<III4x")

_SHORTAGES = {
    1: ("The program has more code than the DynamoRIO client can count.", "Analyse a part of it."),
    2: (
        "The program has too many threads and regions for the DynamoRIO client's address space.",
        "Use fewer region names, or raise `ulimit -v`.",
    ),
    3: ("A thread has more than 128 regions open at once.", "Close each region that is opened."),
}


class BlockRecord(NamedTuple):
    module: str | None
    offset: int
    address: int
    code: bytes
    first_slot: int  # counts executions, and the instructions' counters follow
    first_site: int
    instructions: list[tuple[int, int]]  # the offset of each, and how many counters it has


class TallyRecord(NamedTuple):
    thread: int
    number: int
    openings: list[tuple[int, str, bool]]  # thread, region, and whether in a parallel section


class Records(NamedTuple):
    blocks: list[BlockRecord]
    tallies: dict[int, TallyRecord]  # by their place in the journal
    first_tallies: dict[int, int]  # of each thread


class Journal(contextlib.AbstractContextManager["Journal"]):
    """A sparse file in memory, which outlives the program's processes, however they end."""

    def __init__(self) -> None:
        self._file = system.call("memfd_create", b"carmtui-journal", _CLOSE_ON_EXEC)
        self.path = f"/proc/{os.getpid()}/fd/{self._file}"
        size_bytes = next(filter(self._can_map, _SIZES_BYTES), None)
        if size_bytes is None:
            os.close(self._file)
            raise MeasurementError(
                "The DynamoRIO client cannot reserve its address space.",
                "`ulimit -v` and `ulimit -f` must allow 8 GiB, little of it used.",
            )
        os.pwrite(self._file, struct.pack("<Q", size_bytes), 0)

    def __exit__(self, *exception: object) -> None:
        os.close(self._file)

    def check(self) -> None:
        """Raise the shortage for which the client ended a process, if it did."""
        if shortage := _SHORTAGES.get(self._header()[1]):
            raise MeasurementError(*shortage)

    def check_counted(self) -> None:
        """When DynamoRIO cannot start, it runs the program as if nothing had happened."""
        self.check()
        if not self._header()[3]:
            raise MeasurementError(
                "DynamoRIO ran the program without counting it.",
                "Check that `drrun -- true` works, and that no DYNAMORIO_OPTIONS are set.",
            )

    def records(self) -> Records:
        end = _HEADER.size + 4 * _BUCKETS + self._header()[2]
        memory = os.pread(self._file, end, 0)
        records = Records([], {}, {})
        for place, kind in sorted(_published(memory)):
            body = place + _RECORD.size
            if kind == _BLOCK:
                records.blocks.append(_block(memory, body))
            elif kind == _TALLY:
                records.tallies[place] = _tally(memory, body)
            elif kind == _THREAD:
                number, first_tally = _THREAD_FIELDS.unpack_from(memory, body)
                records.first_tallies[number] = first_tally
        return records

    def counter_runs(self, tally: TallyRecord) -> Iterator[tuple[int, bytes]]:
        """The parts of a tally's counters that were touched, each with its first slot."""
        first = position = _RECORDS_END + tally.number * _TALLY_BYTES
        end = first + _TALLY_BYTES
        while True:
            try:
                start = os.lseek(self._file, position, os.SEEK_DATA)
            except OSError:  # only a hole is left
                return
            if start >= end:
                return
            position = min(end, os.lseek(self._file, start, os.SEEK_HOLE))
            yield (start - first) // _SLOT_BYTES, os.pread(self._file, position - start, start)

    def _header(self) -> tuple[int, ...]:
        return _HEADER.unpack(os.pread(self._file, _HEADER.size, 0))

    def _can_map(self, size_bytes: int) -> bool:
        """The program needs as much again for itself."""
        try:
            os.ftruncate(self._file, 2 * size_bytes)
            mmap.mmap(self._file, 2 * size_bytes).close()
        except OSError:
            return False
        os.ftruncate(self._file, size_bytes)
        return True


def _published(memory: bytes) -> Iterator[tuple[int, int]]:
    for place in filter(None, struct.unpack_from(f"<{_BUCKETS}I", memory, _HEADER.size)):
        while place:
            following, kind = _RECORD.unpack_from(memory, place)
            yield place, kind
            place = following


def _text(memory: bytes, place: int) -> bytes:
    start = place + _RECORD.size
    return memory[start : memory.index(0, start)]


def _block(memory: bytes, body: int) -> BlockRecord:
    offset, address, module, slot, site, count, code_bytes = _BLOCK_FIELDS.unpack_from(memory, body)
    start = body + _BLOCK_FIELDS.size
    code = start + count * _INSTRUCTION.size
    return BlockRecord(
        module=os.fsdecode(_text(memory, module)) if module else None,
        offset=offset,
        address=address,
        code=memory[code : code + code_bytes],
        first_slot=slot,
        first_site=site,
        instructions=list(_INSTRUCTION.iter_unpack(memory[start:code])),
    )


def _tally(memory: bytes, body: int) -> TallyRecord:
    thread, number, count = _TALLY_FIELDS.unpack_from(memory, body)
    start = body + _TALLY_FIELDS.size
    openings = [
        (opener, _text(memory, name).decode(errors="backslashreplace"), bool(parallel))
        for name, opener, parallel in _OPENING.iter_unpack(
            memory[start : start + count * _OPENING.size]
        )
    ]
    return TallyRecord(thread, number, openings)
