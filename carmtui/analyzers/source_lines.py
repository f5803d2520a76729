"""Source files and lines, from a module's debug information."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from carmtui.analyzers.line_table import LineTable, Row
from carmtui.analyzers.symbols import Module

_LIBRARY_HEADER = re.compile(r"^/usr/include/|/include/c\+\+/|/lib(64)?/(gcc|clang)/")
_address = attrgetter("address")


class SourceLine(NamedTuple):
    file: str
    line: int


def source_lines(module: Module, addresses: Iterable[int]) -> dict[int, SourceLine]:
    """For each address that has one. Damaged debug information counts as none."""
    found: dict[int, SourceLine] = {}
    if module.debug_file is None:
        return found
    wanted = sorted(addresses)
    starts = module.function_starts(np.array(wanted, np.int64)).tolist()
    with suppress(OSError, ELFError, LookupError, ValueError, ZeroDivisionError):  # noqa: SIM117
        with module.debug_file.open("rb") as file:
            table = LineTable(ELFFile(file))
            for address, start in zip(wanted, starts, strict=True):
                if row := _row_for(table.sequence_at(address), address, start):
                    found[address] = SourceLine(row.file, row.line)
    return found


def _row_for(rows: list[Row], address: int, function_start: int) -> Row | None:
    """Code inlined from the compiler's or the system's headers takes the user's line before it."""
    first = bisect_left(rows, function_start, key=_address)
    end = first + 1 if address == function_start else bisect_right(rows, address, key=_address)
    fallback = None
    for index in reversed(range(first, min(end, len(rows)))):
        row = rows[index]
        if row.line and row.address <= address:
            if not _LIBRARY_HEADER.search(row.file):
                return row
            fallback = fallback or row
    return fallback
