"""Cross compilers, assemblers and emulators, for the tests of other architectures."""

import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

_THEAD_SOURCE = ".option arch, rv64gc_xtheadvector\nth.vsetvli t0, t0, e8, m1\n"


def tool(name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    return name


def compiler(arch):
    return tool(f"{arch}-linux-gnu-gcc")


def emulator(arch, vector_bytes=None):
    """Without a length, a CPU that has no scalable vectors."""
    if arch == "aarch64":
        cpu = f"max,sve-default-vector-length={vector_bytes}" if vector_bytes else "cortex-a72"
    else:
        cpu = (
            f"rv64,v=true,vext_spec=v1.0,vlen={8 * vector_bytes}"
            if vector_bytes
            else "rv64,v=false"
        )
    return (tool(f"qemu-{arch}"), "-cpu", cpu)


def binutils(arch):
    """The prefix of an architecture's assembler and disassembler."""
    return tool(f"{arch}-linux-gnu-as").removesuffix("as")


@functools.cache
def binutils_for_rvv07():
    for prefix in ("riscv64-linux-gnu-", "riscv64-conda-linux-gnu-"):
        if shutil.which(f"{prefix}as"):
            command = [f"{prefix}as", "-o", "/dev/null"]
            if not subprocess.run(
                command, input=_THEAD_SOURCE.encode(), capture_output=True
            ).returncode:
                return prefix
    pytest.skip("rvv0.7 needs RISC-V binutils 2.42: conda-forge has binutils_impl_linux-riscv64")


def _output(prefix, source, command):
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(
            [f"{prefix}as", "-o", "a.o"], input=source.encode(), cwd=directory, check=True
        )
        subprocess.run([*command, "a.o", "out"], cwd=directory, check=True)
        return Path(directory, "out").read_bytes()


def assemble(prefix, source):
    """The machine code of `source`."""
    return _output(prefix, f"{source}\n", [f"{prefix}objcopy", "-O", "binary", "-j", ".text"])


def disassemble(prefix, source):
    """Each function's instructions, as (address, mnemonic, operands)."""
    listing = _output(
        prefix, source, ["sh", "-c", f'{prefix}objdump -d --no-show-raw-insn "$0" > "$1"']
    )
    functions = {}
    for line in listing.decode().splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <([^.].*)>:", line):
            instructions = functions.setdefault(label[1], [])
        elif found := re.match(r"\s*([0-9a-f]+):\t(\S+)\s*(.*)", line):
            instructions.append((int(found[1], 16), found[2], found[3]))
    return functions


def inner_loop(instructions):
    """The instructions from the target of the first backward jump up to that jump."""
    for address, mnemonic, operands in instructions:
        target = re.search(r"\b([0-9a-f]+) <", operands)
        if mnemonic[0] in "bj" and target and int(target[1], 16) < address:
            return [each for each in instructions if int(target[1], 16) <= each[0] <= address]
    raise AssertionError("no loop")


def run_function(arch, code, vector_bytes=None):
    """The exit status of a program that exits with what `code` returns."""
    call = {"aarch64": "bl f\nmov x8, #93\nsvc 0", "riscv64": "call f\nli a7, 93\necall"}[arch]
    source = "\n".join([".globl _start", "_start:", call, "f:", *code, ""])
    with tempfile.TemporaryDirectory() as directory:
        build = [compiler(arch), "-nostdlib", "-static", "-x", "assembler", "-", "-o", "a"]
        subprocess.run(build, input=source.encode(), cwd=directory, check=True)
        command = [*emulator(arch, vector_bytes), "./a"]
        return subprocess.run(command, cwd=directory, capture_output=True).returncode
