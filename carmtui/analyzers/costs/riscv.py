"""The costs of RV64GC instructions, read from their bits: Capstone 5 knows no vectors."""

import functools
from collections.abc import Iterator

from carmtui.analyzers.costs import riscv_vector
from carmtui.analyzers.costs.instruction import Cost, FlopKind, Flow, Instruction, Work
from carmtui.analyzers.costs.riscv_vector import bits

# Major opcodes, as the specification names them.
_LOAD, _LOAD_FP, _MISC_MEM, _STORE, _STORE_FP, _AMO = 0x03, 0x07, 0x0F, 0x23, 0x27, 0x2F
_OP_FP, _OP_V, _BRANCH, _JALR, _JAL = 0x53, 0x57, 0x63, 0x67, 0x6F
_FUSED = (0x43, 0x47, 0x4B, 0x4F)
_FREE = (0x13, 0x17, 0x1B, 0x33, 0x37, 0x3B, 0x73, _BRANCH, _JALR, _JAL)  # integers and control

_PAUSE = 0x0100000F
_LOAD_RESERVED, _STORE_CONDITIONAL = 2, 3
_PRECISIONS = ("sp", "dp", "hp")
_FLOAT_OPS = {0: "add", 1: "add", 2: "mul", 3: "div", 5: "other", 11: "div"}
_LINK_REGISTERS = (1, 5)
# Where each bit of a jump's distance stands in the instruction, from bit 1 up to the sign.
_BRANCH_BITS = (8, 9, 10, 11, 25, 26, 27, 28, 29, 30, 7, 31)
_JAL_BITS = (*range(21, 31), 20, *range(12, 20), 31)
_SHORT_BRANCH_BITS = (3, 4, 10, 11, 2, 5, 6, 12)
_SHORT_JUMP_BITS = (3, 4, 5, 11, 2, 7, 6, 9, 10, 8, 12)

_shared_costs: dict[Cost, Cost] = {}


def with_vector_type(code: bytes, vtype: int) -> bytes:
    """Vector instructions take their precision from vtype, which another block may have set.

    Code has an even length, so its value on entry can travel to `decode` as one more byte.
    """
    return code + bytes([vtype & 0xFF])


def decode(code: bytes) -> list[Instruction]:
    element_bytes = riscv_vector.element_bytes(code[-1]) if len(code) % 2 else None
    decoded = []
    for offset, size, word in _words(code):
        if bits(word, 0, 7) == _OP_V and bits(word, 12, 3) == riscv_vector.CONFIGURE:
            element_bytes = riscv_vector.configured_element_bytes(word)
        cost = _shared_cost(word, element_bytes)
        flow, distance = _flow(word) if size == 4 else _short_flow(word)
        target = None if distance is None else offset + distance
        decoded.append(Instruction(offset, size, cost, flow, target))
    return decoded


def _words(code: bytes) -> Iterator[tuple[int, int, int]]:
    offset = 0
    while offset + 1 < len(code):
        size = 4 if code[offset] & 3 == 3 else 2
        yield offset, size, int.from_bytes(code[offset : offset + size], "little")
        offset += size


@functools.lru_cache(1 << 16)
def _shared_cost(word: int, element_bytes: int | None) -> Cost:
    cost = _cost(word, element_bytes) if word & 3 == 3 else _short_cost(word)
    cost = cost or Cost(unclassified=f"{word:#010x}")
    return _shared_costs.setdefault(cost, cost)


def _access(size_bytes: int, is_store: bool) -> Cost:
    return Cost(Work(store_bytes=size_bytes) if is_store else Work(load_bytes=size_bytes))


def _cost(word: int, element_bytes: int | None) -> Cost | None:
    opcode, width, function = bits(word, 0, 7), bits(word, 12, 3), bits(word, 27, 5)
    if opcode in _FREE:
        return Cost()
    if opcode in (_LOAD, _STORE):
        return _access(1 << (width & 3), opcode == _STORE)
    if opcode in (_LOAD_FP, _STORE_FP):
        if 1 <= width <= 4:
            return _access(1 << width, opcode == _STORE_FP)
        return riscv_vector.access_cost(word, opcode == _STORE_FP, element_bytes)
    if opcode == _AMO:
        if function in (_LOAD_RESERVED, _STORE_CONDITIONAL):
            return _access(1 << width, function == _STORE_CONDITIONAL)
        return Cost(Work(0, 1 << width, 1 << width))
    if opcode == _MISC_MEM:
        clears_a_line = width == 2 and word >> 20 == 4  # of a size that no instruction tells
        return Cost(unclassified="cbo.zero") if clears_a_line else Cost(waits=word == _PAUSE)
    if opcode in _FUSED:
        return _scalar_arithmetic(word, "fma")
    if opcode == _OP_FP:
        return _scalar_arithmetic(word, _FLOAT_OPS[function]) if function in _FLOAT_OPS else Cost()
    return riscv_vector.operation_cost(word, element_bytes) if opcode == _OP_V else None


def _scalar_arithmetic(word: int, op: str) -> Cost | None:
    layout = bits(word, 25, 2)
    if layout >= len(_PRECISIONS):
        return None
    return Cost(Work(2 if op == "fma" else 1), FlopKind(_PRECISIONS[layout], "riscvscalar", op))


def _short_cost(word: int) -> Cost | None:
    quadrant, function = word & 3, word >> 13
    if quadrant == 1 or function == 0 or (quadrant, function) == (2, 4):
        return Cost()
    if function == 4:  # Zcb: c.lbu, c.lh and c.lhu, c.sb, c.sh
        form = bits(word, 10, 3)
        return _access(1 << (form & 1), form >= 2) if form < 4 else None
    return _access(4 if function & 3 == 2 else 8, function > 4)


def _flow(word: int) -> tuple[Flow, int | None]:
    opcode, link = bits(word, 0, 7), bits(word, 7, 5)
    if opcode == _BRANCH:
        return Flow.BRANCH, _distance(word, _BRANCH_BITS)
    if opcode == _JAL:
        return Flow.CALL if link else Flow.JUMP, _distance(word, _JAL_BITS)
    if opcode == _JALR:
        return _indirect_flow(bool(link), bits(word, 15, 5)), None
    return Flow.NEXT, None


def _short_flow(word: int) -> tuple[Flow, int | None]:
    quadrant, function, register = word & 3, word >> 13, bits(word, 7, 5)
    if (quadrant, function) == (1, 5):
        return Flow.JUMP, _distance(word, _SHORT_JUMP_BITS)
    if quadrant == 1 and function > 5:
        return Flow.BRANCH, _distance(word, _SHORT_BRANCH_BITS)
    if (quadrant, function) == (2, 4) and register and not bits(word, 2, 5):
        return _indirect_flow(bool(bits(word, 12, 1)), register), None
    return Flow.NEXT, None


def _indirect_flow(links: bool, register: int) -> Flow:
    if links:
        return Flow.CALL
    return Flow.RETURN if register in _LINK_REGISTERS else Flow.JUMP


def _distance(word: int, positions: tuple[int, ...]) -> int:
    unsigned = sum(bits(word, position, 1) << bit for bit, position in enumerate(positions, 1))
    return unsigned - (bits(word, positions[-1], 1) << len(positions) + 1)
