"""The steps that could make a point faster, the most promising first."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from carmtui.model import display
from carmtui.model.diagnosis import Limit, Step
from carmtui.model.machine import Machine
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import peak_gflops, rooflines_for, roofs_for
from carmtui.model.standing import Standing, op_share

_WORTHWHILE = 1.2  # smaller gains drown in the noise of a run
_FAR_BELOW = 0.5  # under this share of the nearest roof, something else holds the point back
_SHARED_LEVELS = ("L3", "DRAM")
_PARTLY_USED_LINES = 2.5  # L2 bytes over those at the core; write-allocate alone makes up to 2
_MOSTLY_HITS = 0.25  # the same ratio, for code that is not waiting for memory


@dataclass(frozen=True)
class Case:
    """What the advice is drawn from."""

    point: Point
    roofline: Sequence[Roof]
    roofs: Sequence[Roof]  # of all settings
    machine: Machine
    standing: Standing
    limit: Limit  # the roof that holds it back
    traffic: Sequence[Limit]  # what each level's simulated traffic allows
    functions: Sequence[Point]  # the hot ones, if the point is a whole program

    @property
    def level(self) -> str | None:
        """The memory level that limits it, if one does."""
        return None if self.limit == self.standing.peak else self.limit.label

    @property
    def share(self) -> float:
        return self.standing.gflops / self.limit.gflops

    @property
    def moving_share(self) -> float:
        """The share of its time that the traffic explains, if the levels take turns."""
        return sum(self.standing.gflops / limit.gflops for limit in self.traffic)

    @property
    def line_waste(self) -> float | None:
        """Bytes between L1 and L2 for each byte at the core, if they were simulated."""
        point = self.point
        l2 = (point.cache or {}).get("L2") if self.traffic else None
        return l2.bytes / point.bytes if l2 and point.bytes else None

    def gain_under(self, other: Sequence[Roof]) -> float:
        """How far the limit would rise under another roofline, with the data where it is."""
        level = self.level or (self.standing.level.label if self.standing.level else None)
        return Standing.of(self.point, other).ceiling(level) / self.standing.ceiling(level)


def advise(case: Case) -> tuple[Step, ...]:
    # Roofs say nothing of code that stalls far below them, so that comes first. Threads come
    # last, as they multiply whatever one core does.
    first = _pad(case) or _shorten_the_rest(case) or _unstall(case)
    raising = filter(None, (_vectorise(case), _block(case), _reuse_registers(case), _fuse(case)))
    ranked = sorted(raising, key=lambda step: -(step.gain or 0))
    steps = _worthwhile(first, _use_whole_lines(case), *ranked, _add_threads(case))
    return steps or _worthwhile(_polish(case))


def _worthwhile(*steps: Step | None) -> tuple[Step, ...]:
    return tuple(step for step in steps if step and (step.gain is None or step.gain >= _WORTHWHILE))


def _pad(case: Case) -> Step | None:
    conflict = case.point.conflict
    if conflict is None:
        return None
    if case.point.cache_machine is not None:
        return Step(advice=f"on {case.point.cache_machine}, {conflict.advice}", gain=None)
    gain = case.standing.ceiling(conflict.level) / case.standing.gflops
    return Step(advice=conflict.advice, gain=gain)


def _shorten_the_rest(case: Case) -> Step | None:
    """A program that spends much of its time away from its arithmetic has no one bottleneck."""
    point = case.point
    if not (point.flops and point.time_s and point.gflops):
        return None
    # A function that is slower than a tenth of the average does arithmetic only in passing.
    busy = [f for f in case.functions if f.gflops and f.gflops >= point.gflops / 10]
    inside = sum(function.time_s or 0 for function in busy) / point.time_s
    if sum(function.flops or 0 for function in busy) < 0.9 * point.flops or inside > 0.7:
        return None
    return Step(
        advice=f"shorten the {display.percent(1 - inside)} of the time spent outside the "
        "arithmetic (start-up, I/O, page faults, waiting), or judge the hot functions alone",
        gain=1 / inside,
    )


def _unstall(case: Case) -> Step | None:
    point, share = case.point, case.share
    # Between two memory roofs, the slower level explains the gap.
    is_explained = case.limit != case.standing.memory[0] and point.cache is None
    is_explained |= case.moving_share >= _FAR_BELOW
    if case.level is not None and (share >= _FAR_BELOW or is_explained):
        return None
    if (op_share(point, "div") or 0) >= 0.1:
        advice = "replace divisions and square roots, which are many times slower than multiplies"
    elif share >= _FAR_BELOW:
        return None
    elif _is_busy_otherwise(case):
        advice = (
            "cut the work around the arithmetic (calls, indexing, branches): it keeps the core busy"
        )
    elif case.level is None or (case.line_waste is not None and case.line_waste < _MOSTLY_HITS):
        advice = "break dependency chains: unroll with several independent accumulators"
    else:
        advice = (
            "stop waiting on latency: reorder loops for unit stride, "
            "and unroll sums over several accumulators"
        )
    return Step(advice=advice, gain=1 / share)


def _polish(case: Case) -> Step:
    balance = ", even out the threads' work" if (case.point.threads or 1) > 1 else ""
    return Step(advice=f"close the gap: unroll, align data{balance}", gain=1 / case.share)


def _is_busy_otherwise(case: Case) -> bool:
    """Whether it issues instructions at a good pace, though few of them are arithmetic."""
    point = case.point
    clocks = [roof.clock_ghz for roof in case.roofline if roof.clock_ghz]
    counts = [group.instructions for group in point.flop_groups]
    if not (clocks and counts and point.instructions and point.time_s) or None in counts:
        return False
    cycles = statistics.median(clocks) * 1e9 * point.time_s * (point.threads or 1)
    arithmetic = sum(filter(None, counts)) / point.instructions
    return arithmetic < 0.05 or (point.instructions / cycles >= 2 and arithmetic < 0.2)


def _use_whole_lines(case: Case) -> Step | None:
    waste = case.line_waste
    if waste is None or waste < _PARTLY_USED_LINES or case.level in (None, "L1"):
        return None
    return Step(
        advice="use whole cache lines (unit stride, separate arrays for separate fields): "
        f"it moves {display.number(waste)} bytes for each one that it uses",
        gain=min(waste, case.standing.ceiling(None) / case.standing.gflops),
    )


def _vectorise(case: Case) -> Step | None:
    isa, widest = rooflines_for(case.point, case.roofs).popitem()
    if case.point.isa is None or peak_gflops(widest) <= peak_gflops(case.roofline):
        return None
    verb = "vectorise with" if case.point.isa.endswith("scalar") else "widen the vectors to"
    return Step(advice=f"{verb} {isa or 'the widest ISA'}", gain=case.gain_under(widest))


def _block(case: Case) -> Step | None:
    levels = [limit.label for limit in case.standing.memory]
    if case.level not in levels[:-1]:
        return None
    faster = levels[levels.index(case.level) + 1 :]
    # Aim at a level of the core's own: a shared one is easily lost to other threads.
    target = next((level for level in faster if level not in _SHARED_LEVELS), faster[-1])
    sizes = [cache.size_bytes for cache in case.machine.caches if cache.level == target]
    size = f" ({display.size(min(filter(None, sizes)))})" if any(sizes) else ""
    # Simulated traffic may allow more than the level's roof at the core, which the target's is.
    present = min(case.limit.gflops, case.standing.ceiling(case.level))
    return Step(
        advice=f"block for {target}{size}: tile or fuse loops so that data is reused from there",
        gain=case.standing.ceiling(target) / max(present, case.standing.gflops),
    )


def _reuse_registers(case: Case) -> Step | None:
    """Only for data that is close already: otherwise blocking comes first."""
    standing, ai = case.standing, case.point.ai
    near = [limit for limit in standing.memory[-2:] if limit.label not in _SHARED_LEVELS]
    if not (standing.peak and ai) or case.level not in [limit.label for limit in near]:
        return None
    gain = standing.peak.gflops / case.limit.gflops
    return Step(
        advice="reuse values in registers (unroll and jam, fuse loops), to raise the intensity "
        f"from {display.number(ai)} to {display.number(ai * gain)} FLOP/byte",
        gain=gain,
    )


def _fuse(case: Case) -> Step | None:
    pairs = min(op_share(case.point, "add") or 0, op_share(case.point, "mul") or 0)
    fused = [roof.rate for roof in case.roofline if roof.op == "fma"]
    if not fused or case.level is not None:
        return None
    ceiling = min(max(fused), case.standing.memory[-1].gflops)
    gain = min(1 / (1 - pairs), ceiling / case.limit.gflops)
    return Step(advice="use FMA: compile with -march=native -ffp-contract=fast", gain=gain)


def _add_threads(case: Case) -> Step | None:
    threads, cores = case.point.threads, case.machine.cores
    if (
        not threads
        or not cores
        or threads >= cores
        or case.point.ranks
        or case.point.rank is not None
    ):
        return None
    all_cores = roofs_for(replace(case.point, threads=cores), case.roofs)
    gain: float | None = cores / threads
    if {(roof.kind, roof.threads) for roof in all_cores} == {("compute", cores), ("memory", cores)}:
        gain = case.gain_under(all_cores)
    elif case.level in _SHARED_LEVELS:
        gain = None  # shared bandwidth does not grow with the cores, and was not measured
    return Step(advice=f"add threads: it uses {threads} of {cores} cores", gain=gain)
