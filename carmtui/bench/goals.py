"""The figures that a test asks for, each with the kernels that compete for it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from carmtui.bench.option_types import Mix
from carmtui.bench.options import BenchOptions
from carmtui.errors import InputError
from carmtui.kernels.isas import dialect_for
from carmtui.kernels.patterns import patterns
from carmtui.kernels.spec import Pattern, Spec, Target

_ROOF_MIXES = (Mix(2, 1), Mix(1, 1), Mix(1, 0), Mix(0, 1))
# For an operation with adds beside it: how many to one add, and the adds' percentage of the
# accumulators. Zen has two adders beside its two multipliers, and some Intel cores have one.
# With 16 registers, the split that hides both latencies differs from core to core.
_BLENDS = ((1, 27), (1, 40), (2, 27))

# A sweep doubles the arithmetic from point to point. These starting powers of two put a level's
# ridge, on most machines, well inside it.
_SWEEP_POINTS = 12
_SWEEP_START = {"L1": -4, "L2": -3, "L3": -2, "DRAM": -1}
_DIVISION_SHIFT = 3  # a division takes some 8 times as long as the other operations
_RATIO_POWERS = range(-6, 13)


@dataclass(frozen=True)
class Goal:
    """One figure. The fastest of its kernels, on the best of its working sets, gives it."""

    role: Literal["roof", "curve", "point"]
    specs: tuple[Spec, ...]
    op: str | None = None
    level: str | None = None
    mix: Mix | None = None
    ratio: Fraction = Fraction(0)  # of a point: arithmetic instructions to the accesses of `mix`
    working_sets: tuple[int, ...] = ()  # bytes a thread; set once the threads are placed

    @property
    def target(self) -> Target:
        return self.specs[0].target


def plan_goals(options: BenchOptions, targets: Sequence[Target]) -> tuple[list[Goal], list[str]]:
    """With notes on what was asked for and does not exist."""
    goals: list[Goal] = []
    notes = []
    for target in targets:
        available = _available_ops(target)
        if not available:
            notes.append(f"{target.isa} has no {target.precision} arithmetic.")
            continue
        lacking = [op for op in options.inst if op not in available]
        notes += [f"{target.isa} has no {op} for {target.precision}." for op in lacking]
        ops = [op for op in _wanted_ops(options, target, available) if op in available]
        if ops or not options.is_mixed:
            goals += _goals_of(options, target, ops)
    if not goals:
        raise InputError(f"There is nothing to measure: {' '.join(notes)}")
    return goals, notes


def _available_ops(target: Target) -> frozenset[str]:
    ops = dialect_for(target).ops
    return ops | {f"{op}+add" for op in ("fma", "mul") if {op, "add"} <= ops}


def _wanted_ops(options: BenchOptions, target: Target, available: frozenset[str]) -> list[str]:
    if options.is_mixed:
        return list(options.inst) or [min(available)]  # add, where there is one
    if options.test not in ("roofline", "FP"):
        return []
    if options.inst:
        return list(dict.fromkeys((*options.inst, "fma")))
    if target.is_integer:
        return ["add", "mul", "fma"]
    # Without FMA, the peak takes the multipliers and the adders together.
    return ["add", "fma", "fma+add"] if "fma" in available else ["add", "mul+add"]


def _goals_of(options: BenchOptions, target: Target, ops: Sequence[str]) -> Iterator[Goal]:
    for op in ops:
        yield Goal("roof", _compute_specs(target, op), op=op)
    for mix in _mixes(options):
        if options.test == "MEM":
            yield Goal("curve", tuple(Spec(target, (), p) for p in patterns(*mix)), mix=mix)
        for level in options.levels:
            arrangements = _patterns(target, mix, level)
            plain = [Spec(target, (), pattern) for pattern in arrangements]
            paced = _paced(target, mix) if level == "L1" else []
            yield Goal("roof", (*plain, *paced), None, level, mix)
            for op in ops if options.is_mixed else ():
                for ratio in options.fp_ld_st_ratio or _sweep(options, target, op, mix, level):
                    specs = tuple(_mixed(target, op, p, mix, ratio) for p in arrangements)
                    yield Goal("point", specs, op, level, mix, ratio)


def _compute_specs(target: Target, op: str) -> tuple[Spec, ...]:
    main, is_blend, _ = op.partition("+")
    if not is_blend:
        return (Spec(target, (op,)),)
    return tuple(
        Spec(target, (*[main] * count, "add"), adder_percent=percent) for count, percent in _BLENDS
    )


def _patterns(target: Target, mix: Mix, level: str) -> list[Pattern]:
    return patterns(*mix, streaming=level == "DRAM" and dialect_for(target).can_stream)


def _paced(target: Target, mix: Mix) -> list[Spec]:
    """Adds between the accesses keep loads and stores from colliding in L1, as in real loops."""
    if target.precision not in ("dp", "sp") or not all(mix):
        return []
    arrangements = patterns(*mix)
    paces = [(pattern, Fraction(2 * sum(mix) // 3)) for pattern in arrangements[:2]]
    paces.append((arrangements[0], Fraction(1, 8)))
    return [_mixed(target, "add", pattern, mix, ratio) for pattern, ratio in paces]


def _mixed(target: Target, op: str, pattern: Pattern, mix: Mix, ratio: Fraction) -> Spec:
    """A pattern with more streams holds the mix several times in its group."""
    return Spec(target, (op,), pattern, ratio * (pattern.loads + pattern.stores) / sum(mix))


def _mixes(options: BenchOptions) -> Sequence[Mix]:
    if options.only_st:
        return [Mix(0, 1)]
    if options.only_ld and options.is_mixed:
        # As in the CARM Tool, a mixed kernel's group keeps its number of loads.
        return list({Mix(mix.loads, 0): None for mix in options.ld_st_ratio or _ROOF_MIXES[:1]})
    if options.only_ld:
        return [Mix(1, 0)]
    one_is_enough = options.is_mixed or options.test == "MEM"
    return options.ld_st_ratio or (_ROOF_MIXES[:1] if one_is_enough else _ROOF_MIXES)


def _sweep(options: BenchOptions, target: Target, op: str, mix: Mix, level: str) -> list[Fraction]:
    """Arithmetic instructions to a group of accesses."""
    if options.ai_range:
        ai_at_one = (2 if op == "fma" else 1) / (sum(mix) * target.element_bytes)
        lowest, highest = (math.log2(ai / ai_at_one) for ai in options.ai_range)
        first, last = math.floor(lowest), math.ceil(highest)
        if first not in _RATIO_POWERS or last not in _RATIO_POWERS:
            low, high = (ai_at_one * 2**power for power in (_RATIO_POWERS[0], _RATIO_POWERS[-1]))
            raise InputError(
                f"--ai-range must lie within {low:.3g} and {high:.3g} "
                f"for {target.precision} {op} at {mix}."
            )
    else:
        first = max(_RATIO_POWERS[0], _SWEEP_START[level] - _DIVISION_SHIFT * (op == "div"))
        last = first + _SWEEP_POINTS - 1
    return [Fraction(2) ** power for power in range(first, last + 1)]
