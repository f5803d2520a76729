"""DWARF line tables, read only where they are asked about.

pyelftools would load all debug information and take minutes over a large C++ program. Here it
parses headers alone. A search for the opcode that sets an address finds the few units to run.
"""

import functools
import io
import os
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from elftools.common.utils import struct_parse
from elftools.dwarf.structs import DWARFStructs
from elftools.elf.elffile import ELFFile

_SET_ADDRESS = re.compile(rb"\x00\x09\x02(?=(.{8}))", re.DOTALL)
_CANDIDATES = 4  # those bytes may also stand in other opcodes' operands
_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = range(5)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _NEW_ADDRESS = 1, 2
_LONG_LENGTH = b"\xff" * 4


class Row(NamedTuple):
    address: int
    file: str
    line: int  # 0 for code that belongs to no line


class LineTable:
    def __init__(self, elf: ELFFile) -> None:
        self._elf = elf
        self._data = self._section(".debug_line")
        self._units = list(_unit_starts(self._data))
        self._sequences_of = functools.lru_cache(_CANDIDATES)(self._read_unit)
        positions, addresses = array("Q"), bytearray()
        for match in _SET_ADDRESS.finditer(self._data):
            positions.append(match.start())
            addresses += match[1]
        order = np.argsort(np.frombuffer(addresses, "<u8"))
        self._addresses = np.frombuffer(addresses, "<u8")[order]
        self._positions = np.array(positions, np.int64)[order]

    def sequence_at(self, address: int) -> list[Row]:
        """The rows of the stretch of code that holds an address, in the order of addresses."""
        end = np.searchsorted(self._addresses, np.uint64(address), "right")
        for position in self._positions[max(0, end - _CANDIDATES) : end][::-1].tolist():
            unit = self._units[bisect_right(self._units, position) - 1]
            for rows in self._sequences_of(unit):
                # The linker leaves the functions that it drops at address 0.
                if 0 < rows[0].address <= address < rows[-1].address:
                    return rows
        return []

    def _section(self, name: str) -> bytes:
        section = self._elf.get_section_by_name(name)
        return section.data() if section else b""

    def _read_unit(self, start: int) -> list[list[Row]]:
        is_long = self._data.startswith(_LONG_LENGTH, start)
        structs = DWARFStructs(True, dwarf_format=64 if is_long else 32, address_size=8)
        stream = io.BytesIO(self._data)
        header = struct_parse(structs.Dwarf_lineprog_header, stream, start)
        end = start + structs.initial_length_field_size() + header["unit_length"]
        return list(_run(self._data[stream.tell() : end], header, self._files(header)))

    def _files(self, header: Any) -> list[str]:
        if header["version"] < 5:
            folders = [b"", *header["include_directory"]]
            files = [(0, b""), *((each.dir_index, each.name) for each in header["file_entry"])]
        else:
            strings = self._section(".debug_line_str")

            def path_of(entry: Any) -> bytes:
                path: bytes | int = entry["DW_LNCT_path"]
                return path if isinstance(path, bytes) else strings[path : strings.index(0, path)]

            folders = [path_of(each) for each in header["directories"]]
            folders[1:] = (os.path.join(folders[0], each) for each in folders[1:])  # noqa: PTH118
            files = [
                (f.get("DW_LNCT_directory_index", 0), path_of(f)) for f in header["file_names"]
            ]
        paths = (os.path.join(folders[folder], name) for folder, name in files)  # noqa: PTH118
        return [os.path.normpath(path).decode(errors="backslashreplace") for path in paths]


def _unit_starts(data: bytes) -> Iterator[int]:
    start = 0
    while start < len(data):
        yield start
        length_at, width = (start + 4, 8) if data.startswith(_LONG_LENGTH, start) else (start, 4)
        start = length_at + width + int.from_bytes(data[length_at : length_at + width], "little")


def _run(program: bytes, header: Any, files: list[str]) -> Iterator[list[Row]]:
    """The state machine of DWARF 5, section 6.2, for addresses, files and lines."""
    first_special, line_base, line_range, step = (
        header[field]
        for field in ("opcode_base", "line_base", "line_range", "minimum_instruction_length")
    )
    codes = iter(program)
    rows: list[Row] = []
    address, file, line = 0, 1, 1
    for code in codes:
        if code >= first_special:
            steps, lines = divmod(code - first_special, line_range)
            address += steps * step
            line += line_base + lines
            rows.append(Row(address, files[file], line))
        elif code == _EXTENDED:
            kind, *operand = (next(codes, 0) for _ in range(_number(codes)))
            if kind == _NEW_ADDRESS:
                address = int.from_bytes(operand, "little")
            elif kind == _END_SEQUENCE:
                yield [*rows, Row(address, "", 0)]
                rows, address, file, line = [], 0, 1, 1
        elif code == _COPY:
            rows.append(Row(address, files[file], line))
        elif code == _ADVANCE_PC:
            address += _number(codes) * step
        elif code == _ADVANCE_LINE:
            line += _number(codes, is_signed=True)
        elif code == _SET_FILE:
            file = _number(codes)
        elif code == _CONST_ADD_PC:
            address += (255 - first_special) // line_range * step
        elif code == _FIXED_ADVANCE_PC:
            address += next(codes, 0) + (next(codes, 0) << 8)
        else:
            for _ in range(header["standard_opcode_lengths"][code - 1]):
                _number(codes)


def _number(codes: Iterator[int], is_signed: bool = False) -> int:
    """A LEB128 number."""
    value = shift = 0
    for byte in codes:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value - (1 << shift) if is_signed and byte & 0x40 else value
    return value
