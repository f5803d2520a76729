"""Which of a run's many roofs a plot shows."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from carmtui.errors import InputError
from carmtui.model import display
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import roofs_for
from carmtui.model.run import Run

Model = Literal["carm", "classical", "hierarchical"]

# The fields of a roof that a view can choose, in the order in which defaults are settled.
FACETS = {
    "precision": "precision",
    "isa": "ISA",
    "threads": "thread count",
    "core_kind": "kind of core",
    "mix": "mix",
}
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


def check_view(runs: Sequence[Run], view: View) -> None:
    """Refuse a choice that a run cannot meet, and name the ones that it can."""
    for run in runs:
        roofs: Sequence[Roof] = run.roofs + run.curve
        for facet, value in view.chosen.items():
            values = offered(roofs, facet)
            if value not in values:
                has = f"It has: {', '.join(map(str, values))}." if values else None
                raise InputError(f"Run {run.id} has no roofs of {FACETS[facet]} {value}.", has)
            roofs = narrowed(roofs, facet, value)


def select(run: Run, view: View, point: Point | None = None) -> list[Roof]:
    """One roofline: a roof for each level and operation. A choice that the run lacks is skipped."""
    judged_by = roofs_for(point, run.roofs) if point else []
    if judged_by and not view.chosen:
        return judged_by
    roofs = settle(run.roofs, run, view, like=judged_by)
    highest = {(roof.kind, roof.label): roof for roof in sorted(roofs, key=lambda roof: roof.rate)}
    return [roof for roof in roofs if highest[roof.kind, roof.label] is roof]


def settle(
    roofs: Sequence[Roof], run: Run, view: View, like: Sequence[Roof] = (), free: Sequence[str] = ()
) -> Sequence[Roof]:
    """Narrow every facet but the free ones to one value: the view's, that of `like`, or the best."""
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


def narrowed(roofs: Sequence[Roof], facet: str, value: object) -> list[Roof]:
    """Roofs that leave the facet open stand in for a kind of roof that lacks the value."""
    kinds = {roof.kind for roof in roofs if getattr(roof, facet) == value}
    return [r for r in roofs if getattr(r, facet) == (value if r.kind in kinds else None)]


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
