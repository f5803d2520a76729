"""The memory that we share with all the program's processes.

Translated code and counters live here, so we write and read them without a system call, a fork
copies nothing, and counts outlive a process. It is one sparse file in memory, handed out in pieces.
"""

import ctypes
import errno
import mmap
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from carmtui.analyzers.builtin.ptrace import last_error
from carmtui.analyzers.native import system

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = (*[ctypes.c_size_t] * 2, *[ctypes.c_int] * 3, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
_libc.fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_long, ctypes.c_long)
_PUNCH_HOLE = 3
_CLOSE_ON_EXEC = 1


class Piece(NamedTuple):
    offset: int
    size: int


class Pool:
    def __init__(self) -> None:
        self._descriptor = system.call("memfd_create", b"carmtui", _CLOSE_ON_EXEC)
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        self._size = 0
        self._free: defaultdict[int, list[Piece]] = defaultdict(list)
        self._views: dict[Piece, tuple[int, int]] = {}

    def allocate(self, size: int) -> Piece:
        """Zeroed memory, which costs nothing until it is touched."""
        size += -size % mmap.PAGESIZE
        if self._free[size]:
            return self._free[size].pop()
        piece = Piece(self._size, size)
        self._size += size
        os.ftruncate(self._descriptor, self._size)
        return piece

    def free(self, piece: Piece) -> None:
        if piece in self._views:
            _libc.munmap(*self._views.pop(piece))
        self.clear(piece)
        self._free[piece.size].append(piece)

    def clear(self, piece: Piece) -> None:
        _libc.fallocate(self._descriptor, _PUNCH_HOLE, *piece)

    def view(self, piece: Piece, size: int | None = None) -> memoryview:
        """Its first `size` bytes, until it is freed. (mmap.mmap would hold a descriptor.)"""
        size = size or piece.size
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        address = _libc.mmap(0, size, protection, mmap.MAP_SHARED, self._descriptor, piece.offset)
        if address == -1:
            raise last_error()
        self._views[piece] = (address, size)
        return memoryview((ctypes.c_char * size).from_address(address)).cast("B")

    def touched(self, piece: Piece) -> Iterator[tuple[int, bytes]]:
        """The stretches of a piece that were ever used: their offset in it, and their bytes."""
        position, end = piece.offset, piece.offset + piece.size
        while (start := self._next_data(position)) < end:
            position = min(os.lseek(self._descriptor, start, os.SEEK_HOLE), end)
            yield start - piece.offset, os.pread(self._descriptor, position - start, start)

    def close(self) -> None:
        for view in self._views.values():
            _libc.munmap(*view)
        os.close(self._descriptor)

    def _next_data(self, position: int) -> int:
        try:
            return os.lseek(self._descriptor, position, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return self._size
