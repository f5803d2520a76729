"""The values that a kernel's registers start from."""

import struct

from carmtui.kernels.body import OPERAND, RECIPROCAL
from carmtui.kernels.outline import Kernel


def register_image(kernel: Kernel) -> bytes:
    """However long the kernel runs, no value becomes denormal, infinite or zero."""
    values = [1.0] * kernel.registers
    if "div" in kernel.spec.ops and not kernel.spec.target.is_integer:
        # Some dividers finish early on a power of two.
        values[OPERAND], values[RECIPROCAL] = 3, 1 / 3
    lanes = kernel.vector_bytes // kernel.spec.target.element_bytes
    return b"".join(_element(value, kernel) * lanes for value in values)


def _element(value: float, kernel: Kernel) -> bytes:
    target = kernel.spec.target
    if target.is_integer:
        return int(value).to_bytes(target.element_bytes, "little")
    # A bfloat16 is the upper half of a float.
    return struct.pack("<d" if target.precision == "dp" else "<f", value)[-target.element_bytes :]
