"""The client on AArch64 and RISC-V, under QEMU. Each needs a DynamoRIO built for it."""

import os
from pathlib import Path

import pytest

from carmtui.analyzers import dynamorio, launch
from carmtui.analyzers.cachesim import build as simulator
from carmtui.analyzers.dynamorio import journal
from carmtui.analyzers.dynamorio.installation import Installation
from tests import cross
from tests.dynamorio.counting import compiled, points_of

COUNT = 1003


@pytest.fixture(
    params=[("aarch64", 16), ("aarch64", 64), ("riscv64", 16), ("riscv64", 32)], ids=str
)
def analyze(request, monkeypatch):
    arch, vector_bytes = request.param
    home = os.environ.get(f"DYNAMORIO_HOME_{arch.upper()}")
    if not home:
        pytest.skip(f"DYNAMORIO_HOME_{arch.upper()} names no DynamoRIO for {arch}")

    class Emulated(Installation):
        def command(self, client, arguments, program):
            """drrun would exec the library, which takes binfmt_misc. So start it as drrun does."""
            options = f"-xarch_root /usr/{arch}-linux-gnu -code_api -max_bb_instrs 64"
            options += f" -client_lib '{client};0;{' '.join(arguments)}'"
            settings = [f"DYNAMORIO_OPTIONS={options}", f"DYNAMORIO_EXE_PATH={program[0]}"]
            library = f"{home}/lib64/release/libdynamorio.so"
            emulator = [*cross.emulator(arch, vector_bytes), "-0", program[0]]
            return ["/usr/bin/env", *settings, *emulator, library, *program[1:]]

    monkeypatch.setattr(dynamorio, "find_installation", lambda _: Emulated(Path(home), arch))
    monkeypatch.setattr(launch, "find_program", Path)
    monkeypatch.setattr(journal, "_SIZES_BYTES", (1 << 31,))  # QEMU keeps a record of every page
    flags = [flag for flag in simulator.FLAGS if not flag.startswith("-m")]
    extra = ["-mgeneral-regs-only", "-mno-outline-atomics"] if arch == "aarch64" else []
    monkeypatch.setattr(simulator, "FLAGS", (*flags, *extra))

    def run(**options):
        program = compiled("scalable.c", "-static", compiler=cross.compiler(arch))
        return points_of("dynamorio", [program], compiler=cross.compiler(arch), **options)

    run.isa = {"aarch64": "sve", "riscv64": "rvv1.0"}[arch]
    run.vector_bytes = vector_bytes
    return run


def test_lanes_masks_gathers_and_a_region(analyze):
    points = analyze()
    axpy, masked = points["function", "axpy"], points["function", "every_other"]
    assert (axpy.flops, axpy.load_bytes, axpy.store_bytes) == (2 * COUNT, 16 * COUNT, 8 * COUNT)
    assert (axpy.isa, axpy.precision) == (analyze.isa, "dp")
    assert (masked.flops, masked.bytes) == (COUNT // 2 + 1, 8 * COUNT)
    compiled_triad = points["function", "triad"]
    assert (compiled_triad.flops, compiled_triad.precision) == (2 * 1024, "sp")
    assert compiled_triad.bytes == pytest.approx(12 * 1024, rel=0.01)
    assert points["region", "whole registers"].bytes == COUNT * analyze.vector_bytes
    assert points["region", "marked"].flops == 2 * COUNT


def test_addresses_reach_the_simulator(analyze):
    points = analyze(cache_sim="a64fx")
    lines = -(-8 * COUNT // 256)
    assert points["function", "axpy"].cache["L1"].misses == 2 * lines
    gather = points["region", "gather"]
    assert gather.bytes == pytest.approx(16 * COUNT, abs=16)
    assert gather.cache["L1"].compulsory_misses == pytest.approx(COUNT, abs=2)
