"""The costs of x86-64 instructions."""

import iced_x86 as iced
from iced_x86 import FlowControl, MemorySize, MemorySizeExt, OpAccess

from carmtui.analyzers.costs.instruction import Cost, Flow, Instruction, Work
from carmtui.analyzers.costs.x86_elements import Source, accesses_by_lane, element_source
from carmtui.analyzers.costs.x86_flops import (
    arithmetic,
    is_dot_product,
    is_unclassified,
    mnemonic_of,
)

_READS = {OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}
_WRITES = {OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}
_MOVE_NO_DATA = ("prefetch", "vgatherpf", "vscatterpf", "clflush", "clwb", "cldemote")
_WAITS = ("pause", "tpause", "umwait", "mwaitx")
# OpenBLAS waits in a loop round these. Padding would use a few long no-ops instead.
_IDLING, _WAIT = b"\x90" * 8, Cost(waits=True)
# The legacy area and the header. What follows them depends on the registers in use.
_XSAVE_BYTES = 576
_FLOWS = {
    FlowControl.CALL: Flow.CALL,
    FlowControl.INDIRECT_CALL: Flow.CALL,
    FlowControl.CONDITIONAL_BRANCH: Flow.BRANCH,
    FlowControl.UNCONDITIONAL_BRANCH: Flow.JUMP,
    FlowControl.INDIRECT_BRANCH: Flow.JUMP,
    FlowControl.RETURN: Flow.RETURN,
}
# Decoding starts far from 0, so that backward targets do not wrap round.
_ORIGIN = 1 << 32

_factory = iced.InstructionInfoFactory()
# A program has many instructions but few forms: cost, flow, and whether it has a target.
_forms: dict[tuple[int, ...], tuple[Cost, Flow, bool]] = {}


def decode(code: bytes) -> list[Instruction]:
    decoded = []
    for each in iced.Decoder(64, code, ip=_ORIGIN):
        key = (
            each.code,
            each.op0_kind,
            each.op1_kind,
            each.op2_kind,
            each.op3_kind,
            each.has_op_mask,
            each.is_broadcast,
            each.has_rep_prefix or each.has_repne_prefix,
        )
        form = _forms.get(key)
        if form is None:
            form = (cost_of(each), _flow_of(each), each.op0_kind == iced.OpKind.NEAR_BRANCH64)
            if not is_dot_product(each):
                _forms[key] = form
        cost, flow, has_target = form
        target = each.near_branch64 - _ORIGIN if has_target else None
        decoded.append(Instruction(each.ip - _ORIGIN, each.len, cost, flow, target))
    if _IDLING in code:
        decoded = [
            each._replace(cost=_WAIT) if code.startswith(_IDLING, each.offset) else each
            for each in decoded
        ]
    return decoded


def cost_of(instruction: iced.Instruction) -> Cost:
    name = mnemonic_of(instruction)
    if is_unclassified(instruction):
        return Cost(unclassified=name)
    loads, stores = (0, 0) if name.startswith(_MOVE_NO_DATA) else _traffic(instruction)
    flops = arithmetic(instruction)
    kind = flops.kind if flops else None
    lane_flops = flops.flops_per_lane if flops else 0
    elements = element_source(instruction)
    if elements is None:
        all_flops = flops.lanes * lane_flops if flops else 0
        return Cost(Work(all_flops, loads, stores), kind, waits=name in _WAITS)
    if elements.kind is Source.REPEAT or instruction.is_vsib:  # their operand is one element
        return Cost(per_element=Work(0, loads, stores), elements=elements.lanes)
    lanes = elements.lanes
    if accesses_by_lane(instruction):
        return Cost(Work(), kind, Work(lane_flops, loads // lanes, stores // lanes), lanes)
    return Cost(Work(0, loads, stores), kind, Work(lane_flops), lanes)


def _traffic(instruction: iced.Instruction) -> tuple[int, int]:
    """The bytes loaded and stored, the stack's included."""
    if instruction.memory_size in (MemorySize.XSAVE, MemorySize.XSAVE64):
        return (_XSAVE_BYTES, 0) if "rstor" in mnemonic_of(instruction) else (0, _XSAVE_BYTES)
    loads = stores = 0
    for used in _factory.info(instruction).used_memory():
        # Under `rep`, the size of the whole access is unknown.
        size = MemorySizeExt.size(used.memory_size or instruction.memory_size)
        loads += size * (used.access in _READS)
        stores += size * (used.access in _WRITES)
    return loads, stores


def _flow_of(instruction: iced.Instruction) -> Flow:
    if mnemonic_of(instruction) == "syscall":
        return Flow.NEXT
    return _FLOWS.get(instruction.flow_control, Flow.NEXT)
