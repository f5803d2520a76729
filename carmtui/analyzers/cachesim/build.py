"""The core's sources, for a back end to compile beside its own."""

import os
from importlib.resources import files
from pathlib import Path

from carmtui import toolchain

SOURCES = {
    file.name: file.read_text()
    for file in sorted((files(__package__) / "core").iterdir(), key=lambda file: file.name)
}

_WRITABLE = 2  # such a segment holds only what a dynamic linker would read

# The core must call nothing of the program's, and must leave its vector registers alone.
FLAGS = (
    "-std=gnu11",
    "-O2",
    "-fPIC",
    "-fvisibility=hidden",
    "-ffreestanding",
    "-fno-stack-protector",
    "-fno-tree-vectorize",
    *{
        "x86_64": ("-mgeneral-regs-only",),
        "aarch64": ("-mgeneral-regs-only", "-mno-outline-atomics"),
    }.get(os.uname().machine, ()),
)


def build_library(compiler: str) -> Path:
    flags = (*FLAGS, "-shared", "-nostdlib", "-Wl,-z,defs,-Bsymbolic")
    return toolchain.build(compiler, SOURCES, flags, "cachesim.so")


def flat_core(compiler: str) -> tuple[bytes, dict[str, int]]:
    """The core as an image that runs at any page boundary, and the offsets of its entry points."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with build_library(compiler).open("rb") as file:
        elf = ELFFile(file)
        image = bytearray()
        for segment in elf.iter_segments("PT_LOAD"):
            if not segment["p_flags"] & _WRITABLE:
                image += bytes(segment["p_vaddr"] - len(image)) + segment.data()
        symbols = elf.get_section_by_name(".dynsym")
        assert isinstance(symbols, SymbolTableSection)
        entries = {s.name: s["st_value"] for s in symbols.iter_symbols() if s.name[:4] == "sim_"}
    return bytes(image), entries
