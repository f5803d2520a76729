"""The memory that every simulated process counts into. core/ledger.h has the same layout."""

import mmap
import os
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carmtui.analyzers.cachesim.geometry import MAX_LEVELS, Hierarchy, Seat
from carmtui.analyzers.native import system
from carmtui.errors import MeasurementError

Rows = NDArray[Any]

ACCESS = np.dtype([("address", "<u8"), ("tag", "<u4"), ("shape", "<u4")])
COUNTS = ("compulsory", "capacity", "conflict", "write_backs")
MISSES, CONFLICT = slice(3), 2  # positions in the above
SITE_SHIFT = 10
BATCH = 1024

_SIZE_BYTES = 1 << 32
_CLOSE_ON_EXEC = 1
_HEADER = struct.Struct("<8Q")
_GEOMETRY = struct.Struct("<6I")
_FAULTS = {
    1: ("The cache simulator ran out of memory.", "Raise `ulimit -v`, or use a smaller input."),
    2: (
        f"The cache simulator's counts outgrew {_SIZE_BYTES >> 30} GiB.",
        "Simulate a run that starts fewer processes or threads.",
    ),
}


class Ledger:
    """A sparse file in memory, which outlives the processes, however they end."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        depth = len(hierarchy.levels)
        self._row = _row_type(depth)
        seats = b"".join(map(_pack_seat, hierarchy.seats))
        self._first_row = _whole_lines(_HEADER.size + len(seats))
        header = _HEADER.pack(
            self._first_row, _SIZE_BYTES, 0, 0, self._row.itemsize, depth, len(hierarchy.seats), 0
        )
        self._file = system.call("memfd_create", b"carmtui-ledger", _CLOSE_ON_EXEC)
        self.path = f"/proc/{os.getpid()}/fd/{self._file}"
        try:
            os.ftruncate(self._file, _SIZE_BYTES)
            self._memory = mmap.mmap(self._file, _SIZE_BYTES)
        except OSError as error:
            os.close(self._file)
            raise MeasurementError(
                f"The cache simulator cannot reserve its address space: {error.strerror}.",
                f"`ulimit -v` and `ulimit -f` must allow {_SIZE_BYTES >> 30} GiB; few are used.",
            ) from error
        self._memory.write(header + seats)

    def close(self) -> None:
        self._memory.close()
        os.close(self._file)

    @property
    def accesses(self) -> int:
        """Simulated so far, to the last million or so."""
        return int(_HEADER.unpack_from(self._memory)[2])

    @property
    def busy_s(self) -> float:
        """The CPU time that all threads have spent simulating."""
        return float(_HEADER.unpack_from(self._memory)[7] / 1e9)

    def check(self) -> None:
        """Raise the fault for which the core ended the program, if it did."""
        if fault := _FAULTS.get(_HEADER.unpack_from(self._memory)[3]):
            raise MeasurementError(*fault)

    def rows(self) -> Rows:
        end = _HEADER.unpack_from(self._memory)[0]
        rows: Rows = np.frombuffer(self._memory[self._first_row : end], self._row)
        # A thread may have been killed while it added a row.
        return rows[rows["accesses"] > 0]

    def sample(self, offset: int) -> Rows:
        batch: Rows = np.frombuffer(self._memory[offset : offset + BATCH * ACCESS.itemsize], ACCESS)
        return np.compress(batch["address"] != 0, batch)


def _whole_lines(size_bytes: int) -> int:
    return -(-size_bytes // 64) * 64


def _row_type(depth: int) -> np.dtype[np.void]:
    fields: list[Any] = [
        ("context", "<u8"),
        ("site", "<u4"),
        ("sample", "<u4"),
        ("accesses", "<i8"),
        ("streamed_bytes", "<i8"),
        ("levels", "<i8", (depth, len(COUNTS))),
    ]
    size_bytes = np.dtype(fields).itemsize
    return np.dtype([*fields, ("padding", "u1", (_whole_lines(size_bytes) - size_bytes,))])


def _pack_seat(seat: Seat) -> bytes:
    caches = b"".join(
        _GEOMETRY.pack(
            c.instance, c.sets, c.ways, c.line_bytes.bit_length() - 1, c.scattered, c.shared
        )
        for c in seat.caches
    )
    cpu = struct.pack("<q", -1 if seat.cpu is None else seat.cpu)
    return cpu + caches.ljust(MAX_LEVELS * _GEOMETRY.size, b"\0")
