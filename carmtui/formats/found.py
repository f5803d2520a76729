"""What the readers share: the user's hints, and the run that each makes of its file."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from carmtui.model.machine import Machine
from carmtui.model.point import FlopGroup, Point
from carmtui.model.roof import Roof
from carmtui.model.run import Run

# The importer names a run after its file only once the id is drawn from the content,
# so that a renamed or gzipped copy is known again.
UNNAMED = ""
UNKNOWN_MACHINE = Machine(name="unknown machine")
NO_TIME_NOTE = "The file holds no time, so there is no GFLOP/s. Import it with --time SECONDS."


class Hints(NamedTuple):
    """What some formats do not record."""

    time_s: float | None = None
    sve_bits: int | None = None


def imported_run(
    backend: str,
    *,
    name: str = UNNAMED,
    machine: Machine = UNKNOWN_MACHINE,
    roofs: Iterable[Roof] = (),
    curve: Iterable[Roof] = (),
    points: Iterable[Point] = (),
    notes: Iterable[str] = (),
) -> Run:
    return Run(
        kind="import",
        backend=backend,
        name=name,
        machine=machine,
        roofs=tuple(dict.fromkeys(roofs)),
        curve=tuple(dict.fromkeys(curve)),
        points=tuple(points),
        notes=tuple(dict.fromkeys(notes)),
    )


def with_flops(point: Point, groups: Iterable[FlopGroup]) -> Point:
    kept = tuple(group for group in groups if group.flops)
    kinds: Counter[tuple[str | None, str | None]] = Counter()
    for group in kept:
        kinds[group.isa, group.precision] += group.flops
    isa, precision = max(kinds, key=kinds.__getitem__, default=(None, None))
    return replace(point, flops=kinds.total(), flop_groups=kept, isa=isa, precision=precision)


def window(start_s: float, end_s: float) -> Point:
    name = f"{start_s:.6g} to {end_s:.6g} s"
    return Point(scope="region", name=name, start_s=start_s, time_s=end_s - start_s)
