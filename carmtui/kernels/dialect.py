"""The pieces of assembly that an architecture supplies to the outline."""

from typing import Protocol

# A kernel is the C function `void kernel(const uint64_t *arguments)`.
MAX_STREAMS = 4


class Dialect(Protocol):
    """Writes instructions for one `Target`. Each method returns lines for the GNU assembler.

    Registers are numbered from 0, and the dialect gives them their names. A `register` holds
    data: a scalar, a vector or an RVV group. A `general` is one of `MAX_STREAMS + 2` 64-bit
    registers. A `slot` is an offset in units of `vector_bytes`, from 0 to a few thousand.
    """

    registers: int  # how many hold data; at least 4
    vector_bytes: int  # moved by one load or store, and computed on by one instruction
    ops: frozenset[str]  # of "add", "mul", "div" and "fma"; empty if the ISA lacks the precision
    can_stream: bool  # has stores that bypass the caches

    def enter(self) -> list[str]:
        """Enable the ISA, save what the caller keeps, and set the vector length."""

    def leave(self) -> list[str]:
        """Undo `enter` and return."""

    def fetch(self, general: int, argument: int) -> list[str]:
        """general = arguments[argument]"""

    def advance(self, general: int, slots: int) -> list[str]:
        """general += slots * vector_bytes"""

    def repeat(self, general: int, label: str) -> list[str]:
        """Count `general` down, and jump back unless it is 0. The label can be 256 KiB away."""

    def load(self, register: int, general: int, slot: int) -> list[str]:
        """One load of `vector_bytes`."""

    def store(self, register: int, general: int, slot: int, streaming: bool) -> list[str]:
        """One store of `vector_bytes`."""

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        """One instruction: accumulator += operand, *= operand, /= operand or += operand * operand.

        With bf16, "fma" is the dot product that adds pairs of products to 32-bit lanes.
        """
