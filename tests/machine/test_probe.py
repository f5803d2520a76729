import os
from pathlib import Path

from carmtui.machine.cpuinfo import read_cpuinfo
from carmtui.machine.probe import RETURN, functions_return, running_isas

ARCH = os.uname().machine
UNDEFINED = {"x86_64": "0f0b", "aarch64": "00000000", "riscv64": "00000000"}


def test_a_trap_costs_only_its_own_child():
    functions = [RETURN[ARCH], UNDEFINED[ARCH] + RETURN[ARCH], RETURN[ARCH]]
    assert functions_return(functions) == [True, False, True]


def test_this_cpu_runs_what_it_claims():
    assert running_isas(ARCH) == next(iter(read_cpuinfo(Path("/")).values())).claimed_isas
