"""Finding a block of the program's code, and the instructions in it that cannot just be copied."""

from dataclasses import dataclass
from itertools import islice, takewhile

import iced_x86 as iced
from iced_x86 import Code, EncodingKind, FlowControl, Instruction, Mnemonic, OpKind, Register

from carmtui.analyzers.costs.x86_elements import element_source

MAX_INSTRUCTIONS = 128
LONGEST_INSTRUCTION = 15

# What an instruction means to the translator. Plain ints: this is the engine's hottest loop.
PLAIN, SETS_FLAGS, MAYBE_MASKED, MAYBE_MARK = range(4)
# These end a block.
BRANCH, JUMP, CALL, RETURN, INDIRECT_JUMP, INDIRECT_CALL, COUNTED_BRANCH = range(4, 11)
SYSCALL, MARK, TRAP, UNTRANSLATABLE = range(11, 15)

_SSC_MARK = bytes.fromhex("646790")
# They write all six arithmetic flags and read none, so a counter just before them may clobber all.
_FLAG_SETTERS = {
    *(Mnemonic.ADD, Mnemonic.SUB, Mnemonic.CMP, Mnemonic.TEST, Mnemonic.AND, Mnemonic.OR),
    *(Mnemonic.XOR, Mnemonic.NEG, Mnemonic.COMISD, Mnemonic.COMISS, Mnemonic.UCOMISD),
    *(Mnemonic.UCOMISS, Mnemonic.VCOMISD, Mnemonic.VCOMISS, Mnemonic.VUCOMISD, Mnemonic.VUCOMISS),
}
_BY_CODE = {
    Code.INVALID: UNTRANSLATABLE,
    Code.WRGSBASE_R32: UNTRANSLATABLE,
    Code.WRGSBASE_R64: UNTRANSLATABLE,
    Code.NOPD: MAYBE_MARK,
    Code.SYSCALL: SYSCALL,
    Code.CALL_REL32_64: CALL,
    Code.CALL_RM64: INDIRECT_CALL,
    Code.JMP_REL8_64: JUMP,
    Code.JMP_REL32_64: JUMP,
    Code.JMP_RM64: INDIRECT_JUMP,
    Code.RETNQ: RETURN,
    Code.RETNQ_IMM16: RETURN,
    Code.HLT: TRAP,
}


@dataclass(slots=True)
class Scan:
    """A block, which runs to its first branch. All positions are offsets in the source."""

    start: int
    body_end: int  # where the branch starts, if there is one
    end: int
    ending: int
    last: Instruction
    dead_flags_at: int  # a place where the flags may be clobbered, or -1
    relative: list[Instruction]  # those with a rip-relative operand
    masked: list[Instruction]  # those whose lanes or repetitions are counted


class Scanner:
    """Blocks start in the first `size` bytes of `source`; their last instruction may overhang."""

    def __init__(self, source: bytes, size: int) -> None:
        self.source = source
        self.size = size
        self._decoder = iced.Decoder(64, source)
        self._safe_starts = size - MAX_INSTRUCTIONS * LONGEST_INSTRUCTION

    def scan(self, start: int, limit: int = MAX_INSTRUCTIONS) -> Scan:
        decoder = self._decoder
        decoder.position = decoder.ip = start
        inside = decoder if start < self._safe_starts else takewhile(self._is_inside, decoder)
        dead_flags_at, relative, masked = -1, [], []
        for instruction in islice(inside, limit):
            kind = _KINDS[instruction.code]
            if kind:
                if kind == SETS_FLAGS:
                    dead_flags_at = instruction.ip
                elif kind >= BRANCH:
                    break
                elif kind == MAYBE_MASKED:
                    if element_source(instruction):
                        masked.append(instruction)
                elif self.source.startswith(_SSC_MARK, instruction.ip):
                    kind = MARK
                    break
            if instruction.is_ip_rel_memory_operand:
                relative.append(instruction)
        else:
            kind = PLAIN
        end = instruction.ip if kind == UNTRANSLATABLE else instruction.next_ip
        body_end = end if kind in (PLAIN, TRAP) else instruction.ip
        return Scan(start, body_end, end, kind, instruction, dead_flags_at, relative, masked)

    def instructions(self, start: int, end: int) -> list[Instruction]:
        return list(iced.Decoder(64, self.source[start:end], ip=start))

    def up_to_first_store(self, block: Scan) -> int:
        """How many instructions of a block are sure to run before it can have rewritten itself."""
        if block.ending != BRANCH or block.last.near_branch64 != block.start:
            for count, instruction in enumerate(self.instructions(block.start, block.body_end), 1):
                if (
                    instruction.op0_kind == OpKind.MEMORY
                    and instruction.memory_base != Register.RSP
                ):
                    return count
        return MAX_INSTRUCTIONS

    def displacement_at(self, instruction: Instruction) -> int:
        """Where the displacement of a rip-relative operand stands."""
        code = instruction.code
        if code not in _TRAILING_BYTES:
            decoder = iced.Decoder(64, self.source[instruction.ip : instruction.next_ip])
            offsets = decoder.get_constant_offsets(decoder.decode())
            _TRAILING_BYTES[code] = instruction.len - offsets.displacement_offset
        return instruction.next_ip - _TRAILING_BYTES[code]

    def _is_inside(self, instruction: Instruction) -> bool:
        return instruction.ip < self.size


def sets_gs(code: bytes) -> bool:
    return iced.Decoder(64, code).decode().mnemonic == Mnemonic.WRGSBASE


class _Kinds(dict[int, int]):
    def __missing__(self, code: int) -> int:
        instruction = Instruction()
        instruction.code = code  # type: ignore[assignment]
        self[code] = _kind_of(instruction)
        return self[code]


def _kind_of(instruction: Instruction) -> int:
    flow = instruction.flow_control
    if instruction.code in _BY_CODE:
        return _BY_CODE[instruction.code]
    if instruction.is_jcc_short_or_near:
        return BRANCH
    if flow == FlowControl.CONDITIONAL_BRANCH:
        return COUNTED_BRANCH  # loop and jrcxz
    if flow in (FlowControl.INTERRUPT, FlowControl.EXCEPTION):
        return TRAP
    if flow != FlowControl.NEXT:
        return UNTRANSLATABLE  # far branches and transactions
    if instruction.mnemonic in _FLAG_SETTERS:
        return SETS_FLAGS
    if instruction.encoding == EncodingKind.EVEX or instruction.is_string_instruction:
        return MAYBE_MASKED
    name = instruction.op_code().instruction_string
    return MAYBE_MASKED if "MASKMOV" in name or "GATHER" in name else PLAIN


_KINDS = _Kinds()
_TRAILING_BYTES: dict[int, int] = {}
