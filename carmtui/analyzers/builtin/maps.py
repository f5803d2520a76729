"""A process's mappings, and where in them an image fits."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_MIB, _GIB = 1 << 20, 1 << 30
# An image stands well away from its window, to leave the next libraries their usual place.
_DISTANCES = range(256 * _MIB, 1536 * _MIB, 16 * _MIB)
_SLACK = 2 * _MIB  # libraries shift by up to this against each other in the next run
_ROOM_TO_GROW = 64 * _GIB  # for the stack and the heap


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    name: str

    @property
    def module(self) -> str | None:
        is_file = self.name.startswith("/") and not self.name.endswith(" (deleted)")
        return self.name if is_file or self.name == "[vdso]" else None

    @property
    def is_volatile(self) -> bool:
        """Whether it can change without a system call."""
        return "w" in self.permissions or "s" in self.permissions


class Maps:
    def __init__(self, tid: int) -> None:
        # Large processes have thousands of lines, so each is parsed only when it is looked at.
        self._lines = Path(f"/proc/{tid}/maps").read_bytes().splitlines()

    def at(self, address: int) -> Mapping | None:
        mapping = self._first_ending_after(address)
        return mapping if mapping and mapping.start <= address else None

    def has_room(self, start: int, size: int) -> bool:
        """Whether the range is free, and in nobody's way."""
        index = self._index(start)
        if start < 4 * _GIB or index == len(self._lines):
            return False
        above = _parse(self._lines[index])
        below = _parse(self._lines[index - 1]) if index else None
        if above.name == "[vsyscall]" or above.name == "[heap]":
            return False
        if below and below.name == "[heap]" and start - below.end < _ROOM_TO_GROW:
            return False
        return above.start - (start + size) >= (_ROOM_TO_GROW if above.name == "[stack]" else 0)

    def places_near(self, address: int, size: int) -> Iterator[int]:
        starts = [address - size - distance for distance in _DISTANCES]
        starts += [address + distance for distance in _DISTANCES]
        return (start for start in starts if self.has_room(start - _SLACK, size + 2 * _SLACK))

    def _index(self, address: int) -> int:
        return bisect_right(self._lines, address, key=_end)

    def _first_ending_after(self, address: int) -> Mapping | None:
        index = self._index(address)
        return _parse(self._lines[index]) if index < len(self._lines) else None


def _end(line: bytes) -> int:
    return int(line[line.index(b"-") + 1 : line.index(b" ")], 16)


def _parse(line: bytes) -> Mapping:
    addresses, permissions, offset, _, _, *name = os.fsdecode(line).split(maxsplit=5)
    start, end = (int(each, 16) for each in addresses.split("-"))
    return Mapping(start, end, permissions, int(offset, 16), "".join(name))
