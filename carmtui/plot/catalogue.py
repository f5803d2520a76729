"""The kinds of plot, and which of them suit given runs."""

from collections.abc import Callable, Sequence
from typing import Literal

from carmtui.errors import InputError
from carmtui.model import comparison
from carmtui.model.run import Run
from carmtui.plot import series
from carmtui.plot.figure import Figure
from carmtui.plot.population import Population
from carmtui.plot.roofline import Roofline
from carmtui.plot.view import View, check_view

Kind = Literal["roofline", "curve", "scaling", "timeline"]


def _roofline(runs: Sequence[Run], view: View) -> list[Figure]:
    if view.path and (pieces := comparison.compare(runs)):
        runs = [*comparison.path(runs, pieces), *(run for run in runs if not run.points)]
    roofline = Roofline(Population(runs), view)
    return [] if roofline.is_empty else [roofline.figure()]


DRAWERS: dict[Kind, Callable[[Sequence[Run], View], list[Figure]]] = {
    "roofline": _roofline,
    "curve": series.memory_curve,
    "scaling": series.thread_scaling,
    "timeline": series.timeline,
}
_NEEDS: dict[Kind, str] = {
    "roofline": "roofs, or a point with FLOPs, bytes and time",
    "curve": "a run of: carmtui bench --test MEM",
    "scaling": "several thread counts, as in: carmtui bench --threads 1 2",
    "timeline": "an imported trace",
}


def suitable_kinds(runs: Sequence[Run]) -> list[Kind]:
    """Judged by what the runs hold, without building the figures."""
    suits: dict[Kind, bool] = {
        "roofline": any(
            run.roofs or any(not p.why_not_plotted for p in run.points) for run in runs
        ),
        "curve": any(run.curve for run in runs),
        "scaling": any(
            run.kind != "analyze" and len({roof.threads for roof in run.roofs} - {None}) > 1
            for run in runs
        ),
        "timeline": any(point.start_s is not None for run in runs for point in run.points),
    }
    return [kind for kind, is_suited in suits.items() if is_suited]


def every_figure(runs: Sequence[Run], view: View) -> list[Figure]:
    return [figure for kind in suitable_kinds(runs) for figure in DRAWERS[kind](runs, view)]


def first_figure(runs: Sequence[Run], view: View) -> Figure | None:
    kinds = suitable_kinds(runs)
    return next(iter(DRAWERS[kinds[0]](runs, view)), None) if kinds else None


def figures(runs: Sequence[Run], view: View, kind: Kind | None = None) -> list[Figure]:
    """The one or more panels of a kind of plot; by default, of the first kind that suits."""
    check_view(runs, view)
    kind = kind or next(iter(suitable_kinds(runs)), "roofline")
    if kind != "roofline" and (view.path or view.model != "carm"):
        raise InputError(f"A {kind} plot has no path and no model.")
    if (kind == "timeline" and view.chosen) or (kind == "scaling" and view.threads):
        raise InputError(f"A {kind} plot cannot be narrowed in this way.")
    found = DRAWERS[kind](runs, view)
    if not found:
        ids = ", ".join(run.id for run in runs)
        raise InputError(f"Nothing to draw for run {ids}.", f"A {kind} plot needs {_NEEDS[kind]}")
    return found
