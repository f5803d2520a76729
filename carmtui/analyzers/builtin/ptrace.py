"""The kernel's ptrace interface, on x86-64."""

import ctypes
import os
from enum import IntEnum

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)

_CONT, _SINGLESTEP, _GETREGS, _SETREGS, _DETACH, _SYSCALL = 7, 9, 12, 13, 17, 24
_GETEVENTMSG, _GETSIGINFO, _SETSIGINFO = 0x4201, 0x4202, 0x4203
_SEIZE, _INTERRUPT, _LISTEN, _GETSIGMASK, _SETSIGMASK = 0x4206, 0x4207, 0x4208, 0x420A, 0x420B
_TRACESYSGOOD, _EXITKILL = 1, 1 << 20

# For waitpid: all kinds of task, but not the children of this process's other threads.
WAIT_FLAGS = 0x40000000 | 0x20000000
SYSCALL_STOP = 0x85
NO_SYSCALL = 2**64 - 1  # in `orig_rax`: the kernel has nothing to restart


class Event(IntEnum):
    FORK = 1
    VFORK = 2
    CLONE = 3
    EXEC = 4
    EXIT = 6
    STOP = 128


class Registers(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_uint64)
        for name in (
            *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx"),
            *("rdx", "rsi", "rdi", "orig_rax", "rip", "cs", "eflags", "rsp", "ss", "fs_base"),
            *("gs_base", "ds", "es", "fs", "gs"),
        )
    )

    def copy(self) -> "Registers":
        return Registers.from_buffer_copy(self)


class SignalInfo(ctypes.Structure):
    _fields_ = (
        ("number", ctypes.c_int),
        ("errno", ctypes.c_int),
        ("code", ctypes.c_int),  # positive if the kernel raised it
        ("address", ctypes.c_uint64),  # of a fault
        ("rest", ctypes.c_uint64 * 13),
    )


def last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))


def _request(request: int, tid: int, address: int = 0, data: object = 0) -> None:
    if _libc.ptrace(request, tid, address, data) == -1:
        raise last_error()


def seize(tid: int) -> None:
    """Trace a task and all that it starts. They are killed if the calling thread ends."""
    events = sum(1 << event for event in Event if event is not Event.STOP)
    _request(_SEIZE, tid, 0, events | _TRACESYSGOOD | _EXITKILL)


def proceed(tid: int, signal: int = 0) -> None:
    _request(_CONT, tid, 0, signal)


def step(tid: int) -> None:
    _request(_SINGLESTEP, tid)


def proceed_to_syscall(tid: int) -> None:
    _request(_SYSCALL, tid)


def interrupt(tid: int) -> None:
    """Make a task stop before it next runs its own code."""
    _request(_INTERRUPT, tid)


def listen(tid: int) -> None:
    """Leave a task stopped by job control, until it gets SIGCONT."""
    _request(_LISTEN, tid)


def detach(tid: int) -> None:
    _request(_DETACH, tid)


def registers(tid: int) -> Registers:
    values = Registers()
    _request(_GETREGS, tid, 0, ctypes.byref(values))
    return values


def set_registers(tid: int, values: Registers) -> None:
    _request(_SETREGS, tid, 0, ctypes.byref(values))


def signal_info(tid: int) -> SignalInfo:
    info = SignalInfo()
    _request(_GETSIGINFO, tid, 0, ctypes.byref(info))
    return info


def set_signal_info(tid: int, info: SignalInfo) -> None:
    _request(_SETSIGINFO, tid, 0, ctypes.byref(info))


def signal_mask(tid: int) -> int:
    mask = ctypes.c_uint64()
    _request(_GETSIGMASK, tid, 8, ctypes.byref(mask))
    return mask.value


def set_signal_mask(tid: int, mask: int) -> None:
    _request(_SETSIGMASK, tid, 8, ctypes.byref(ctypes.c_uint64(mask)))


def event_message(tid: int) -> int:
    message = ctypes.c_uint64()
    _request(_GETEVENTMSG, tid, 0, ctypes.byref(message))
    return message.value
