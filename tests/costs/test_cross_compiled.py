"""Whole libraries that a compiler made, against what the GNU disassembler reads in them."""

import re
import subprocess

import pytest

from carmtui.analyzers.costs import decoder
from tests import cross

IS_ACCESS = {
    "aarch64": r"(ld|st|cas|swp)\w*",
    "riscv64": r"f?[ls][bhwd]u?|(lr|sc|amo\w+)\..*",
}
IS_ARITHMETIC = r"fn?(add|sub|abd|mul|div|sqrt|madd|msub|mla|mls|min|max)(nm)?p?(\.[sd])?"
LINE = re.compile(r"\s*([0-9a-f]+):\t([0-9a-f]+)\s+\t(\S+)\s*(.*)")
# These have no known cost, and the C library uses them on CPUs with memory tags.
TAGS = {"ldg", "stg", "st2g", "stzg", "stz2g"}


@pytest.mark.parametrize("library", ["libm.so.6", "ld-linux-{}.so.1"])
@pytest.mark.parametrize("arch", IS_ACCESS)
def test_every_instruction_is_read_as_objdump_reads_it(arch, library):
    name = library.format({"riscv64": "riscv64-lp64d"}.get(arch, arch))
    path = subprocess.check_output([cross.compiler(arch), f"-print-file-name={name}"], text=True)
    command = [f"{cross.binutils(arch)}objdump", "-d", "-j", ".text", path.strip()]
    lines = LINE.findall(subprocess.check_output(command, text=True))
    lines = [line for line in lines if line[2] not in TAGS]
    instructions = decoder(arch)(b"".join(bytes.fromhex(line[1])[::-1] for line in lines))
    assert len(lines) > 10_000
    for (address, _, mnemonic, operands), instruction in zip(lines, instructions, strict=True):
        cost = instruction.cost
        assert not cost.unclassified, mnemonic
        moves = bool(cost.fixed.load_bytes + cost.fixed.store_bytes or cost.per_element)
        assert moves == bool(re.fullmatch(IS_ACCESS[arch], mnemonic)) or mnemonic == "dc", mnemonic
        assert bool(cost.kind) == bool(re.fullmatch(IS_ARITHMETIC, mnemonic)), mnemonic
        if instruction.target is not None:
            target = int(address, 16) + instruction.target - instruction.offset
            assert f"{target:x} <" in operands
