"""Choosing, from the many roofs of a run, those that a point stands under."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from carmtui.model.point import Point
from carmtui.model.roof import Roof

# A point this little above a roof stands on it: both figures carry noise.
TOLERANCE = 1.05
_USUAL_STORE_SHARE = 1 / 3  # two loads for each store


class Setting(NamedTuple):
    """What the roofs of one roofline have in common."""

    isa: str | None
    precision: str | None
    threads: int | None
    core_kind: str | None = None


def setting_of(roof: Roof) -> Setting:
    return Setting(roof.isa, roof.precision, roof.threads, roof.core_kind)


def by_setting(roofs: Iterable[Roof]) -> dict[Setting, list[Roof]]:
    groups = defaultdict(list)
    for roof in roofs:
        groups[setting_of(roof)].append(roof)
    return dict(groups)


def ridge(roof: Roof, roofs: Iterable[Roof]) -> float | None:
    """The intensity at which a memory roof meets the highest compute roof of its setting."""
    if roof.gbps is None:
        return None
    peaks = [other.gflops for other in roofs if other.gflops and _fits(other, setting_of(roof))]
    return max(peaks) / roof.gbps if peaks else None


def peak_gflops(roofs: Iterable[Roof]) -> float:
    return max((roof.gflops or 0.0 for roof in roofs), default=0.0)


def roofs_for(point: Point, roofs: Sequence[Roof]) -> list[Roof]:
    """The compute roofs and one memory roof a level, for the point's own setting and mix.

    The ISA is that of most of its FLOPs. A point that rises above those roofs with the help of
    wider instructions, such as a library's memcpy, gets the narrowest roofs that hold it.
    """
    rooflines = rooflines_for(point, roofs)
    if not rooflines:
        return []
    if point.isa is None:
        return rooflines[-1]
    own = next((line for line in rooflines if any(roof.isa == point.isa for roof in line)), None)
    if own is None:
        return next((line for line in rooflines if all(roof.isa is None for roof in line)), [])
    if outruns_its_units(point, own):
        return own
    return next((line for line in rooflines[rooflines.index(own) :] if holds(line, point)), own)


def rooflines_for(point: Point, roofs: Sequence[Roof]) -> list[list[Roof]]:
    """One roofline for each ISA at the point's precision, threads and mix, the lowest first."""
    real = [roof for roof in roofs if not roof.emulated]
    precisions = {roof.precision for roof in real}
    precision = point.precision or next((p for p in ("dp", "sp") if p in precisions), None)
    wanted = Setting(None, precision, None)
    typed = [roof for roof in real if _fits(roof, wanted)]
    # By kind, as other tools may measure bandwidth and arithmetic at different thread counts.
    threads = {
        kind: _nearest_threads(point, [roof for roof in typed if roof.kind == kind])
        for kind in ("compute", "memory")
    }
    fitting = [roof for roof in typed if roof.threads in (None, threads[roof.kind])]
    # Threads may run on any core of a hybrid CPU, so only the fastest kind gives a ceiling.
    fastest = max(fitting, key=lambda roof: roof.gflops or 0.0, default=None)
    if fastest is None:
        return []
    isas = dict.fromkeys([roof.isa for roof in fitting if roof.isa] or [fastest.isa])
    settings = [wanted._replace(isa=isa, core_kind=fastest.core_kind) for isa in isas]
    lines = [_at_mix([roof for roof in fitting if _fits(roof, s)], point) for s in settings]
    return sorted(filter(None, lines), key=peak_gflops)


def holds(roofline: Sequence[Roof], point: Point) -> bool:
    """Whether the point lies under the top of a roofline."""
    if not point.ai or not point.gflops:
        return True
    tops = [
        max((r.attainable_gflops(point.ai) for r in roofline if r.kind == kind), default=None)
        for kind in ("compute", "memory")
    ]
    return all(top is None or point.gflops <= top * TOLERANCE for top in tops)


def outruns_its_units(point: Point, roofline: Sequence[Roof]) -> bool:
    """Whether the FLOPs of its main ISA and precision alone exceed their compute roofs."""
    main = (point.isa, point.precision)
    total = sum(group.flops for group in point.flop_groups)
    own = sum(group.flops for group in point.flop_groups if (group.isa, group.precision) == main)
    peak = peak_gflops(roofline)
    return bool(peak) and (point.gflops or 0) * (own / total if total else 1) > peak * TOLERANCE


def _fits(roof: Roof, wanted: Setting) -> bool:
    """What either side leaves unknown fits anything."""
    pairs = zip(setting_of(roof), wanted, strict=True)
    return all(have is None or want is None or have == want for have, want in pairs)


def _nearest_threads(point: Point, roofs: Sequence[Roof]) -> int | None:
    counts = sorted({roof.threads for roof in roofs if roof.threads})
    if not counts:
        return None
    return next((count for count in counts if count >= (point.threads or counts[-1])), counts[-1])


def _at_mix(roofs: Sequence[Roof], point: Point) -> list[Roof]:
    wanted = _store_share(point.load_bytes, point.store_bytes)
    choices = defaultdict(list)
    for roof in roofs:
        choices[roof.kind, roof.label].append(roof)
    return [
        min(same, key=lambda r: (abs(_store_share(r.loads, r.stores) - wanted), -r.rate))
        for same in choices.values()
    ]


def _store_share(loads: int | None, stores: int | None) -> float:
    if loads is None or stores is None or not loads + stores:
        return _USUAL_STORE_SHARE
    return stores / (loads + stores)
