"""The system calls and /proc files that the standard library has no function for."""

import ctypes
import os
from collections.abc import Iterator

_NUMBERS = {
    "prctl": (157, 167),
    "tee": (276, 77),
    "ptrace": (101, 117),
    "perf_event_open": (298, 241),
    "memfd_create": (319, 279),  # missing from Pythons that were built against an old C library
}
# AArch64 and RISC-V share the second number.
_COLUMN = 0 if os.uname().machine == "x86_64" else 1
_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long


def call(name: str, *arguments: object) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = _libc.syscall(ctypes.c_long(_NUMBERS[name][_COLUMN]), *words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def read_proc(path: str) -> bytes:
    """A file under /proc; empty once its process has gone."""
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError:
        return b""


def threads_of(process: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{process}/task")]  # noqa: PTH208
    except OSError:
        return []


def descendants(process: int) -> Iterator[int]:
    for thread in threads_of(process):
        for child in map(int, read_proc(f"{process}/task/{thread}/children").split()):
            yield child
            yield from descendants(child)
