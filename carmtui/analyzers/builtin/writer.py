"""Translation: the code that does what one block does, and counts it."""

import struct
from array import array
from typing import NamedTuple

import iced_x86 as iced
from iced_x86 import Instruction, OpKind, Register, RegisterExt

from carmtui.analyzers.builtin import scanning, snippets
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.layout import R11, RAX, RCX, Area
from carmtui.analyzers.builtin.positions import Hazard, Positions
from carmtui.analyzers.builtin.scanning import Scan, Scanner
from carmtui.analyzers.builtin.snippets import GO_TO, JUMP, JUMP_IF, LOOKUP, RESTORE, SPILL, int32
from carmtui.analyzers.costs.x86_elements import Source, element_source

# Adding to one counter takes several cycles each time, so small loops count every few turns.
_UNROLL_BYTES, _MAX_UNROLL = 512, 8
_REACH = 2**31 - 2**28  # of a 32-bit displacement, less the size of an image
_HIGH_BYTES = (Register.AH, Register.BH, Register.CH, Register.DH)
_BLANK = bytes(4)
_AFTER_PUSH = snippets.PUSH_R11 + RESTORE[R11]
_RETURN = SPILL[R11] + snippets.POP_R11
_LOAD_R11 = snippets.load_relative(R11)
_displacement = struct.Struct("<i")
_factory = iced.InstructionInfoFactory()


class Placement(NamedTuple):
    start: int  # of the window, in the process that first needed it
    distance: int | None  # from the image to the window; None if addresses are written in full


def signed(offset: int) -> int:
    return (offset + 2**63) % 2**64 - 2**63


def used_registers(instruction: Instruction) -> set[int]:
    """By number; vector registers come out above 15."""
    used = _factory.info(instruction).used_registers()
    return {RegisterExt.full_register(each.register) - Register.RAX for each in used}


class Writer:
    """Appends to `code`, which will stand at `base` in the image."""

    is_portable = True  # near its window, the code works at any address
    # A stop costs as much as translating ten blocks, so the rest of a function is done at once.
    blocks_ahead = 96

    def __init__(
        self,
        scanner: Scanner,
        placement: Placement,
        counters: snippets.Counters,
        catalogue: Catalogue,
    ) -> None:
        self.scanner = scanner
        self.placement = placement
        self.counters = counters
        self.positions = Positions()
        self.counter_places = array("i")  # of the snippets that add to a counter
        self.base = 0
        self.code = bytearray()
        self.links: list[tuple[int, int]] = []  # the end of a blank rel32 in `code`, its target
        self.ahead: list[int] = []  # blocks that are likely to run soon
        self._is_near = placement.distance is not None
        self._origin = placement.start if placement.distance is None else placement.distance
        self._catalogue = catalogue
        self._add_span = self.positions.spans.extend
        self._counter = 0

    @property
    def place(self) -> int:
        return self.base + len(self.code)

    def scan(self, start: int, limit: int = scanning.MAX_INSTRUCTIONS) -> Scan:
        return self.scanner.scan(start, limit)

    def block(self, block: Scan, counter: int) -> int | None:
        """Return the block that must come next, or be jumped to, if any."""
        self._counter, top = counter, len(self.code)
        self._enter(block)
        if block.ending == scanning.BRANCH:
            target = block.last.near_branch64
            if target == block.start:
                return self._loop(block, top)
            self._counted_body(block, 1)
            self.link(JUMP_IF[self._condition(block)], target)
            self.ahead.append(target)
            return block.end
        self._counted_body(block, 1)
        return self._ending(block)

    def link(self, opcode: bytes, target: int) -> None:
        self.code += opcode + _BLANK
        self.links.append((len(self.code), target))

    def patchable_jump(self, target: int) -> None:
        """Its displacement is aligned, so other threads see the old or the new one, never a mix."""
        self.link(snippets.NOPS[-(self.base + len(self.code) + 1) % 4] + JUMP, target)

    def leave(self, routine: str, offset: int) -> None:
        """Go to the runtime, with the program at `offset`."""
        self.code += SPILL[R11]
        self._load_address(R11, offset)
        self.code += GO_TO[routine]

    def check_unchanged(self, block: Scan, counter: int) -> None:
        """For writable code: compare the block with what was translated, each time it starts."""
        self._add_span((self.place, block.start, block.start, block.start, counter, 0))
        source = self.scanner.source[block.start : max(block.end, block.start + 1)]
        width = max(size for size in (1, 2, 4, 8) if size <= len(source))
        restore = RESTORE[RAX] + RESTORE[RCX]
        self.code += SPILL[R11] + SPILL[RAX] + SPILL[RCX]
        self._load_address(R11, block.start)
        changed = restore + GO_TO["changed"]
        for offset in (*range(0, len(source) - width, width), len(source) - width):
            self.code += snippets.compare_with(offset, source[offset : offset + width])
            self.code += bytes((0xE3, len(changed))) + changed  # jrcxz over it
        self.code += restore + RESTORE[R11]

    def _enter(self, block: Scan) -> None:
        """What a subclass needs before a block."""

    def _exit(self) -> bytes:
        """What a subclass needs if the block is left here."""
        return b""

    def _loop(self, block: Scan, top: int) -> int:
        """Several copies of a block that branches to itself. The last one counts for all."""
        turns = max(1, min(_MAX_UNROLL, _UNROLL_BYTES // (block.end - block.start)))
        condition, exits = self._condition(block), []
        for done in range(turns - 1):
            self._body(block, block.start, block.body_end, done)
            self.code += JUMP_IF[condition ^ 1] + _BLANK
            exits.append((len(self.code), self._exit()))
        self._counted_body(block, turns)
        self.code += JUMP_IF[condition] + int32(top - len(self.code) - 6)
        for done, (end, exit_code) in enumerate(exits, 1):
            self.link(JUMP, block.end)
            self.code[end - 4 : end] = int32(len(self.code) - end)
            self.code += exit_code
            self._count(self.counters.add_keeping_flags(self._counter, done))
        return block.end

    def _condition(self, block: Scan) -> int:
        return self.scanner.source[block.end - (5 if block.last.is_jcc_near else 2)] & 15

    def _counted_body(self, block: Scan, turns: int) -> None:
        split = block.dead_flags_at
        if split < 0:
            split = block.start
            self._count(self.counters.add_keeping_flags(self._counter, turns))
        else:
            if split > block.start:
                self._body(block, block.start, split, turns - 1)
            self._count(self.counters.add(self._counter, turns))
        self._body(block, split, block.body_end, -1)

    def _count(self, snippet: bytes) -> None:
        self.counter_places.append(self.base + len(self.code))
        self.code += snippet

    def _body(self, block: Scan, start: int, end: int, owed: int) -> None:
        if block.masked or (block.relative and not all(map(self._reaches, block.relative))):
            special = {each.ip: each for each in block.relative if not self._reaches(each)}
            special |= {each.ip: each for each in block.masked}
            for offset, instruction in sorted(special.items()):
                if start <= offset < end:
                    self._copy(block, start, offset, owed)
                    self._special(block, instruction)
                    start = instruction.next_ip
        self._copy(block, start, end, owed)

    def _copy(self, block: Scan, start: int, end: int, owed: int) -> None:
        code = self.code
        shift = len(code) - start
        self._add_span((self.base + len(code), start, end, block.start, self._counter, owed))
        code += self.scanner.source[start:end]
        for instruction in block.relative:
            if start <= instruction.ip < end:
                field = self.scanner.displacement_at(instruction) + shift
                (old,) = _displacement.unpack_from(code, field)
                _displacement.pack_into(code, field, old + self._origin - self.base - shift)

    def _reaches(self, instruction: Instruction) -> bool:
        return (
            self._is_near and abs(self._origin + signed(instruction.ip_rel_memory_address)) < _REACH
        )

    def _special(self, block: Scan, instruction: Instruction) -> None:
        elements = element_source(instruction) if block.masked else None
        if elements is None:
            self._relocate(instruction, Hazard())
            return
        counter = self._catalogue.elements(self._counter, instruction.ip - block.start)
        add = self.counters.add_r11(counter)
        if elements.kind is Source.REPEAT:
            self.code += snippets.BEFORE_REPEAT
            self._relocate(instruction, Hazard(counter=counter, repeats=True))
            self.code += snippets.MEASURE_REPETITIONS
            self._count(add)
            self.code += snippets.AFTER_MEASURING
        else:
            self.code += snippets.measure_lanes(elements, instruction)
            self._count(add)
            self.code += snippets.AFTER_MEASURING
            self._relocate(instruction, Hazard(counter=counter))

    def _relocate(self, instruction: Instruction, hazard: Hazard) -> None:
        """One instruction, whatever its distance from its operand."""
        code, after = self.scanner.source[instruction.ip : instruction.next_ip], b""
        if instruction.is_ip_rel_memory_operand:
            offset, moved = signed(instruction.ip_rel_memory_address), instruction.copy()
            if not self._is_near and 0 <= self._origin + offset < 2**31:
                moved.memory_base, moved.memory_displacement = Register.NONE, self._origin + offset
            else:
                borrowed = _spare_register(instruction)
                self.code += SPILL[borrowed]
                self._load_address(borrowed, offset)
                moved.memory_base, moved.memory_displacement = snippets.gpr(borrowed), 0
                hazard, after = hazard._replace(borrowed=borrowed), RESTORE[borrowed]
            code = snippets.encode(moved)
        self.positions.hazards[self.place] = hazard
        self.code += code + after

    def _load_address(self, register: int, offset: int) -> None:
        if not self._is_near:
            self.code += snippets.load_constant(register, (self._origin + offset) % 2**64)
            return
        distance = self._origin + offset - (self.base + len(self.code) + 7)
        if -_REACH < distance < _REACH:
            opcode = _LOAD_R11 if register == R11 else snippets.load_relative(register)
            self.code += opcode + int32(distance)
        else:
            self.code += snippets.load_relative(register) + int32(distance // 2)
            self.code += snippets.lea(
                register, snippets.gpr(register), displacement=distance - distance // 2
            )

    def _ending(self, block: Scan) -> int | None:
        last = block.last
        match block.ending:
            case scanning.CALL:
                self.code += SPILL[R11]
                self._load_address(R11, block.end)
                self.code += _AFTER_PUSH
                self.patchable_jump(last.near_branch64)
                self.ahead.append(block.end)
            case scanning.JUMP:
                return last.near_branch64
            case scanning.RETURN:
                released = snippets.ADD_TO_RSP + int32(last.immediate16) if last.op_count else b""
                self.code += _RETURN + released + LOOKUP
            case scanning.INDIRECT_JUMP:
                self._load_target(last)
                self.code += LOOKUP
            case scanning.INDIRECT_CALL:
                self._load_target(last)
                self.code += snippets.store(Area.target.offset, R11)
                self._load_address(R11, block.end)
                self.code += snippets.PUSH_R11 + snippets.load(R11, Area.target.offset) + LOOKUP
                self.ahead.append(block.end)
            case scanning.COUNTED_BRANCH:
                # These have only a short form: branch over a jump to the next block.
                self.code += self.scanner.source[block.body_end : block.end - 1] + b"\x05"
                self.link(JUMP, block.end)
                return last.near_branch64
            case scanning.SYSCALL:
                self.leave("system_call", block.end - 2)
                self.ahead.append(block.end)
            case scanning.MARK:
                self.leave("mark", block.end)
                self.ahead.append(block.end)
            case scanning.UNTRANSLATABLE:
                self.leave("step", block.end)
            case scanning.TRAP:
                self.link(JUMP, block.end)
            case _:
                return block.end
        return None

    def _load_target(self, branch: Instruction) -> None:
        self.code += SPILL[R11]
        if branch.op0_kind == OpKind.MEMORY and branch.memory_base == Register.RIP:
            self._load_address(R11, signed(branch.ip_rel_memory_address))
            self.code += snippets.DEREFERENCE_R11
        else:
            self.code += snippets.load_branch_target(branch)


def _spare_register(instruction: Instruction) -> int:
    has_high_byte = (
        instruction.op0_register in _HIGH_BYTES or instruction.op1_register in _HIGH_BYTES
    )
    if has_high_byte:  # it cannot have the prefix that r8 to r15 need
        return Register.RSI - Register.RAX
    return max(set(range(8, R11 + 1)) - used_registers(instruction))
