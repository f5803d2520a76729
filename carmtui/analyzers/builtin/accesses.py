"""The memory that an instruction touches, in the cache simulator's terms (see its cachesim.h)."""

from enum import IntEnum
from typing import NamedTuple

import iced_x86 as iced
from iced_x86 import Instruction, MemorySizeExt, OpAccess, UsedMemory

from carmtui.analyzers.costs.instruction import Work
from carmtui.analyzers.costs.x86 import cost_of
from carmtui.analyzers.costs.x86_elements import Elements, Source, accesses_by_lane, element_source
from carmtui.analyzers.costs.x86_flops import mnemonic_of

RECORD_BYTES, TAG_AT, SHAPE_AT = 16, 8, 12
MAX_BYTES = 256  # in one record

_factory = iced.InstructionInfoFactory()
_data_bytes: dict[int, int] = {}


class Kind(IntEnum):
    LOAD = 0
    STORE = 1
    STREAM = 2
    COMPOUND = 3


class Form(IntEnum):
    MASKED = 0
    GATHER = 1
    REPEAT = 2
    COPY = 3
    PACKED = 4


RECORDS = {None: 1, Form.MASKED: 2, Form.GATHER: 6, Form.REPEAT: 2, Form.COPY: 3, Form.PACKED: 2}


class Access(NamedTuple):
    operand: UsedMemory
    size: int  # of one element, if it has a form
    kind: Kind
    form: Form | None = None
    elements: Elements | None = None
    skip: int = 0  # bytes from the operand's address

    def tag(self, site: int) -> int:
        return site << 10 | (self.kind if self.form is None else Kind.COMPOUND) << 8 | self.size - 1

    @property
    def shape(self) -> int:
        assert self.form is not None and self.elements
        index = self.operand.vsib_size << 16 | self.operand.scale << 24
        return self.form | self.kind << 4 | self.elements.lanes << 8 | index


def accesses_of(instruction: Instruction) -> list[Access]:
    operands = _factory.info(instruction).used_memory()
    if not operands or not _moved_bytes(instruction):
        return []
    elements = element_source(instruction)
    accesses = [_whole(instruction, operand) for operand in operands]
    if elements is None or (elements.kind is Source.OPMASK and not accesses_by_lane(instruction)):
        accesses.sort(key=lambda access: access.kind)  # a copy loads before it stores
        return [
            access._replace(size=min(MAX_BYTES, access.size - skip), skip=skip)
            for access in accesses
            for skip in range(0, access.size, MAX_BYTES)
        ]
    name, first = mnemonic_of(instruction), accesses[0]._replace(elements=elements)
    if name.startswith("movs"):
        return [first._replace(form=Form.COPY)]
    if elements.kind is Source.REPEAT:
        return [access._replace(form=Form.REPEAT, elements=elements) for access in accesses]
    if instruction.is_vsib:
        return [first._replace(form=Form.GATHER)]
    form = Form.PACKED if "compress" in name or "expand" in name else Form.MASKED
    return [first._replace(form=form, size=first.size // elements.lanes)]


def _whole(instruction: Instruction, operand: UsedMemory) -> Access:
    size = MemorySizeExt.size(operand.memory_size or instruction.memory_size)
    kind = Kind.LOAD if operand.access in (OpAccess.READ, OpAccess.COND_READ) else Kind.STORE
    if kind is Kind.STORE and instruction.op_code().is_non_temporal:
        kind = Kind.STREAM
    return Access(operand, size or _moved_bytes(instruction), kind)


def _moved_bytes(instruction: Instruction) -> int:
    """0 for a prefetch and the like. It gives a size only for xsave, whose operand has none."""
    if instruction.code not in _data_bytes:
        cost = cost_of(instruction)
        works = (cost.fixed, cost.per_element or Work())
        _data_bytes[instruction.code] = sum(work.load_bytes + work.store_bytes for work in works)
    return _data_bytes[instruction.code]
