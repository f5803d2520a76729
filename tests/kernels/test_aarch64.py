import re
from fractions import Fraction

import pytest

from carmtui.kernels.isas import vector_length_probe
from carmtui.kernels.outline import generate, sources
from carmtui.kernels.patterns import patterns
from carmtui.kernels.spec import ELEMENT_BYTES, Spec, Target
from tests import cross
from tests.kernels.checking import all_specs, check_kernels

LETTER_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}


def specs_of(isa, register_bytes=None, precisions=ELEMENT_BYTES):
    return [spec for each in precisions for spec in all_specs(Target(isa, each, register_bytes))]


def run(specs, vector_bytes):
    check_kernels(specs, cross.compiler("aarch64"), cross.emulator("aarch64", vector_bytes))


@pytest.mark.parametrize("isa", ["armscalar", "neon"])
def test_fixed_width_kernels_do_their_declared_work(isa):
    run(specs_of(isa), 16)


@pytest.mark.parametrize("vector_bytes", [16, 64])
def test_sve_kernels_do_their_declared_work(vector_bytes):
    run(specs_of("sve", vector_bytes), vector_bytes)


@pytest.mark.parametrize(("register_bytes", "precision"), [(32, "dp"), (24, "sp")])
def test_sve_can_use_part_of_a_register(register_bytes, precision):
    run(specs_of("sve", register_bytes, [precision]), 128)


def test_clang_assembles_them_too():
    cross.compiler("aarch64")  # for its linker and C library
    specs = [*specs_of("neon", None, ["dp", "bf16"]), *specs_of("sve", 48, ["dp", "bf16"])]
    clang = f"{cross.tool('clang')} --target=aarch64-linux-gnu"
    check_kernels(specs, clang, cross.emulator("aarch64", 48))


def test_slots_beyond_an_immediate_offset():
    far = patterns(4200, 0)[0]
    targets = (Target("armscalar", "i8"), Target("neon", "dp"), Target("sve", "dp", 256))
    long_body = Spec(Target("armscalar", "dp"), ("add",), patterns(1, 0)[0], Fraction(9000))
    run([*(Spec(target, (), far) for target in targets), long_body], 256)


@pytest.mark.parametrize("vector_bytes", [16, 48, 64])
def test_the_vector_length_is_probed(vector_bytes):
    assert cross.run_function("aarch64", vector_length_probe("sve"), vector_bytes) == vector_bytes


def count(loop, sve_bytes):
    """(operations, bytes loaded, bytes stored), from the disassembler's text alone."""
    operations = loaded = stored = 0
    for _, mnemonic, operands in loop:
        first, *_, last = re.split(r", (?![^[]*\])", operands) * 2
        if re.fullmatch(r"(ld|st)(r[bh]?|1d)", mnemonic):
            size = sve_bytes if "1" in mnemonic else LETTER_BYTES[(mnemonic[3:] or first)[0]]
            loaded += size * mnemonic.startswith("ld")
            stored += size * mnemonic.startswith("st")
        elif re.fullmatch("x[1-7]", first):  # the pointers
            continue
        elif re.fullmatch(r"f?(add|mul)|fdiv|fmla|fmadd|bfdot", mnemonic):
            lanes, letter = re.fullmatch(r"[^.]*\.?(\d*)(\w?)", last).groups()
            lanes = int(lanes or (sve_bytes // LETTER_BYTES[letter] if letter else 1))
            operations += lanes * (2 if mnemonic in ("fmla", "fmadd", "bfdot") else 1)
    return operations, loaded, stored


@pytest.mark.parametrize(("isa", "sve_bytes"), [("armscalar", None), ("neon", None), ("sve", 32)])
def test_counts_match_the_disassembly(isa, sve_bytes):
    kernels = [generate(spec) for spec in specs_of(isa, sve_bytes)]
    functions = cross.disassemble(cross.binutils("aarch64"), "".join(sources(kernels).values()))
    for kernel in kernels:
        counted = count(cross.inner_loop(functions[kernel.spec.name]), sve_bytes)
        assert counted == (kernel.flops, kernel.load_bytes, kernel.store_bytes), kernel.spec.name
