"""The costs of AArch64 instructions, read from Capstone's text.

The width of an SVE instruction is known only at run time. With a governing predicate, its
elements are the active lanes of its first vector; without one, they are 128-bit granules.
"""

import functools
import re
from typing import NamedTuple

import capstone

from carmtui.analyzers.costs.instruction import Cost, FlopKind, Flow, Instruction, Work

_GRANULE_BYTES = 16
_REGISTER_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
_PRECISIONS = {8: "dp", 4: "sp", 2: "hp"}

# A mnemonic -> its operation, and its FLOPs for each lane of the result.
_ARITHMETIC = {
    r"faddp?|fsubr?|fabd|fcadd|fadd[av]": ("add", 1),
    r"fn?mul|fmulx|ftsmul": ("mul", 1),
    r"fdivr?|fsqrt": ("div", 1),
    r"fm(ax|in)(nm)?[pv]?|frecpe|frsqrte": ("other", 1),
    r"fn?m(add|sub|la|ls|ad|sb)|fcmla|ftmad|frecps|frsqrts|b?fml[as]l[2bt]?": ("fma", 2),
    r"bfdot|fmmla": ("fma", 4),
    r"bfmmla": ("fma", 8),
}
_SINGLE = re.compile(r"(ld|st)(?:[ut]?r|a?xr|lxr|l?ar|l?lr|apu?r|lur|ra[ab])(?:s?([bhw]))?")
_PAIR = re.compile(r"(ld|st)(?:n|[al]?x|g)?p(?:s(w))?")
_ATOMIC = re.compile(r"(?:(?:ld|st)(?:add|clr|eor|set|[su]m(?:ax|in))|swp|cas(p)?)a?l?([bh])?")
_NEON_ACCESS = re.compile(r"(ld|st)([1-4])(r?)")
_SVE_ACCESS = re.compile(r"(ld|st)(?:ff|nf|nt)?([1-4])(r[qo]?)?s?([bhwd])")
# Tags, the copy and set instructions, and 64-byte device accesses.
_OTHER_ACCESS = re.compile(r"(ld|st|cpyf?[pme]|setg?[pme]).*")
_VECTOR = re.compile(r"\b([vz])\d+\.(\d*)([bhsdq])")
_WAITS = ("yield", "wfe", "wfet", "isb")
_FLOWS = {
    r"bl|blr(a[ab]z?)?": Flow.CALL,
    r"bc?\.\w+|[ct]bn?z": Flow.BRANCH,
    r"b|br(a[ab]z?)?": Flow.JUMP,
    r"ret(a[ab])?": Flow.RETURN,
}
# Decoding starts far from 0, so that backward targets do not wrap round.
_ORIGIN = 1 << 32

_disassembler = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
_shared_costs: dict[Cost, Cost] = {}


class _Vector(NamedTuple):
    is_sve: bool
    lanes: int  # of NEON; 0 where a single lane is named
    element_bytes: int


def decode(code: bytes) -> list[Instruction]:
    decoded = []
    for offset in range(0, len(code), 4):
        cost, flow, distance = _decode_word(code[offset : offset + 4])
        target = None if distance is None else offset + distance
        decoded.append(Instruction(offset, 4, cost, flow, target))
    return decoded


@functools.lru_cache(1 << 16)
def _decode_word(word: bytes) -> tuple[Cost, Flow, int | None]:
    for _, _, mnemonic, operands in _disassembler.disasm_lite(word, _ORIGIN):
        cost = _cost(mnemonic, operands)
        flow = _flow(mnemonic)
        _, is_direct, target = operands.rpartition("#")
        distance = int(target, 0) - _ORIGIN if flow is not Flow.NEXT and is_direct else None
        return _shared_costs.setdefault(cost, cost), flow, distance
    return Cost(unclassified=f"0x{word[::-1].hex()}"), Flow.NEXT, None


@functools.cache
def _flow(mnemonic: str) -> Flow:
    return next((flow for key, flow in _FLOWS.items() if re.fullmatch(key, mnemonic)), Flow.NEXT)


@functools.cache
def _arithmetic(mnemonic: str) -> tuple[str, int] | None:
    return next((form for key, form in _ARITHMETIC.items() if re.fullmatch(key, mnemonic)), None)


def _cost(mnemonic: str, operands: str) -> Cost:
    if mnemonic == "dc":  # `dc zva` clears a block of words, usually 16
        is_clearing = operands.startswith(("zva", "gzva"))
        return Cost(per_element=Work(store_bytes=4), elements=16) if is_clearing else Cost()
    if re.search(r"\bza", operands):  # SME's tiles
        return Cost(unclassified=mnemonic)
    if form := _arithmetic(mnemonic):
        return _arithmetic_cost(mnemonic, operands, *form)
    if _OTHER_ACCESS.fullmatch(mnemonic) or _ATOMIC.fullmatch(mnemonic):
        return _access_cost(mnemonic, operands) or Cost(unclassified=mnemonic)
    return Cost(waits=mnemonic in _WAITS)


def _first_vector(operands: str) -> _Vector | None:
    found = _VECTOR.search(operands)
    return found and _Vector(found[1] == "z", int(found[2] or 0), _REGISTER_BYTES[found[3]])


def _arithmetic_cost(mnemonic: str, operands: str, op: str, flops: int) -> Cost:
    vector = _first_vector(operands)
    element_bytes = vector.element_bytes if vector else _REGISTER_BYTES[operands[0]]
    precision = "bf16" if mnemonic.startswith("bf") else _PRECISIONS[element_bytes]
    if vector and vector.is_sve:
        kind, lanes = FlopKind(precision, "sve", op), _GRANULE_BYTES // element_bytes
        if re.search(r"\bp\d", operands):
            return Cost(kind=kind, per_element=Work(flops), elements=lanes)
        return Cost(kind=kind, per_element=Work(flops * lanes))
    if not vector or not vector.lanes:
        return Cost(Work(flops), FlopKind(precision, "armscalar", op))
    is_reduction = not operands.startswith("v")
    return Cost(Work(flops * (vector.lanes - is_reduction)), FlopKind(precision, "neon", op))


def _access_cost(mnemonic: str, operands: str) -> Cost | None:
    data = operands.partition(", [")[0]
    if atomic := _ATOMIC.fullmatch(mnemonic):
        size = _REGISTER_BYTES[atomic[2] or data[0]] * (2 if atomic[1] else 1)
        return Cost(Work(0, size, size))
    if data[0] in "zp":  # a whole vector, or a predicate with its bit for each byte
        return Cost(per_element=_moved(mnemonic, _GRANULE_BYTES // (8 if data[0] == "p" else 1)))
    vector = _first_vector(data)
    if vector and (access := _SVE_ACCESS.fullmatch(mnemonic)):
        size = _REGISTER_BYTES[access[4]]
        if access[3]:  # read once, and repeated across the vector
            return Cost(_moved(mnemonic, {"r": size, "rq": 16, "ro": 32}[access[3]]))
        lanes = _GRANULE_BYTES // vector.element_bytes
        return Cost(per_element=_moved(mnemonic, int(access[2]) * size), elements=lanes)
    if vector and (access := _NEON_ACCESS.fullmatch(mnemonic)):
        lanes = 1 if access[3] else vector.lanes or 1
        return Cost(_moved(mnemonic, len(_VECTOR.findall(data)) * lanes * vector.element_bytes))
    for pattern, registers in ((_SINGLE, 1), (_PAIR, 2)):
        if access := pattern.fullmatch(mnemonic):
            # An exclusive store names its status register first, and a literal load no address.
            last = [name for name in data.split(", ") if name[0] != "#"][-1]
            return Cost(_moved(mnemonic, registers * _REGISTER_BYTES[access[2] or last[0]]))
    return None


def _moved(mnemonic: str, size_bytes: int) -> Work:
    return Work(load_bytes=size_bytes) if mnemonic[0] == "l" else Work(store_bytes=size_bytes)
