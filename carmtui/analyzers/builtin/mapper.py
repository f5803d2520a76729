"""Putting pieces of the pool into a process."""

import mmap
import os
from typing import NamedTuple

from carmtui.analyzers.builtin import ptrace, runtime
from carmtui.analyzers.builtin.pool import Piece, Pool
from carmtui.analyzers.builtin.task import Syscall, Task
from carmtui.errors import MeasurementError

_SYSCALL = bytes.fromhex("0f05")
_MAY_MOVE, _FIXED = 1, 2
_RED_ZONE = 128


class Mapper(NamedTuple):
    """The process has the pool's first piece, the runtime, at `anchor`.

    Other pieces are duplicates of that mapping, made longer. So the process holds no descriptor of
    ours, and may give up its right to open files.
    """

    anchor: int
    size: int

    def label(self, name: str) -> int:
        return self.anchor + runtime.LABELS[name]

    def call(self, task: Task, number: int, *arguments: int) -> int:
        return task.call(self.label("at_syscall"), number, *arguments)

    def map(self, task: Task, piece: Piece) -> int:
        whole = self.call(task, Syscall.MREMAP, self.anchor, 0, sum(piece), _MAY_MOVE)
        self.unmap(task, whole, piece.offset)
        return whole + piece.offset

    def map_at(self, task: Task, piece: Piece, address: int) -> bool:
        """False if another thread has just taken the place."""
        size, flags = piece.size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        reserved = self.call(task, Syscall.MMAP, address, size, 0, flags, -1, 0)
        if reserved != address:
            self.unmap(task, reserved, size)
            return False
        self.call(
            task, Syscall.MREMAP, self.map(task, piece), size, size, _MAY_MOVE | _FIXED, address
        )
        return True

    def unmap(self, task: Task, address: int, size: int) -> None:
        self.call(task, Syscall.MUNMAP, address, size)


def attach(task: Task, pool: Pool, first: Piece) -> Mapper:
    """Map the runtime into a process that has just started a program."""
    registers = ptrace.registers(task.tid)
    path = os.fsencode(pool.path) + b"\0"
    path_address, entry = registers.rsp - _RED_ZONE - len(path), registers.rip
    original = task.read(entry, len(_SYSCALL))
    task.write(entry, _SYSCALL)
    task.write(path_address, path)
    try:
        descriptor = task.call(entry, Syscall.OPEN, path_address, os.O_RDWR)
    except (FileNotFoundError, PermissionError) as error:
        raise MeasurementError(
            "The program starts another one in a container, in a sandbox or as another user, "
            "where it cannot be counted.",
            "Run carmtui itself there, and analyse the inner command.",
        ) from error
    protection = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    anchor = task.call(
        entry, Syscall.MMAP, 0, first.size, protection, mmap.MAP_SHARED, descriptor, 0
    )
    task.call(entry, Syscall.CLOSE, descriptor)
    task.call(entry, Syscall.MADVISE, anchor, first.size, mmap.MADV_DONTDUMP)
    task.write(path_address, bytes(len(path)))
    task.write(entry, original)
    return Mapper(anchor, first.size)
