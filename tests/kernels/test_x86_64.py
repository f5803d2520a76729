import os
import re
from itertools import product

import numpy as np
import pytest

from carmtui.kernels.harness import Harness, IllegalInstruction, Job, Tools, build_program
from carmtui.kernels.image import register_image
from carmtui.kernels.isas import ISAS_OF_ARCH
from carmtui.kernels.outline import generate, sources
from carmtui.kernels.spec import ELEMENT_BYTES, Spec, Target
from carmtui.machine.probe import running_isas
from tests import cross
from tests.kernels.checking import all_specs, check_kernels

ISAS = ISAS_OF_ARCH["x86_64"]
SUFFIX_BYTES = {"b": 1, "w": 2, "d": 4, "q": 8, "": 8}


def need(isa):
    if isa not in running_isas(os.uname().machine):
        pytest.skip(f"needs another CPU: this one does not run {isa}")


def register_bytes(mnemonic, register):
    if scalar := re.search("s([sd])$", mnemonic):
        return 4 if scalar[1] == "s" else 8
    if "mm" in register:
        return {"x": 16, "y": 32, "z": 64}[register[1]]
    return SUFFIX_BYTES[
        mnemonic[4] if mnemonic.startswith("movz") else register.strip("%r0123456789")
    ]


def element_bytes(mnemonic, register):
    if "bf16" in mnemonic:
        return 2
    if "mm" not in register:
        return register_bytes(mnemonic, register)
    if mnemonic.lstrip("v").startswith("p"):
        return SUFFIX_BYTES[mnemonic[-1]]
    return 4 if mnemonic.endswith("s") else 8


def count(loop):
    """(operations, bytes loaded, bytes stored), from the disassembler's text alone."""
    operations = loaded = stored = 0
    for _, mnemonic, operands in loop[:-1]:
        first, *_, last = operands.split(",")
        if "(" in first:
            loaded += register_bytes(mnemonic, last)
        elif "(" in last:
            stored += register_bytes(mnemonic, first)
        elif not first.startswith("$"):
            lanes = register_bytes(mnemonic, last) // element_bytes(mnemonic, last)
            operations += lanes * (2 if mnemonic.startswith(("vfmadd", "vdp")) else 1)
    return operations, loaded, stored


@pytest.mark.parametrize("isa", ISAS)
def test_declared_counts_are_those_of_the_disassembly(isa):
    kernels = [generate(s) for each in ELEMENT_BYTES for s in all_specs(Target(isa, each))]
    listing = cross.disassemble(cross.binutils("x86_64"), "".join(sources(kernels).values()))
    for kernel in kernels:
        declared = kernel.flops, kernel.load_bytes, kernel.store_bytes
        assert count(cross.inner_loop(listing[kernel.spec.name])) == declared, kernel.spec.name


@pytest.mark.parametrize(
    ("isa", "precision"),
    [pair for pair in product(ISAS, ELEMENT_BYTES) if all_specs(Target(*pair))],
)
def test_kernels_do_their_declared_work(isa, precision):
    need(isa)
    try:
        check_kernels(all_specs(Target(isa, precision)))
    except IllegalInstruction:
        if precision in ("dp", "sp") and isa in ("avx", "avx2", "avx512"):
            raise
        pytest.skip(f"needs another CPU: this one lacks an instruction of {isa} {precision}")


def test_avx_has_no_fma_and_no_integers():
    assert all("fma" not in spec.ops for spec in all_specs(Target("avx", "dp")))
    assert all_specs(Target("avx", "i32")) == []


@pytest.mark.parametrize(("precision", "dtype"), [("dp", "<f8"), ("sp", "<f4")])
@pytest.mark.parametrize("op", ["add", "mul", "div"])
def test_a_long_run_meets_no_denormal_and_no_infinity(op, precision, dtype):
    need("sse")
    kernel = generate(Spec(Target("sse", precision), (op,)))
    program = build_program(Tools("cc"), sources([kernel]), [kernel.spec.name])
    image = register_image(kernel)
    with Harness(program, [min(os.sched_getaffinity(0))], 8192) as harness:
        harness.write(0, image)
        harness.run([Job(kernel.spec.name, steps=100_000, image_out=4096)])
        values = np.frombuffer(harness.read(4096, len(image)), dtype)
    assert np.all((values > 0.01) & (values < 1e9))
