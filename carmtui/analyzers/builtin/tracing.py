"""Translation that also hands every memory access to the cache simulator.

A block borrows two registers that it does not use: a cursor into the thread's buffer, and a scratch
register for addresses. It makes sure of room once, and moves the cursor once.
"""

from functools import cache, lru_cache

from iced_x86 import Code, Decoder, Instruction, MemoryOperand, Mnemonic, Register, RegisterExt

from carmtui.analyzers.builtin import accesses, snippets
from carmtui.analyzers.builtin.accesses import RECORD_BYTES, Access, Form, accesses_of
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.layout import RAX, RCX, RSP, Area
from carmtui.analyzers.builtin.positions import Loan
from carmtui.analyzers.builtin.scanning import Scan, Scanner
from carmtui.analyzers.builtin.simulator import Site, Sites
from carmtui.analyzers.builtin.snippets import (
    RESTORE,
    SPILL,
    RegisterId,
    encode,
    gpr,
    lea,
    load,
    store,
)
from carmtui.analyzers.builtin.writer import Placement, Writer, used_registers

# With unrolling, no block then has more records than may lie beyond a full buffer.
_MAX_INSTRUCTIONS = 60
_LENDABLE = frozenset(range(16)) - {RAX, RCX, RSP}
_LOANS = (Area.loans.offset, Area.loans.offset + 8)
_SIGN_OF_RCX = bytes.fromhex("480fc9 0fb6c9")  # bswap rcx; movzx ecx, cl
_NO_ROOM_LEFT = bytes.fromhex("6548c70425") + snippets.int32(Area.negated_full.offset) + bytes(4)
_STORE_VECTOR = {
    16: (Code.VEX_VMOVUPS_XMMM128_XMM, Code.EVEX_VMOVUPS_XMMM128_K1Z_XMM),
    32: (Code.VEX_VMOVUPS_YMMM256_YMM, Code.EVEX_VMOVUPS_YMMM256_K1Z_YMM),
    64: (Code.EVEX_VMOVUPS_ZMMM512_K1Z_ZMM,) * 2,
}


class TracingWriter(Writer):
    is_portable = False  # sites know their address
    blocks_ahead = 4  # here a block costs about as much as a stop

    def __init__(
        self,
        sites: Sites,
        scanner: Scanner,
        placement: Placement,
        counters: snippets.Counters,
        catalogue: Catalogue,
    ) -> None:
        super().__init__(scanner, placement, counters, catalogue)
        self._sites = sites
        self._accesses: dict[int, tuple[Instruction, list[Access]]] = {}  # the block's, by offset
        self._waits = False
        self._cursor = self._scratch = 0
        self._filled = 0  # bytes beyond the cursor

    def scan(self, start: int, limit: int = _MAX_INSTRUCTIONS) -> Scan:
        block = self.scanner.scan(start, min(limit, _MAX_INSTRUCTIONS))
        spare, self._accesses, self._waits = _LENDABLE, {}, False
        for done, instruction in enumerate(self.scanner.instructions(start, block.end)):
            used, found = _inspect(self.scanner.source[instruction.ip : instruction.next_ip])
            remaining = spare - used
            if len(remaining) < 2:
                block = self.scanner.scan(start, done)
                break
            spare = remaining
            self._waits |= instruction.mnemonic == Mnemonic.PAUSE
            if found and instruction.is_ip_rel_memory_operand:
                found = accesses_of(instruction)  # its address depends on its place
            if found:
                self._accesses[instruction.ip] = (instruction, found)
        self._cursor, self._scratch = sorted(spare)[-2:]
        return block

    def _enter(self, block: Scan) -> None:
        if self._waits:  # a thread that spins must hold nothing back: another may end its region
            self.code += _NO_ROOM_LEFT
        if not self._accesses:
            return
        cursor, self._filled = self._cursor, 0
        self.code += store(_LOANS[0], cursor) + load(cursor, Area.cursor.offset) + SPILL[RCX]
        self.code += load(RCX, Area.negated_full.offset) + lea(RCX, gpr(RCX), gpr(cursor))
        self.code += _SIGN_OF_RCX + bytes.fromhex("e302 eb00")  # jrcxz to the drain; jmp over it
        drain = len(self.code)
        self.code += RESTORE[RCX] + load(cursor, _LOANS[0])
        self.leave("drain", block.start)
        self.code[drain - 1] = len(self.code) - drain
        self.code += RESTORE[RCX] + store(_LOANS[1], self._scratch)

    def _exit(self) -> bytes:
        if not self._accesses:
            return b""
        cursor = self._cursor
        advance = lea(cursor, gpr(cursor), displacement=self._filled)
        give_back = load(cursor, _LOANS[0]) + load(self._scratch, _LOANS[1])
        return advance + store(Area.cursor.offset, cursor) + give_back

    def _counted_body(self, block: Scan, turns: int) -> None:
        super()._counted_body(block, turns)
        if block.body_end in self._accesses:  # a call or a return
            self._record(block, *self._accesses[block.body_end])
        if self._accesses:
            self.code += self._exit()
            super()._copy(block, block.body_end, block.body_end, -1)

    def _body(self, block: Scan, start: int, end: int, owed: int) -> None:
        for offset, (instruction, found) in self._accesses.items():
            if start <= offset < end:
                super()._body(block, start, offset, owed)
                start = offset
                if found[0].form in (Form.REPEAT, Form.COPY):
                    self._repeat(block, instruction, found)
                    start = instruction.next_ip
                else:
                    self._record(block, instruction, found)
        super()._body(block, start, end, owed)

    def _copy(self, block: Scan, start: int, end: int, owed: int) -> None:
        if self._accesses:
            self.positions.loans[self.place] = Loan(self._cursor, self._scratch, self._filled)
        super()._copy(block, start, end, owed)

    def _record(self, block: Scan, instruction: Instruction, found: list[Access]) -> None:
        for index, access in enumerate(found):
            place = (self._counter, instruction.ip - block.start)
            site = self._sites.number(Site(*place, index, self.placement.start + instruction.ip))
            self._store(0, self._address(instruction, access))
            self._store_constant(accesses.TAG_AT, access.tag(site))
            if access.form is not None:
                self._store_constant(accesses.SHAPE_AT, access.shape)
                self._store_operands(instruction, access)
            self._filled += RECORD_BYTES * accesses.RECORDS[access.form]

    def _store_operands(self, instruction: Instruction, access: Access) -> None:
        if access.form is Form.COPY:
            self._store(2 * RECORD_BYTES, Register.RSI)
        elif access.elements and access.form is not Form.REPEAT:
            self.code += snippets.read_mask(self._scratch, access.elements, instruction)
            self._store(RECORD_BYTES, gpr(self._scratch))
        if access.form is Form.GATHER:
            indices = access.operand.index
            code = _STORE_VECTOR[RegisterExt.size(indices)][RegisterExt.number(indices) >= 16]
            field = self._field(2 * RECORD_BYTES)
            self.code += encode(Instruction.create_mem_reg(code, field, indices))

    def _repeat(self, block: Scan, instruction: Instruction, found: list[Access]) -> None:
        """How far its pointer has moved tells both the count and the direction."""
        self._record(block, instruction, found)
        self._special(block, instruction)
        scratch, size = gpr(self._scratch), RECORD_BYTES * accesses.RECORDS[found[0].form]
        self.code += snippets.SAVE_FLAGS
        for record, access in zip(range(-size * len(found), 0, size), found, strict=True):
            shift = access.size.bit_length() - 1
            self.code += lea(self._scratch, access.operand.base)
            self.code += encode(
                Instruction.create_reg_mem(Code.SUB_R64_RM64, scratch, self._field(record))
            )
            self.code += encode(Instruction.create_reg_i32(Code.SAR_RM64_IMM8, scratch, shift))
            self._store(record + RECORD_BYTES, scratch)
        self.code += snippets.RESTORE_FLAGS

    def _address(self, instruction: Instruction, access: Access) -> RegisterId:
        """The register that holds it."""
        operand, scratch = access.operand, self._scratch
        base, displacement = operand.base, operand.displacement_i64 + access.skip
        is_indexed = RegisterExt.is_gpr64(operand.index) or RegisterExt.is_gpr32(operand.index)
        index, scale = (operand.index, operand.scale) if is_indexed else (Register.NONE, 1)
        if not base and instruction.is_ip_rel_memory_operand:
            self._load_address(scratch, displacement)
        elif not base and not index:
            self.code += snippets.load_constant(scratch, displacement % 2**64)
        elif RegisterExt.is_gpr64(base) and not (index or displacement or _is_local(access)):
            return base
        else:
            self.code += lea(scratch, base, index, scale, (displacement + 2**31) % 2**32 - 2**31)
        if _is_local(access):  # thread-local storage starts with its own address
            self.code += SPILL[RAX] + bytes.fromhex("64488b042500000000")  # mov rax, fs:[0]
            self.code += lea(scratch, gpr(scratch), Register.RAX) + RESTORE[RAX]
        return gpr(scratch)

    def _field(self, offset: int) -> MemoryOperand:
        return _field_at(self._cursor, self._filled + offset)

    def _store(self, offset: int, register: RegisterId) -> None:
        self.code += _register_store(self._cursor, self._filled + offset, register)

    def _store_constant(self, offset: int, value: int) -> None:
        self.code += _constant_store(self._cursor, self._filled + offset)
        self.code += value.to_bytes(4, "little")


@lru_cache(1 << 15)
def _inspect(code: bytes) -> tuple[set[int], list[Access]]:
    """An instruction's registers and accesses. Most of a program's instructions recur."""
    instruction = Decoder(64, code).decode()
    return used_registers(instruction), accesses_of(instruction)


def _field_at(cursor: int, offset: int) -> MemoryOperand:
    return MemoryOperand(gpr(cursor), displ=offset, displ_size=1)


@cache
def _register_store(cursor: int, offset: int, register: RegisterId) -> bytes:
    return encode(
        Instruction.create_mem_reg(Code.MOV_RM64_R64, _field_at(cursor, offset), register)
    )


@cache
def _constant_store(cursor: int, offset: int) -> bytes:
    """Without the constant, which comes last."""
    instruction = Instruction.create_mem_u32(Code.MOV_RM32_IMM32, _field_at(cursor, offset), 0)
    return encode(instruction)[:-4]


def _is_local(access: Access) -> bool:
    return access.operand.segment == Register.FS
