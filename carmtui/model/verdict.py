"""What limits a point: the roofs around it, and the sentence that says so."""

from collections.abc import Sequence

from msgspec.structs import replace

from carmtui.model.advice import Case, advise
from carmtui.model.diagnosis import Bound, Diagnosis, Limit
from carmtui.model.display import number, percent
from carmtui.model.machine import Machine
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import holds, roofs_for, roofs_for_traffic
from carmtui.model.standing import Standing
from carmtui.model.traffic import traffic_limits

_MODEL_ERROR = 1.25


def judge(
    point: Point, roofs: Sequence[Roof], machine: Machine, functions: Sequence[Point] = ()
) -> Point:
    """The point with its verdict; as it is, if it is not on the plot or has no whole roofline.

    `functions` are the hot functions of a point that is a whole program.
    """
    if point.why_not_plotted:
        return point
    roofline = roofs_for(point, roofs)
    if {roof.kind for roof in roofline} != {"compute", "memory"}:
        return point
    standing = Standing.of(point, roofline)
    if not holds(roofline, point):
        diagnosis = Diagnosis(bound="implausible", above=None, below=standing.above, share=None)
        return replace(point, diagnosis=diagnosis, verdict=_implausible(point, standing.above))
    traffic = _traffic_limits(point, roofline, roofs, standing)
    by_traffic = None
    if traffic and standing.peak:
        by_traffic = min((*traffic, standing.peak), key=lambda limit: limit.gflops)
    above = by_traffic or standing.above
    limit = by_traffic or standing.holding
    diagnosis = Diagnosis(
        bound=_bound(standing, above),
        above=above,
        below=standing.below if above == standing.above else None,
        share=standing.gflops / above.gflops,
        steps=advise(Case(point, roofline, roofs, machine, standing, limit, traffic, functions)),
    )
    return replace(point, diagnosis=diagnosis, verdict=_sentence(point, diagnosis, roofline))


def _traffic_limits(
    point: Point, roofline: Sequence[Roof], roofs: Sequence[Roof], standing: Standing
) -> list[Limit]:
    """What each level's simulated traffic allows. The lowest is the point's limit."""
    if point.cache is None:
        return []
    allowed = traffic_limits(point, roofs_for_traffic(roofline, roofs))
    limits = [Limit(label=level, gflops=gflops) for level, gflops in allowed.items()]
    # A level that the point clearly outruns was modelled too simply to be its limit.
    return [limit for limit in limits if limit.gflops * _MODEL_ERROR >= standing.gflops]


def _bound(standing: Standing, above: Limit) -> Bound:
    """Mixed is between the ridges: a slow level caps it, but a fast one would not."""
    peak = standing.peak
    assert peak
    if above == peak:
        return "compute-bound"
    return "memory-bound" if standing.memory[-1].gflops <= peak.gflops else "mixed"


def _sentence(point: Point, diagnosis: Diagnosis, roofline: Sequence[Roof]) -> str:
    above, below = diagnosis.above, diagnosis.below
    assert above
    isa = next((f"{roof.isa} " for roof in roofline if roof.isa), "")
    text = (
        f"{diagnosis.bound}: {number(point.gflops)} GFLOP/s is {percent(diagnosis.share)} of the "
        f"{number(above.gflops)} attainable under the {isa}{above.label} roof"
    )
    if point.cache and point.cache_machine is None and diagnosis.bound != "compute-bound":
        text += ", by its simulated traffic"
    if below:
        text += f", and above the {below.label} roof ({number(below.gflops)})"
    if not diagnosis.steps:
        return f"{text}. Little is left to gain but by doing less work."
    return f"{text}. Next: {diagnosis.steps[0]}."


def _implausible(point: Point, top: Limit) -> str:
    cause = "its time or bytes are estimates" if point.estimated else "its time or counts are wrong"
    return (
        f"implausible: {number(point.gflops)} GFLOP/s is above the top roof ({top.label}, "
        f"{number(top.gflops)}). Either {cause}, the runs did different work, or the roofs were "
        "measured on a busy machine."
    )
