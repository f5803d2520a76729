import re
import signal
from fractions import Fraction
from itertools import pairwise

import pytest

from carmtui.kernels.isas import vector_length_probe
from carmtui.kernels.outline import generate, sources
from carmtui.kernels.patterns import patterns
from carmtui.kernels.spec import ELEMENT_BYTES, Spec, Target
from tests import cross
from tests.kernels.checking import all_specs, check_kernels

LETTER_BYTES = {"b": 1, "h": 2, "w": 4, "d": 8}


def specs_of(isa, register_bytes=None, lmul=1, precisions=ELEMENT_BYTES):
    targets = [Target(isa, precision, register_bytes, lmul) for precision in precisions]
    return [spec for target in targets for spec in all_specs(target)]


def run(specs, vector_bytes):
    check_kernels(specs, cross.compiler("riscv64"), cross.emulator("riscv64", vector_bytes))


def test_scalar_kernels_do_their_declared_work():
    run(specs_of("riscvscalar"), None)


@pytest.mark.parametrize("vector_bytes", [16, 32])
def test_vector_kernels_do_their_declared_work(vector_bytes):
    run(specs_of("rvv1.0", vector_bytes), vector_bytes)


@pytest.mark.parametrize(
    ("register_bytes", "lmul", "precision"), [(16, 2, "dp"), (64, 8, "dp"), (12, 1, "sp")]
)
def test_register_groups_and_part_of_a_register(register_bytes, lmul, precision):
    run(specs_of("rvv1.0", register_bytes, lmul, [precision]), 64)


def test_far_slots_and_a_body_beyond_the_reach_of_a_branch():
    scalar, vector = Target("riscvscalar", "dp"), Target("rvv1.0", "sp", 16)
    specs = [Spec(target, (), patterns(300, 1)[0]) for target in (scalar, vector)]
    run([*specs, Spec(scalar, ("add",), patterns(1, 0)[0], Fraction(2000))], 16)


@pytest.mark.parametrize("vector_bytes", [16, 64])
def test_the_vector_length_is_probed(vector_bytes):
    code = vector_length_probe("rvv1.0")
    assert cross.run_function("riscv64", code, vector_bytes) == vector_bytes


def test_the_draft_is_not_mistaken_for_version_1():
    code = cross.assemble(cross.binutils_for_rvv07(), "\n".join(vector_length_probe("rvv0.7")))
    assert cross.run_function("riscv64", [f".byte {byte}" for byte in code], 16) == -signal.SIGILL


def vector_shape(instructions):
    """Elements and their bytes, as the kernel asks for them."""
    for (_, _, length), (_, mnemonic, setting) in pairwise(instructions):
        if mnemonic.endswith("vsetvli"):
            return int(length.split(",")[1], 0), int(re.search(r",e(\d+),", setting)[1]) // 8
    return None, None


def count(instructions):
    """(operations, bytes loaded, bytes stored), from the disassembler's text alone."""
    elements, element_bytes = vector_shape(instructions)
    totals = {"operations": 0, "l": 0, "s": 0}
    for _, mnemonic, operands in cross.inner_loop(instructions):
        mnemonic = mnemonic.removeprefix("th.")
        if access := re.fullmatch(r"v([ls])e(\d*)\.v", mnemonic):
            totals[access[1]] += elements * (int(access[2] or 0) // 8 or element_bytes)
        elif access := re.fullmatch(r"f?([ls])([bhwd])", mnemonic):
            totals[access[1]] += LETTER_BYTES[access[2]]
        elif operands.startswith(("a", "t")):  # the pointers
            continue
        elif operation := re.fullmatch(r"(v?)f?(add|mul|div|madd|macc)(w|\.[sd]|\.vv)?", mnemonic):
            lanes = elements if operation[1] else 1
            totals["operations"] += lanes * (2 if operation[2] in ("madd", "macc") else 1)
    return tuple(totals.values())


@pytest.mark.parametrize(
    ("isa", "register_bytes", "lmul"),
    [("riscvscalar", None, 1), ("rvv1.0", 32, 2), ("rvv0.7", 16, 1), ("rvv0.7", 32, 8)],
)
def test_counts_match_the_disassembly(isa, register_bytes, lmul):
    prefix = cross.binutils_for_rvv07() if isa == "rvv0.7" else cross.binutils("riscv64")
    kernels = [generate(spec) for spec in specs_of(isa, register_bytes, lmul)]
    functions = cross.disassemble(prefix, "".join(sources(kernels).values()))
    for kernel in kernels:
        counted = count(functions[kernel.spec.name])
        assert counted == (kernel.flops, kernel.load_bytes, kernel.store_bytes), kernel.spec.name
