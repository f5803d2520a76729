"""The functions and arrays of a program or library, from its ELF file."""

import ctypes
import functools
import os
import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section
from numpy.typing import NDArray

Addresses = NDArray[np.int64]

# pyelftools takes seconds to parse a large table entry by entry, so NumPy reads these two.
_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("start", "<i8"),
     ("size", "<i8")]
)  # fmt: skip
_RELOCATION = np.dtype([("slot", "<u8"), ("kind", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_OBJECT, _FUNCTION = 1, 2
_GLOBAL_LABEL = 0x10  # what an assembly routine has when it declares no type
_FRAME_HEAD = struct.Struct("<IIi")
_STUB_BYTES = 16
_DEBUG_FILES = Path("/usr/lib/debug/.build-id")
_CLONE_SUFFIX = re.compile(r"\.(constprop|isra|part|lto_priv|llvm)\.\d+|@.*")


class _Symbols(NamedTuple):
    """Sorted by address, one for each address."""

    entries: NDArray[np.void] = np.empty(0, _SYMBOL)
    strings: bytes = b""

    def holding(self, address: int) -> str | None:
        index = np.searchsorted(self.entries["start"], address, "right") - 1
        entry = self.entries[index] if index >= 0 else None
        if entry is None or address >= entry["start"] + max(entry["size"], 1):
            return None
        return _string(self.strings, int(entry["name"]))


class Module:
    """Addresses are the linker's. A file that is gone or unreadable is one nameless function."""

    def __init__(self, path: str | None) -> None:
        self.path = path
        self.debug_file: Path | None = None
        self.marker_code = range(0)
        self._code: list[tuple[int, int, int]] = []  # file offset, size, address
        self._functions = self._objects = _Symbols()
        self._stubs: dict[int, str] = {}
        self._starts: Addresses = np.zeros(1, np.int64)
        if path and Path(path).is_absolute():
            try:
                with Path(path).open("rb") as file:
                    self._read(Path(path), ELFFile(file))
            except (OSError, ELFError, ValueError):
                pass

    def addresses(self, file_offsets: Addresses) -> Addresses:
        addresses = file_offsets.copy()
        for offset, size, address in self._code:
            addresses[(offset <= file_offsets) & (file_offsets < offset + size)] += address - offset
        return addresses

    def function_starts(self, addresses: Addresses) -> Addresses:
        """Where the function around each address begins."""
        return self._starts[np.searchsorted(self._starts, addresses, "right") - 1]

    def symbol(self, start: int) -> str | None:
        """A function's name for the linker. A stub that calls into a library has its target's."""
        return self._stubs.get(start) or self._functions.holding(start)

    def function_name(self, start: int) -> str:
        if self.path is None:
            return "[generated code]"
        symbol = self.symbol(start)
        if symbol is None:
            return Path(self.path).name + (f"+{start:#x}" if start else "")
        return demangle(symbol) + "@plt" * (start in self._stubs)

    def array_name(self, address: int) -> str | None:
        symbol = self._objects.holding(address)
        return symbol and demangle(symbol)

    def _read(self, path: Path, elf: ELFFile) -> None:
        sections = _sections(elf)
        self._code = [
            (section["sh_offset"], section["sh_size"], section["sh_addr"])
            for section in sections.values()
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR
        ]
        if markers := sections.get("carm_roi"):
            self.marker_code = range(markers["sh_addr"], markers["sh_addr"] + markers["sh_size"])
        self.debug_file = _debug_file(path, sections)
        entries, strings = _fullest_symbol_table(sections, self.debug_file)
        kinds = entries["info"] & 15
        is_code = (kinds == _FUNCTION) | (entries["info"] == _GLOBAL_LABEL)
        self._functions = _Symbols(_one_an_address(entries[is_code]), strings)
        self._objects = _Symbols(_one_an_address(entries[kinds == _OBJECT]), strings)
        self._stubs = _stubs(sections)
        self._starts = _starts(self._functions.entries, _unwound(sections), list(self._stubs))


def demangle(symbol: str) -> str:
    """The name as the source has it, without the suffixes of the optimiser's copies."""
    symbol = _CLONE_SUFFIX.sub("", symbol)
    if fortran := re.fullmatch(r"__(\w+)_MOD_(.+)", symbol):
        return f"{fortran[1]}::{fortran[2]}"
    if not symbol.startswith("_Z"):
        return symbol
    runtime = _cpp_runtime()
    text = runtime.__cxa_demangle(symbol.encode(), None, None, None)
    if not text:
        return symbol
    name = ctypes.string_at(text).decode(errors="backslashreplace")
    runtime.free(ctypes.c_void_p(text))
    return name


@functools.cache
def _cpp_runtime() -> ctypes.CDLL:
    runtime = ctypes.CDLL("libstdc++.so.6")  # NumPy has loaded it
    runtime.__cxa_demangle.restype = ctypes.c_void_p
    return runtime


def _string(strings: bytes, start: int) -> str:
    return strings[start : strings.index(0, start)].decode(errors="backslashreplace")


def _table(sections: dict[str, Section], symbols: str, strings: str) -> _Symbols:
    if symbols not in sections or strings not in sections:
        return _Symbols()
    return _Symbols(np.frombuffer(sections[symbols].data(), _SYMBOL), sections[strings].data())


def _sections(elf: ELFFile) -> dict[str, Section]:
    return {section.name: section for section in elf.iter_sections()}


def _debug_file(path: Path, sections: dict[str, Section]) -> Path | None:
    """The file itself, or the one that its debug information was moved to."""
    if ".debug_line" in sections:
        return path
    places = []
    if note := sections.get(".note.gnu.build-id"):
        build_id = note.data()[16:].hex()
        places.append(_DEBUG_FILES / build_id[:2] / f"{build_id[2:]}.debug")
    if link := sections.get(".gnu_debuglink"):
        name = os.fsdecode(link.data().partition(b"\0")[0])
        places += (path.parent / name, path.parent / ".debug" / name)
    return next((place for place in places if os.access(place, os.R_OK)), None)


def _fullest_symbol_table(sections: dict[str, Section], debug_file: Path | None) -> _Symbols:
    if ".symtab" in sections:
        return _table(sections, ".symtab", ".strtab")
    if debug_file:
        with debug_file.open("rb") as file:
            if ".symtab" in (moved := _sections(ELFFile(file))):
                return _table(moved, ".symtab", ".strtab")
    return _table(sections, ".dynsym", ".dynstr")


def _one_an_address(entries: NDArray[np.void]) -> NDArray[np.void]:
    """Of aliases, a weak one is usually the public name, and a local one the least known."""
    entries = entries[(entries["section"] != 0) & (entries["start"] > 0)]
    binding = (entries["info"] >> 4).astype(np.int8)
    entries = entries[np.lexsort((-binding, entries["size"] == 0, entries["start"]))]
    return np.asarray(entries[np.unique(entries["start"], return_index=True)[1]])


def _unwound(sections: dict[str, Section]) -> Addresses:
    """Where functions begin, by the records for exceptions, which stripping leaves in place."""
    starts = []
    if ".symtab" not in sections and (frames := sections.get(".eh_frame")):
        data, address, position = frames.data(), frames["sh_addr"], 0
        while position + _FRAME_HEAD.size <= len(data):
            length, parent, distance = _FRAME_HEAD.unpack_from(data, position)
            if parent:  # a record without one describes no code
                starts.append(address + position + 8 + distance)
            position += 4 + length
    unwound = np.array(starts, np.int64)
    return unwound[unwound > 0]


def _stubs(sections: dict[str, Section]) -> dict[int, str]:
    """The entries of the procedure linkage table, which stand in the order of their slots."""
    stubs = sections.get(".plt.sec") or sections.get(".plt")
    imports = _table(sections, ".dynsym", ".dynstr")
    if not stubs or ".rela.plt" not in sections or not len(imports.entries):
        return {}
    relocations = np.frombuffer(sections[".rela.plt"].data(), _RELOCATION)
    names = imports.entries["name"][relocations["symbol"][np.argsort(relocations["slot"])]]
    first = stubs["sh_addr"] + stubs["sh_size"] - len(names) * _STUB_BYTES
    if first < stubs["sh_addr"]:
        return {}
    return {
        first + index * _STUB_BYTES: _string(imports.strings, name)
        for index, name in enumerate(names.tolist())
        if name
    }


def _starts(functions: NDArray[np.void], unwound: Addresses, stubs: list[int]) -> Addresses:
    """The end of a named function is a start too: what follows it must not take its name."""
    starts = np.concatenate([[0], functions["start"]])
    ends = np.concatenate([[0], functions["start"] + functions["size"]])
    is_outside = unwound >= ends[np.searchsorted(starts, unwound, "right") - 1]
    return np.unique(np.concatenate([starts, ends, unwound[is_outside], np.array(stubs, np.int64)]))
