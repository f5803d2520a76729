"""Which ISAs really run. Boards claim a vector unit and then trap, so each is tried in a child."""

import functools
import subprocess
import sys
from pathlib import Path

from carmtui.errors import MeasurementError

# A function for each ISA, narrowest first, as (instruction, machine code): no compiler is needed.
PROBES: dict[str, dict[str, tuple[tuple[str, str], ...]]] = {
    "x86_64": {
        "scalar": (("xorps %xmm0, %xmm0", "0f57c0"), ("addsd %xmm0, %xmm0", "f20f58c0")),
        "sse": (("xorps %xmm0, %xmm0", "0f57c0"), ("addpd %xmm0, %xmm0", "660f58c0")),
        "avx": (("vaddpd %ymm0, %ymm0, %ymm0", "c5fd58c0"),),
        "avx2": (
            ("vpxor %ymm0, %ymm0, %ymm0", "c5fdefc0"),
            ("vfmadd231pd %ymm0, %ymm0, %ymm0", "c4e2fdb8c0"),
        ),
        "avx512": (("vfmadd231pd %zmm0, %zmm0, %zmm0", "62f2fd48b8c0"),),
    },
    "aarch64": {
        "armscalar": (("fadd d0, d0, d0", "0028601e"),),
        "neon": (("fadd v0.2d, v0.2d, v0.2d", "00d4604e"),),
        "sve": (("fadd z0.d, z0.d, z0.d", "0000c065"),),
    },
    "riscv64": {
        "riscvscalar": (("fadd.d ft0, ft0, ft0", "53700002"),),
        # The two versions share most encodings. Only 0.7 has sign-extending loads...
        "rvv0.7": (
            ("li t0, 1", "93021000"),
            ("th.vsetvli t0, t0, e32, m1", "d7f28200"),
            ("th.vlw.v v0, (sp)", "07600112"),
        ),
        # ...and only 1.0 has an immediate length and the tail and mask policies.
        "rvv1.0": (
            ("vsetivli t0, 1, e64, m1, ta, ma", "d7f280cd"),
            ("vfadd.vv v0, v0, v0", "57100002"),
        ),
    },
}
RETURN = {"x86_64": "c3", "aarch64": "c0035fd6", "riscv64": "67800000"}


def machine_code(arch: str, isa: str) -> str:
    return "".join(code for _, code in PROBES[arch][isa]) + RETURN[arch]


@functools.cache
def running_isas(arch: str) -> tuple[str, ...]:
    """`arch` is the one that this interpreter runs on."""
    isas = tuple(PROBES.get(arch, ()))
    outcomes = functions_return([machine_code(arch, isa) for isa in isas])
    return tuple(isa for isa, returned in zip(isas, outcomes, strict=True) if returned)


def functions_return(functions: list[str]) -> list[bool]:
    """Call each function, given in hexadecimal, and tell whether it came back."""
    child = Path(__file__).with_name("probe_child.py")
    result = subprocess.run(
        [sys.executable, "-I", "-S", str(child), *functions],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
        raise MeasurementError(f"Cannot try out this CPU's instructions: {reason}.")
    return [status == "0" for status in result.stdout.split()]
