"""The data that runtime.S, translated code and the tracer share."""

import ctypes
from enum import IntEnum

MAX_COUNTERS = 1 << 21
MAX_WINDOWS = 1 << 14
MAX_THREADS = 1 << 14  # alive at once in a process
MAX_NAMES = 1 << 13  # of regions, for each thread
MAX_BANKS = 1 << 14  # for each thread
BANK_BYTES = 8 * MAX_COUNTERS

_Word = ctypes.c_uint64


def _words(*names: str) -> tuple[tuple[str, type[_Word]], ...]:
    return tuple((name, _Word) for name in names)


class Request(IntEnum):
    """Why a thread has stopped itself."""

    LOOKUP = 1  # `target` has no translation; the answer goes in `next`
    SYSCALL = 2  # this one concerns the engine
    STEP = 3  # the instruction at `target` cannot be translated
    NAME = 4  # a marker names a region that is new to this thread
    BANK = 5  # the thread at `subject` has no counters for its present regions
    DOORBELL = 6  # the tracer asked for it


class Mark(IntEnum):
    """The ids of SSC marks: those of carm_roi.h, of the CARM Tool's header, and of Intel SDE."""

    BEGIN = 0x4A1
    END = 0x4A2
    CARM_BEGIN = 0xFACE
    CARM_END = 0xDEAD
    SDE_BEGIN = 0x111
    SDE_END = 0x222


class Doorbell(IntEnum):
    """Where the tracer wants a running thread to stop."""

    BEFORE_SYSCALL = 2
    ON_LEAVING = 3  # the runtime, for a system call too


class Window(ctypes.Structure):
    """A range of the program's code, and where its image is. Empty if `end` is 0."""

    _fields_ = _words("start", "end", "image")


class Directory(ctypes.Structure):
    """What the threads of a process share."""

    _fields_ = (*_words("threads", "sim", "count"), ("windows", Window * MAX_WINDOWS))


DIRECTORY_BYTES = ctypes.sizeof(Directory)


SIMULATOR_CALLS = ("sim_open", "sim_thread_begin", "sim_drain", "sim_thread_end", "sim_flush")


class Simulator(ctypes.Structure):
    """The distances from this to the core's functions; all 0 without a simulation."""

    _fields_ = (*_words(*SIMULATOR_CALLS), ("ledger_path", ctypes.c_char * 128))


class Name(ctypes.Structure):
    """A region that a thread has met. While it is open, `active` is one of its two tokens."""

    _fields_ = _words("key", "depth", "active", "serial_token", "parallel_token")


class Bank(ctypes.Structure):
    _fields_ = _words("key", "address")


class Saved(ctypes.Structure):
    """The program's registers, while its thread is in the runtime."""

    _fields_ = _words(
        *("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "rsp"),
        "flags",  # ah as lahf sets it, and the overflow flag in al
    )


# The runtime's entry points. Translated code jumps through these fields, so it needs no address.
ROUTINES = ("lookup", "missed", "changed", "system_call", "step", "mark", "drain")


class Area(ctypes.Structure):
    """A thread's own memory, at the base of its gs segment. Its first counters follow it."""

    _fields_ = (
        ("spill", _Word * 16),  # borrowed registers, by their number
        *_words("target", "next"),  # an address in the program, and its translation
        *_words("bank", "key"),  # the counters for the present regions, and their name
        *_words("elements"),  # the lanes or repetitions of the instruction at hand
        ("loans", _Word * 2),  # the registers that a traced block has borrowed
        *_words("cursor", "negated_full", "sim_thread"),  # of the cache simulator
        *_words("is_guest"),  # in its parent's memory, after vfork
        *_words(*(f"to_{routine}" for routine in ROUTINES)),
        *_words("request", "subject", "doorbell", "address", "directory"),
        ("saved", Saved),
        # The present regions are the sum of `salt` and of `tokens` along the chain of creators.
        *_words("salt", "tokens", "creator", "name_count", "bank_count", "dependent_count"),
        ("stack", _Word * 2048),
        ("names", Name * MAX_NAMES),
        ("banks", Bank * MAX_BANKS),
        ("dependents", _Word * MAX_THREADS),  # the areas of its descendants; 0 is a gap
    )


# Recent lookups, by the low 16 bits of the address: its negation, and its translation.
RECENT_KEYS = 1 << 20
RECENT_ENTRIES = RECENT_KEYS + (8 << 16)
COUNTERS = RECENT_ENTRIES + (8 << 16)
AREA_BYTES = COUNTERS + BANK_BYTES

# The general registers, by their number in an instruction.
REGISTER_NAMES = (
    *("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"),
    *(f"r{number}" for number in range(8, 16)),
)
RAX, RCX, RSP, R11 = 0, 1, 4, 11
