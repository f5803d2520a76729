import os
from pathlib import Path

import pytest

from carmtui.machine.cpuinfo import read_cpuinfo
from carmtui.machine.probe import PROBES, RETURN, functions_return, machine_code, running_isas
from tests import cross

ARCH = os.uname().machine
UNDEFINED = {"x86_64": "0f0b", "aarch64": "00000000", "riscv64": "00000000"}


def test_a_trap_costs_only_its_own_child():
    functions = [RETURN[ARCH], UNDEFINED[ARCH] + RETURN[ARCH], RETURN[ARCH]]
    assert functions_return(functions) == [True, False, True]


def test_this_cpu_runs_what_it_claims():
    assert running_isas(ARCH) == next(iter(read_cpuinfo(Path("/")).values())).claimed_isas


@pytest.mark.parametrize(("arch", "isa"), [(arch, isa) for arch in PROBES for isa in PROBES[arch]])
def test_the_machine_code_is_what_its_text_says(arch, isa):
    prefix = cross.binutils_for_rvv07() if isa == "rvv0.7" else cross.binutils(arch)
    header = {"aarch64": ".arch armv8.2-a+sve", "riscv64": ".option arch, rv64gv"}.get(arch, "")
    if isa == "rvv0.7":
        header = ".option arch, rv64g_xtheadvector"
    source = "\n".join([header, *(text for text, _ in PROBES[arch][isa]), "ret"])
    assert cross.assemble(prefix, source).hex() == machine_code(arch, isa)


@pytest.mark.parametrize(
    ("arch", "vector_bytes", "expected"),
    [
        ("aarch64", None, ["armscalar", "neon"]),
        ("aarch64", 32, ["armscalar", "neon", "sve"]),
        ("riscv64", None, ["riscvscalar"]),
        ("riscv64", 16, ["riscvscalar", "rvv1.0"]),
    ],
)
def test_probes_trap_on_emulated_cpus_that_lack_the_isa(arch, vector_bytes, expected):
    def runs(isa):
        code = [f".byte {byte}" for byte in bytes.fromhex(machine_code(arch, isa))]
        return cross.run_function(arch, code, vector_bytes) >= 0

    assert list(filter(runs, PROBES[arch])) == expected
