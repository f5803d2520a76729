"""The instructions of a kernel's inner loop, before any architecture spells them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from carmtui.kernels.dialect import Dialect
from carmtui.kernels.spec import Pattern, Spec

OPERAND = 0  # the register that is stored, and that the arithmetic reads
RECIPROCAL = 1  # dividing by both in turn keeps values normal, with no trivial divisor

# Long enough to hide the loop's own instructions, and short enough for the micro-op cache.
_BODY_INSTRUCTIONS = 192
# Prefetchers follow each load instruction apart, and lose track of too many.
_STREAM_STEP_BYTES = 256
_FEWEST_ACCESSES, _FEWEST_MIXED_ACCESSES = 12, 24
_GROUPS_IN_FLIGHT = 12  # groups of accesses that can pass within one operation's latency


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
        return list(_arithmetic(spec, free, _whole_turns(spec, free)))
    groups = _groups(spec, dialect.vector_bytes)
    if not spec.ops:
        return list(_accesses(spec.pattern, groups, free))
    accumulators = math.ceil(spec.ratio * _GROUPS_IN_FLIGHT)
    for_loads = max(1, len(free) // 7, len(free) - accumulators)
    return _interleave(
        list(_accesses(spec.pattern, groups, free[:for_loads])),
        list(_arithmetic(spec, free[for_loads:], int(groups * spec.ratio))),
    )


def _groups(spec: Spec, vector_bytes: int) -> int:
    """How many groups of accesses make one step of the loop. A power of two, or its multiple."""
    assert spec.pattern
    accesses = spec.pattern.loads + spec.pattern.stores
    length = accesses + (spec.ratio if spec.ops else 0)
    fewest = _FEWEST_MIXED_ACCESSES if spec.ops else _FEWEST_ACCESSES
    enough = max(_STREAM_STEP_BYTES / vector_bytes, fewest / accesses)
    groups = spec.ratio.denominator
    if "div" in spec.ops:
        groups *= 2  # an even number of divisions
    while groups < enough and 2 * groups * length <= _BODY_INSTRUCTIONS:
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


def _pools(spec: Spec, registers: list[int]) -> dict[str, list[int]]:
    """The accumulators of each operation."""
    if len(spec.ops) == 1:
        return {spec.ops[0]: registers}
    adders = max(1, len(registers) * spec.adder_percent // 100)
    return {"add": registers[:adders], spec.ops[0]: registers[adders:]}


def _whole_turns(spec: Spec, registers: list[int]) -> int:
    """A body length at which the first operation has used each of its accumulators as often."""
    turn = 2 * len(_pools(spec, registers)[spec.ops[0]]) * len(spec.ops)
    return turn * max(1, _BODY_INSTRUCTIONS // turn)


def _arithmetic(spec: Spec, registers: list[int], count: int) -> Iterator[Compute]:
    if spec.ops == ("div",):
        # Each accumulator meets both divisors in every step.
        block = min(len(registers), count // 2)
        for start in range(0, count // 2, block):
            accumulators = registers[: min(block, count // 2 - start)]
            for divisor in (OPERAND, RECIPROCAL):
                yield from (Compute("div", register, divisor) for register in accumulators)
        return
    pools = {op: itertools.cycle(pool) for op, pool in _pools(spec, registers).items()}
    for op in itertools.islice(itertools.cycle(spec.ops), count):
        yield Compute(op, next(pools[op]), OPERAND)


def _interleave(accesses: list[Load | Store], arithmetic: list[Compute]) -> list[Instruction]:
    """Both in their own order, spread evenly over each other."""
    placed: list[tuple[float, Instruction]] = [
        ((index + 0.5) / len(part), instruction)
        for part in (accesses, arithmetic)
        for index, instruction in enumerate(part)
    ]
    return [instruction for _, instruction in sorted(placed, key=lambda pair: pair[0])]
