"""A script: calls each argument as machine code in a process of its own, and prints its status."""

import ctypes
import mmap
import os
import sys

_SIGILL = 4  # importing `signal` would double the run time of this script


def call(code: bytes) -> int:
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    page.write(code)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    libc = ctypes.CDLL(None, use_errno=True)
    # Making a page executable also brings the instruction cache up to date.
    if libc.mprotect(ctypes.c_void_p(address), mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_EXEC):
        sys.exit(os.strerror(ctypes.get_errno()))
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    libc.signal(_SIGILL, libc._exit)  # a trap leaves no core file and no line in the system log
    ctypes.CFUNCTYPE(None)(address)()
    os._exit(0)


if __name__ == "__main__":
    print(*(call(bytes.fromhex(argument)) for argument in sys.argv[1:]))
