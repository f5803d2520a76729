"""Where a point stands among the roofs of one roofline."""

from collections.abc import Sequence
from dataclasses import dataclass

from carmtui.model.diagnosis import Limit
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import TOLERANCE

_BARELY_ABOVE = 1.2


def op_share(point: Point, op: str) -> float | None:
    """The share of its FLOPs that one operation does, where the back end tells them apart."""
    if not point.flop_groups or any(group.op is None for group in point.flop_groups):
        return None
    total = sum(group.flops for group in point.flop_groups)
    return sum(g.flops for g in point.flop_groups if g.op == op) / total if total else None


@dataclass(frozen=True)
class Standing:
    memory: tuple[Limit, ...]  # lowest first
    compute: tuple[Limit, ...]  # those that its operations can reach, lowest first
    gflops: float

    @classmethod
    def of(cls, point: Point, roofline: Sequence[Roof]) -> "Standing":
        assert point.ai and point.gflops

        def limits(roofs: Sequence[Roof], ai: float) -> tuple[Limit, ...]:
            found = (Limit(label=roof.label, gflops=roof.attainable_gflops(ai)) for roof in roofs)
            return tuple(sorted(found, key=lambda limit: limit.gflops))

        compute = [roof for roof in roofline if roof.kind == "compute"]
        memory = [roof for roof in roofline if roof.kind == "memory"]
        reachable = [roof for roof in compute if _is_reachable(roof, point)] or compute
        if all(roof.rate * TOLERANCE < point.gflops for roof in reachable):
            reachable = compute
        return cls(limits(memory, point.ai), limits(reachable, point.ai), point.gflops)

    @property
    def peak(self) -> Limit | None:
        """The compute roof that caps the point."""
        return self._first_above(self.compute) or (self.compute[-1] if self.compute else None)

    @property
    def level(self) -> Limit | None:
        """The memory roof that caps the point."""
        return self._first_above(self.memory) or (self.memory[-1] if self.memory else None)

    @property
    def above(self) -> Limit:
        return min(filter(None, (self.level, self.peak)), key=lambda limit: limit.gflops)

    @property
    def below(self) -> Limit | None:
        lower = [limit for limit in self.memory + self.compute if limit.gflops < self.above.gflops]
        passed = [limit for limit in lower if limit.gflops <= self.gflops]
        return max(passed, key=lambda limit: limit.gflops, default=None)

    @property
    def holding(self) -> Limit:
        """The roof that holds it back: barely above a slow level, it still waits for that one."""
        below = self.below
        if below in self.memory and below and self.gflops < below.gflops * _BARELY_ABOVE:
            return below if self.above.gflops > self.gflops * _BARELY_ABOVE else self.above
        return self.above

    def ceiling(self, level: str | None) -> float:
        """The most that it could reach with its data in a level; by default, the fastest."""
        named = [limit for limit in self.memory if limit.label == level] or self.memory[-1:]
        return min(limit.gflops for limit in (*named, self.peak) if limit)

    def _first_above(self, limits: Sequence[Limit]) -> Limit | None:
        return next((limit for limit in limits if limit.gflops * TOLERANCE >= self.gflops), None)


def _is_reachable(roof: Roof, point: Point) -> bool:
    fused, divided = op_share(point, "fma"), op_share(point, "div")
    if roof.op == "div":
        return divided is not None and divided >= 0.5
    if fused is None:
        return True
    if roof.op in ("add", "mul", "mul+add"):
        return fused < 0.5
    if roof.op == "fma+add":
        return 0.5 <= fused < 0.9  # only code with both kinds can keep both kinds of port busy
    return fused >= 0.5
