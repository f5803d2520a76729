"""The points of some runs, sorted once into those for all ranks and those of single ranks."""

from collections import defaultdict
from collections.abc import Sequence

from carmtui.model.point import Point, Scope
from carmtui.model.run import Run


def overview(points: Sequence[Point]) -> Sequence[Point]:
    """Without the points of single ranks, where there are points for all ranks together."""
    return [point for point in points if point.rank is None] or points


class Population:
    """Points are told apart by identity, since hashing one is slow and two may be equal."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.by_run = [(run, overview(run.points)) for run in runs]
        self.points = [point for _, points in self.by_run for point in points]
        self._homes = {id(point): run for run, points in self.by_run for point in points}
        self._ranks: dict[tuple[Scope, str], list[Point]] = defaultdict(list)
        if len(runs) == 1 and len(self.points) < len(runs[0].points):
            for point in runs[0].points:
                if point.rank is not None:
                    self._ranks[point.scope, point.name].append(point)

    @property
    def has_ranks(self) -> bool:
        return bool(self._ranks)

    def ranks_of(self, point: Point) -> list[Point]:
        return self._ranks.get((point.scope, point.name), [])

    def run_of(self, point: Point) -> Run:
        return self._homes.get(id(point), self.runs[0])
