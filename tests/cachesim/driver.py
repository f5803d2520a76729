"""The C core, loaded into the test process and fed with made-up accesses."""

import ctypes
import functools
from collections import Counter

import numpy as np

from carmtui import toolchain
from carmtui.analyzers.cachesim.build import build_library
from carmtui.analyzers.cachesim.geometry import Hierarchy, Seat
from carmtui.analyzers.cachesim.ledger import ACCESS, BATCH, COUNTS, SITE_SHIFT


class _Thread(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("cursor", "full", "context")]


@functools.cache
def core():
    library = ctypes.CDLL(build_library(toolchain.choose_compiler()))
    library.sim_open.restype = ctypes.c_void_p
    library.sim_thread_begin.argtypes = ctypes.c_void_p, ctypes.c_uint64
    library.sim_thread_begin.restype = ctypes.POINTER(_Thread)
    return library


def one_cpu(*caches):
    return Hierarchy(tuple(f"L{n + 1}" for n in range(len(caches))), (Seat(None, caches),))


def tag(site, size, kind):
    return site << SITE_SHIFT | kind << 8 | size - 1


def records(trace):
    return np.array([(at, tag(site, size, kind), 0) for at, size, kind, site in trace], ACCESS)


class Process:
    def __init__(self, ledger_path):
        self.sim = core().sim_open(ledger_path.encode())

    def thread(self, context=0):
        return Thread(core().sim_thread_begin(self.sim, context))


class Thread:
    def __init__(self, pointer):
        self.pointer = pointer

    def feed(self, accesses, batch=BATCH):
        state = self.pointer.contents
        for start in range(0, len(accesses), batch):
            part = accesses[start : start + batch].tobytes()
            ctypes.memmove(state.cursor, part, len(part))
            state.cursor += len(part)
            core().sim_drain(self.pointer)

    def flush(self):
        core().sim_flush(self.pointer)

    def end(self):
        core().sim_thread_end(self.pointer)


def counts_of(rows):
    """In the form that the reference gives."""
    counts = Counter()
    for row in rows:
        site = int(row["site"])
        for name in ("accesses", "streamed_bytes"):
            counts[site, 0, name] += int(row[name])
        for (depth, kind), count in np.ndenumerate(row["levels"]):
            counts[site, depth, COUNTS[kind]] += int(count)
    return +counts
