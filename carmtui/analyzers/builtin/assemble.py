"""For developers: assemble runtime.S into runtime.json."""

import ctypes
import json
import subprocess
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from carmtui.analyzers.builtin import layout
from carmtui.analyzers.builtin.layout import Area, Bank, Directory, Name, Saved, Simulator, Window
from carmtui.analyzers.builtin.task import Syscall

_SOURCE = Path(__file__).with_name("runtime.S")
_STRUCTURES = (Area, Bank, Directory, Name, Saved, Simulator, Window)


def assemble() -> dict[str, object]:
    definitions = [f"--defsym={name}={value}" for name, value in _constants().items()]
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run(["as", "--64", *definitions, "-o", output.name, _SOURCE], check=True)
        with Path(output.name).open("rb") as stream:
            elf = ELFFile(stream)
            assert not elf.has_section(".rela.text"), "runtime.S uses an undefined name"
            text, table = elf.get_section_by_name(".text"), elf.get_section_by_name(".symtab")
            assert text and isinstance(table, SymbolTableSection)
            symbols = (s for s in table.iter_symbols() if s.name and s["st_shndx"] != "SHN_ABS")
            labels = {symbol.name: symbol["st_value"] for symbol in symbols}
            code = text.data().hex()
    return {"code": code, "labels": labels}


def _constants() -> dict[str, int]:
    constants = {"RECENT_KEYS": layout.RECENT_KEYS, "RECENT_ENTRIES": layout.RECENT_ENTRIES}
    for structure in _STRUCTURES:
        constants[f"{structure.__name__}.size"] = ctypes.sizeof(structure)
        for name, *_ in structure._fields_:
            constants[f"{structure.__name__}.{name}"] = getattr(structure, name).offset
    for enumeration in (layout.Request, layout.Mark, Syscall):
        constants |= {f"{enumeration.__name__}.{each.name}": each.value for each in enumeration}
    return constants


if __name__ == "__main__":
    _SOURCE.with_suffix(".json").write_text(json.dumps(assemble(), indent=1) + "\n")
