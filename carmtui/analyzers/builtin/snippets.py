"""The machine code that the translator puts round the program's own."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, cast

import iced_x86 as iced
from iced_x86 import Code, Instruction, OpKind, Register, RegisterExt

from carmtui.analyzers.builtin import runtime
from carmtui.analyzers.builtin.layout import COUNTERS, R11, RAX, RCX, ROUTINES, Area
from carmtui.analyzers.costs.x86_elements import Elements, Source

if TYPE_CHECKING:  # at run time, iced's registers are ints in a module
    RegisterId = iced._iced_x86_py.Register
else:
    RegisterId = int

int32: Callable[[int], bytes] = struct.Struct("<i").pack
uint64: Callable[[int], bytes] = struct.Struct("<Q").pack
_hex = bytes.fromhex
_encoder = iced.Encoder(64)

_ADD, _STORE, _LOAD, _LEA = 0x01, 0x89, 0x8B, 0x8D


def encode(instruction: Instruction) -> bytes:
    _encoder.encode(instruction, 0)
    return _encoder.take_buffer()


def gpr(number: int) -> RegisterId:
    """iced's name for a 64-bit register."""
    return cast(RegisterId, Register.RAX + number)


@lru_cache(1024)
def _with_slot(opcode: int, register: int, offset: int) -> bytes:
    """An instruction on a register and gs:[offset]."""
    rex, modrm = 0x48 | register >> 3 << 2, 4 | (register & 7) << 3
    return bytes((0x65, rex, opcode, modrm, 0x25)) + int32(offset)


def store(offset: int, register: int) -> bytes:
    return _with_slot(_STORE, register, offset)


def load(register: int, offset: int) -> bytes:
    return _with_slot(_LOAD, register, offset)


SPILL = [store(Area.spill.offset + 8 * number, number) for number in range(16)]
RESTORE = [load(number, Area.spill.offset + 8 * number) for number in range(16)]
# jmp gs:[routine]
GO_TO = {name: _hex("65ff2425") + int32(getattr(Area, f"to_{name}").offset) for name in ROUTINES}
LOOKUP = runtime.CODE[runtime.LABELS["lookup"] : runtime.LABELS["lookup_end"]]

NOPS = [b"", _hex("90"), _hex("6690"), _hex("0f1f00")]
JUMP = _hex("e9")
JUMP_IF = [bytes((0x0F, 0x80 + condition)) for condition in range(16)]
PUSH_R11, POP_R11 = _hex("4153"), _hex("415b")
DEREFERENCE_R11 = _hex("4d8b1b")  # mov r11, [r11]
ADD_TO_RSP = _hex("488da424")  # lea rsp, [rsp + ...]
SAVE_FLAGS = SPILL[RAX] + _hex("9f 0f90c0")  # lahf; seto al
RESTORE_FLAGS = _hex("047f 9e") + RESTORE[RAX]  # add al, 127; sahf


def load_relative(register: int) -> bytes:
    """lea register, [rip + ...]"""
    return bytes((0x48 | register >> 3 << 2, 0x8D, 5 | (register & 7) << 3))


@lru_cache(4096)
def lea(
    register: int,
    base: RegisterId,
    index: RegisterId = Register.NONE,
    scale: int = 1,
    displacement: int = 0,
) -> bytes:
    size = 1 if base else RegisterExt.size(index)
    operand = iced.MemoryOperand(base, index, scale, displacement, displ_size=size)
    return encode(Instruction.create_reg_mem(Code.LEA_R64_M, gpr(register), operand))


def load_constant(register: int, value: int) -> bytes:
    return bytes((0x48 | register >> 3, 0xB8 | register & 7)) + uint64(value)


def _with_base(opcode: int, register: int, base: int) -> bytes:
    """An instruction on a register and [base + ...], both from r8 to r11."""
    return bytes((0x4D, opcode, 0x80 | (register & 7) << 3 | base & 7))


# Spilling and restoring a register takes some nine cycles, and the next spill of the same register
# waits for that. So counters take turns at these three, and leave r11 and rcx to the branches.
_TURNS = (8, 9, 10)


class DirectCounters:
    """Counters at a fixed place in the thread's area: the fastest, until a region is marked."""

    # Where the counter's address stands in a snippet: once, or twice if it starts with a spill.
    FIELD, FIELDS_AFTER_SPILL, SPILL_OPCODE = 5, (14, 30), _STORE

    def __init__(self) -> None:
        self._in_register = [
            (SPILL[r] + load(r, 0)[:-4], _with_base(_LEA, r, r), store(0, r)[:-4], RESTORE[r])
            for r in _TURNS
        ]

    def add(self, counter: int, amount: int) -> bytes:
        """add gs:[counter], amount"""
        return b"\x65\x48\x83\x04\x25" + int32(COUNTERS + 8 * counter) + bytes((amount,))

    def add_keeping_flags(self, counter: int, amount: int) -> bytes:
        """mov r, gs:[counter]; lea r, [r + amount]; mov gs:[counter], r"""
        read, add, write, restore = self._in_register[counter % 3]
        at = int32(COUNTERS + 8 * counter)
        return b"".join((read, at, add, int32(amount), write, at, restore))

    def add_r11(self, counter: int) -> bytes:
        return _with_slot(_ADD, R11, COUNTERS + 8 * counter)


class BankedCounters:
    """Counters behind a pointer, which any thread's marker can switch."""

    def add(self, counter: int, amount: int) -> bytes:
        """add [bank + counter], amount"""
        bank = _TURNS[counter % 3]
        add = bytes((0x49, 0x83, 0x80 | bank & 7)) + int32(8 * counter) + bytes((amount,))
        return _LOAD_BANK[bank] + add + RESTORE[bank]

    def add_keeping_flags(self, counter: int, amount: int) -> bytes:
        """mov r, [bank + counter]; lea r, [r + amount]; mov [bank + counter], r"""
        bank, r, at = _TURNS[counter % 3], _TURNS[counter % 3 - 1], int32(8 * counter)
        update = _with_base(_LOAD, r, bank) + at + _with_base(_LEA, r, r) + int32(amount)
        update += _with_base(_STORE, r, bank) + at
        return _LOAD_BANK[bank] + SPILL[r] + update + RESTORE[r] + RESTORE[bank]

    def add_r11(self, counter: int) -> bytes:
        bank = _TURNS[counter % 3]
        return _LOAD_BANK[bank] + _with_base(_ADD, R11, bank) + int32(8 * counter) + RESTORE[bank]


_LOAD_BANK = {r: SPILL[r] + load(r, Area.bank.offset) for r in _TURNS}

Counters = DirectCounters | BankedCounters
DIRECT, BANKED = DirectCounters(), BankedCounters()


def read_mask(register: int, elements: Elements, instruction: Instruction) -> bytes:
    """Put a bit for each lane in a register. Bits beyond the lanes may be set."""
    target, mask = RegisterExt.full_register32(gpr(register)), cast(RegisterId, elements.register)
    if elements.kind is Source.OPMASK:
        code = Code.VEX_KMOVW_R32_KR if elements.lanes <= 16 else Code.VEX_KMOVD_R32_KR
        if elements.lanes > 32:
            code, target = Code.VEX_KMOVQ_R64_KR, gpr(register)
    elif instruction.encoding == iced.EncodingKind.LEGACY:
        code = Code.PMOVMSKB_R32_XMM
    else:
        code = _READ_SIGNS[elements.element_bytes, RegisterExt.size(mask)]
    return encode(Instruction.create_reg_reg(code, target, mask))


_READ_SIGNS = {
    (1, 16): Code.VEX_VPMOVMSKB_R32_XMM,
    (4, 16): Code.VEX_VMOVMSKPS_R32_XMM,
    (4, 32): Code.VEX_VMOVMSKPS_R32_YMM,
    (8, 16): Code.VEX_VMOVMSKPD_R32_XMM,
    (8, 32): Code.VEX_VMOVMSKPD_R32_YMM,
}


def measure_lanes(elements: Elements, instruction: Instruction) -> bytes:
    """Put their number in r11. It goes before the instruction, which may change its own mask."""
    lanes = read_mask(R11, elements, instruction)
    if elements.lanes < 16:
        lanes += _hex("4181e3") + int32((1 << elements.lanes) - 1)  # and r11d, ...
    lanes += _hex("f34d0fb8db")  # popcnt r11, r11
    return SAVE_FLAGS + SPILL[R11] + lanes + store(Area.elements.offset, R11)


# A string instruction may stop before rcx is 0, so r11 gets the difference: sub r11, rcx.
BEFORE_REPEAT = store(Area.elements.offset, RCX)
MEASURE_REPETITIONS = SAVE_FLAGS + SPILL[R11] + load(R11, Area.elements.offset) + _hex("4929cb")
AFTER_MEASURING = RESTORE[R11] + RESTORE_FLAGS


def load_branch_target(branch: Instruction) -> bytes:
    """mov r11, the operand of an indirect call or jump"""
    move = branch.copy()
    move.code = Code.MOV_R64_RM64
    move.has_repne_prefix = move.has_rep_prefix = False
    move.op1_kind, move.op1_register = branch.op0_kind, branch.op0_register
    move.op0_kind, move.op0_register = OpKind.REGISTER, Register.R11
    return encode(move)


def compare_with(offset: int, expected: bytes) -> bytes:
    """Set rcx to 0 if [r11 + offset] holds the 1, 2, 4 or 8 bytes. Clobbers rax, not the flags."""
    read = {1: "410fb68b", 2: "410fb78b", 4: "418b8b", 8: "498b8b"}[len(expected)]
    negated = -int.from_bytes(expected, "little") % 2**64
    return _hex(read) + int32(offset) + load_constant(RAX, negated) + _hex("488d0c01")
