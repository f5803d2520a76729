"""Source files and lines, from a module's debug information."""

import re
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

from carmtui.analyzers.symbols import Module

_PATIENCE_S = 30
_LOCATION = re.compile(r"(?!\?\?)(.+):([1-9]\d*)(?: \(discriminator \d+\))?")
_LIBRARY_HEADER = re.compile(r"^/usr/include/|/include/c\+\+/|/lib(64)?/(gcc|clang)/")


class SourceLine(NamedTuple):
    file: str
    line: int


def source_lines(module: Module, addresses: Iterable[int]) -> dict[int, list[SourceLine]]:
    """For each address that has one: its line, then the lines that it was inlined at.

    Lines in the compiler's and the system's headers are left out, unless there are no others.
    binutils does the reading, since Python would take minutes over a large C++ program.
    """
    if not module.has_line_table or module.path is None:
        return {}
    try:
        answer = subprocess.run(
            ["addr2line", "--addresses", "--inlines", f"--exe={module.path}"],
            input="".join(f"{address:#x}\n" for address in addresses),
            capture_output=True,
            errors="backslashreplace",
            timeout=_PATIENCE_S,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    found = {}
    for paragraph in re.split(r"^0x(?=[0-9a-f]+$)", answer, flags=re.MULTILINE)[1:]:
        address, *lines = paragraph.splitlines()
        matches = filter(None, map(_LOCATION.fullmatch, lines))
        if chain := [SourceLine(match[1], int(match[2])) for match in matches]:
            own = [each for each in chain if not _LIBRARY_HEADER.search(each.file)]
            found[int(address, 16)] = own or chain
    return found
