"""The x86 instructions whose work depends on a mask or a count, and where that stands."""

from enum import Enum, auto
from typing import NamedTuple

from iced_x86 import Instruction, MemorySizeInfo, OpKind, RegisterExt

from carmtui.analyzers.costs.x86_flops import arithmetic, mnemonic_of

# A mask selects among the results of these, but they read their whole operand.
_READ_WHOLE = (
    *("valign", "vpalign", "vbroadcast", "vpbroadcast", "vinsert", "vperm", "vshuf", "vunpck"),
    *("vpunpck", "vpack", "vpshufb", "vpshufd", "vpshufhw", "vpshuflw", "vpconflict", "vpmadd"),
    *("vmovddup", "vmovshdup", "vmovsldup", "vdbpsadbw", "vgf2p8affine", "vpmultishift"),
    *("vcvtne2ps", "v4f", "vp4dp", "vpdp", "vpsll", "vpsrl", "vpsra"),
)


class Source(Enum):
    OPMASK = auto()  # the lowest `lanes` bits of a k register
    VECTOR_MASK = auto()  # the sign bits of the lowest `lanes` elements of a vector register
    REPEAT = auto()  # the iterations of a string instruction


class Elements(NamedTuple):
    kind: Source
    register: int = 0
    lanes: int = 1
    element_bytes: int = 0  # of a vector mask


def element_source(instruction: Instruction) -> Elements | None:
    """What a back end must count for this instruction; None if its cost is fixed."""
    if instruction.is_string_instruction:
        repeats = instruction.has_rep_prefix or instruction.has_repne_prefix
        return Elements(Source.REPEAT) if repeats else None
    name = mnemonic_of(instruction)
    if instruction.is_vsib:
        return None if "pf" in name else _indexed(instruction)
    if instruction.has_op_mask:
        flops = arithmetic(instruction)
        if flops:
            return Elements(Source.OPMASK, instruction.op_mask, flops.lanes)
        if accesses_by_lane(instruction):
            lanes = MemorySizeInfo(instruction.memory_size).element_count
            return Elements(Source.OPMASK, instruction.op_mask, lanes)
    elif name.endswith("maskmovdqu"):
        return Elements(Source.VECTOR_MASK, instruction.op2_register, 16, 1)
    elif name.startswith(("vmaskmov", "vpmaskmov")):
        size = MemorySizeInfo(instruction.memory_size)
        return Elements(
            Source.VECTOR_MASK, instruction.op1_register, size.element_count, size.element_size
        )
    return None


def accesses_by_lane(instruction: Instruction) -> bool:
    """Whether a masked instruction touches only the memory of its active lanes."""
    if instruction.is_broadcast or mnemonic_of(instruction).startswith(_READ_WHOLE):
        return False
    kinds = (instruction.op0_kind, instruction.op1_kind, instruction.op2_kind)
    return OpKind.MEMORY in kinds or OpKind.MEMORY_SEG_RDI in kinds


def _indexed(instruction: Instruction) -> Elements:
    """A gather or scatter has as many lanes as fit in both its data and its index register."""
    element_bytes = MemorySizeInfo(instruction.memory_size).size
    is_scatter = instruction.op0_kind == OpKind.MEMORY
    data = instruction.op1_register if is_scatter else instruction.op0_register
    indices = RegisterExt.size(instruction.memory_index) // (8 if instruction.is_vsib64 else 4)
    lanes = min(indices, RegisterExt.size(data) // element_bytes)
    if instruction.has_op_mask:
        return Elements(Source.OPMASK, instruction.op_mask, lanes)
    return Elements(Source.VECTOR_MASK, instruction.op2_register, lanes, element_bytes)
