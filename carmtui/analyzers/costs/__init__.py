"""What instructions cost. One module an architecture, named as `BlockCounts.arch` names it."""

import importlib
from collections.abc import Callable

from carmtui.analyzers.costs.instruction import Instruction

Decode = Callable[[bytes], list[Instruction]]
_MODULES = {"x86_64": "x86", "aarch64": "aarch64", "riscv64": "riscv"}


def decoder(arch: str) -> Decode:
    """The function that turns the bytes of a block into its instructions."""
    decode: Decode = importlib.import_module(f"{__name__}.{_MODULES[arch]}").decode
    return decode
