"""The instructions of a kernel's inner loop, before any architecture spells them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from carmtui.kernels.dialect import Dialect
from carmtui.kernels.spec import Pattern, Spec

OPERAND = 0  # the register that is stored, and that the arithmetic reads
RECIPROCAL = 1  # dividing by both in turn keeps values normal, with no trivial divisor

# Long enough to hide the loop's own instructions, and short enough for the micro-op cache.
_BODY_INSTRUCTIONS = 192
_STREAM_STEP_BYTES = 512


@dataclass(frozen=True)
class Load:
    register: int
    stream: int
    slot: int


@dataclass(frozen=True)
class Store:
    stream: int
    slot: int


@dataclass(frozen=True)
class Compute:
    op: str
    accumulator: int
    operand: int


Instruction = Load | Store | Compute


def loop_body(spec: Spec, dialect: Dialect) -> list[Instruction]:
    free = list(range(RECIPROCAL + 1 if "div" in spec.ops else OPERAND + 1, dialect.registers))
    if spec.pattern is None:
        return list(_arithmetic(spec.ops, free, _whole_turns(spec.ops, free)))
    groups = _groups(spec, dialect.vector_bytes)
    if not spec.ops:
        return list(_accesses(spec.pattern, groups, free))
    for_loads = max(1, len(free) // 7)
    return _interleave(
        list(_accesses(spec.pattern, groups, free[:for_loads])),
        list(_arithmetic(spec.ops, free[for_loads:], int(groups * spec.ratio))),
    )


def _groups(spec: Spec, vector_bytes: int) -> int:
    """How many groups of accesses make one step of the loop. A power of two, or its multiple."""
    assert spec.pattern
    length = spec.pattern.loads + spec.pattern.stores + (spec.ratio if spec.ops else 0)
    groups = spec.ratio.denominator
    if "div" in spec.ops:
        groups *= 2  # an even number of divisions
    while groups * vector_bytes < _STREAM_STEP_BYTES and 2 * groups * length <= _BODY_INSTRUCTIONS:
        groups *= 2
    return groups


def _accesses(pattern: Pattern, groups: int, registers: list[int]) -> Iterator[Load | Store]:
    destinations = itertools.cycle(registers)
    for group in range(groups):
        slots = [
            (number, stream, group * stream.vectors + vector)
            for number, stream in enumerate(pattern.streams)
            for vector in range(stream.vectors)
        ]
        yield from (Load(next(destinations), n, slot) for n, s, slot in slots if s.loaded)
        yield from (Store(n, slot) for n, s, slot in slots if s.stored)


def _pools(ops: tuple[str, ...], registers: list[int]) -> dict[str, list[int]]:
    """The accumulators of each operation. An FMA takes longer than an add, so it needs more."""
    if len(set(ops)) == 1:
        return {ops[0]: registers}
    adders = max(1, len(registers) * 2 // (2 + 3 * ops.count("fma")))
    return {"add": registers[:adders], "fma": registers[adders:]}


def _whole_turns(ops: tuple[str, ...], registers: list[int]) -> int:
    """A body length at which the first operation has used each of its accumulators as often."""
    turn = 2 * len(_pools(ops, registers)[ops[0]]) * len(ops)
    return turn * max(1, _BODY_INSTRUCTIONS // turn)


def _arithmetic(ops: tuple[str, ...], registers: list[int], count: int) -> Iterator[Compute]:
    if ops == ("div",):
        # Each accumulator meets both divisors in every step.
        block = min(len(registers), count // 2)
        for start in range(0, count // 2, block):
            accumulators = registers[: min(block, count // 2 - start)]
            for divisor in (OPERAND, RECIPROCAL):
                yield from (Compute("div", register, divisor) for register in accumulators)
        return
    pools = {op: itertools.cycle(pool) for op, pool in _pools(ops, registers).items()}
    for op in itertools.islice(itertools.cycle(ops), count):
        yield Compute(op, next(pools[op]), OPERAND)


def _interleave(accesses: list[Load | Store], arithmetic: list[Compute]) -> list[Instruction]:
    """Both in their own order, spread evenly over each other."""
    placed: list[tuple[float, Instruction]] = [
        ((index + 0.5) / len(part), instruction)
        for part in (accesses, arithmetic)
        for index, instruction in enumerate(part)
    ]
    return [instruction for _, instruction in sorted(placed, key=lambda pair: pair[0])]
