"""Every ISA that has kernels, and the module that writes them."""

import importlib
from types import ModuleType

from carmtui.kernels.dialect import Dialect
from carmtui.kernels.spec import Target

# Narrowest first. Each architecture's module has `dialect(target)`.
ISAS_OF_ARCH = {
    "x86_64": ("scalar", "sse", "avx", "avx2", "avx512"),
    "aarch64": ("armscalar", "neon", "sve"),
    "riscv64": ("riscvscalar", "rvv0.7", "rvv1.0"),
}
ARCH_OF_ISA = {isa: arch for arch, isas in ISAS_OF_ARCH.items() for isa in isas}
RVV_ISAS = ("rvv0.7", "rvv1.0")
SCALABLE_ISAS = ("sve", *RVV_ISAS)


def dialect_for(target: Target) -> Dialect:
    dialect: Dialect = _module(target.isa).dialect(target)
    return dialect


def vector_length_probe(isa: str) -> list[str]:
    """The code of a function that returns the bytes in one register of a scalable ISA."""
    code: list[str] = _module(isa).vector_length_probe(isa)
    return code


def _module(isa: str) -> ModuleType:
    return importlib.import_module(f"carmtui.kernels.{ARCH_OF_ISA[isa]}")
