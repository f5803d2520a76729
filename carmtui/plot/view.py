"""Which of a run's many roofs a plot shows."""

import re
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct

from carmtui.errors import InputError
from carmtui.model import display
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import roofs_for, roofs_for_traffic
from carmtui.model.run import Run
from carmtui.model.traffic import Model, intensities, roof_in_view

# The fields of a roof that a view can choose, in the order in which defaults are settled.
FACETS = {
    "precision": "precision",
    "isa": "ISA",
    "threads": "thread count",
    "core_kind": "kind of core",
    "mix": "mix",
}
NEEDS_TRAFFIC = "cache traffic: analyze the program with --cache-sim"
_PROBED_POINTS = 1000  # a run's weightiest points come first
_FAVOURITES = ("dp", "sp", "2:1")


class View(Struct, frozen=True, kw_only=True):
    """What is left at None follows the verdicts, or else is the widest, the most, dp and 2:1."""

    isa: str | None = None
    precision: str | None = None
    threads: int | None = None
    mix: str | None = None
    core_kind: str | None = None
    model: Model = "carm"
    path: bool = False  # the runs are versions of one program, in order

    @property
    def chosen(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FACETS if getattr(self, name) is not None}


def offered(roofs: Sequence[Roof], facet: str) -> list[Any]:
    values = dict.fromkeys(getattr(roof, facet) for roof in roofs)
    return [value for value in values if value is not None]


def models_for(runs: Sequence[Run]) -> list[Model]:
    """Those that can place some point; for roofs alone, all."""
    points = [point for run in runs for point in run.points[:_PROBED_POINTS]]
    has_dram = not points or any(intensities(point, "classical") for point in points)
    has_levels = not points or any(point.cache for point in points)
    usable: dict[Model, bool] = {"carm": True, "classical": has_dram, "hierarchical": has_levels}
    return [model for model, is_usable in usable.items() if is_usable]


def check_view(runs: Sequence[Run], view: View) -> None:
    """Refuse a choice that a run cannot meet, and name the ones that it can."""
    if view.model not in models_for(runs):
        raise InputError(f"The {view.model} model needs {NEEDS_TRAFFIC}.")
    for run in runs:
        roofs: Sequence[Roof] = run.roofs + run.curve
        for facet, value in view.chosen.items():
            values = offered(roofs, facet)
            if value not in values:
                has = f"It has: {', '.join(map(str, values))}." if values else None
                raise InputError(f"Run {run.id} has no roofs of {FACETS[facet]} {value}.", has)
            roofs = narrowed(roofs, facet, value)


def select(run: Run, view: View, point: Point | None = None) -> list[Roof]:
    """One roofline, with bytes counted as the view's model counts them."""
    roofs = _measured(run, view, point)
    if view.model != "carm" and point and view.mix is None:
        roofs = roofs_for_traffic(roofs, run.roofs)
    roofs = [roof_in_view(roof, view.model) for roof in roofs]
    if view.model != "classical":
        return roofs
    memory = [roof for roof in roofs if roof.kind == "memory" and not _is_cache(roof)]
    return [roof for roof in roofs if roof.kind == "compute"] + memory


def _is_cache(roof: Roof) -> bool:
    return re.match(r"L\d", roof.label) is not None


def _measured(run: Run, view: View, point: Point | None) -> list[Roof]:
    """A roof for each level and operation. A choice that the run lacks is skipped."""
    judged_by = roofs_for(point, run.roofs) if point else []
    if judged_by and not view.chosen:
        return judged_by
    return highest(settle(run.roofs, run, view, like=judged_by), "kind", "label")


def highest(roofs: Sequence[Roof], *alike: str) -> list[Roof]:
    """Of the roofs that agree in these fields, the best: imported files hold repeats."""
    group = attrgetter(*alike)
    best = {group(roof): roof for roof in sorted(roofs, key=lambda roof: roof.rate)}
    return [roof for roof in roofs if best[group(roof)] is roof]


def settle(
    roofs: Sequence[Roof], run: Run, view: View, like: Sequence[Roof] = (), free: Sequence[str] = ()
) -> Sequence[Roof]:
    """Narrow every facet but the free ones to one value: the view's, `like`'s or the best."""
    for facet, value in view.chosen.items():
        if value in offered(roofs, facet):
            roofs = narrowed(roofs, facet, value)
    for facet in FACETS:
        values = offered(roofs, facet)
        if facet not in free and values:
            familiar = [value for value in offered(like, facet) if value in values]
            value = familiar[0] if familiar else _best(roofs, facet, run)
            roofs = narrowed(roofs, facet, value)
    return roofs


def narrowed(roofs: Sequence[Roof], facet: str, value: Any) -> list[Roof]:
    """A kind of roof that lacks the value keeps those that leave it open, or the nearest count."""
    if value is None:
        return [roof for roof in roofs if getattr(roof, facet) is None]
    wanted = {}
    for kind in {roof.kind for roof in roofs}:
        values = {getattr(roof, facet) for roof in roofs if roof.kind == kind}
        wanted[kind] = value if value in values else None
        if facet == "threads" and wanted[kind] not in values:
            wanted[kind] = min(values, key=lambda count: abs(count - value))
    return [roof for roof in roofs if getattr(roof, facet) == wanted[roof.kind]]


def _best(roofs: Sequence[Roof], facet: str, run: Run) -> object:
    def merit(roof: Roof) -> tuple[float, ...]:
        value = getattr(roof, facet)
        if value in _FAVOURITES:
            return (2, -_FAVOURITES.index(value))
        if value in run.machine.isas:
            return (1, run.machine.isas.index(value))
        if facet == "threads":
            return (0, value or 0)
        # An imported roof that names no ISA can be the highest, and then it stands for the machine.
        return (0 if value or facet == "isa" else -1, roof.gflops or 0, roof.gbps or 0)

    return getattr(max(roofs, key=merit), facet)


def describe(roofs: Sequence[Roof], facets: Sequence[str] = ()) -> list[str]:
    """What the roofs have in common, in words: avx2, dp, 4 threads, 2:1."""
    words = []
    for facet in facets or ("isa", "precision", "threads", "core_kind", "mix"):
        values = offered(roofs, facet)
        if len(values) == 1:
            is_count = facet == "threads"
            words.append(display.plural(values[0], "thread") if is_count else str(values[0]))
    return [display.printable(word) for word in words]
