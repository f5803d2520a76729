"""Choosing, from the many roofs of a run, those that a point stands under."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.traffic import roof_in_view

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
    isas = list(rooflines)
    if point.isa is None:
        return rooflines[isas[-1]] if isas else []
    isa = point.isa if point.isa in rooflines else None
    own = rooflines.get(isa, [])
    if not own or outruns_its_units(point, own):
        return own
    wider = (rooflines[name] for name in isas[isas.index(isa) :])
    return next((line for line in wider if holds(line, point)), own)


def rooflines_for(point: Point, roofs: Sequence[Roof]) -> dict[str | None, list[Roof]]:
    """Each ISA's roofline at the point's precision, threads and mix, the lowest first.

    Other tools often leave the ISA of their vector roofs unnamed: those are the line of None.
    """
    real = [roof for roof in roofs if not roof.emulated]
    precisions = {roof.precision for roof in real}
    precision = point.precision or next((p for p in ("dp", "sp") if p in precisions), None)
    typed = [roof for roof in real if _fits(roof, Setting(None, precision, None))]
    # By kind, as other tools may measure bandwidth and arithmetic at different thread counts.
    compute, memory = (
        _at_threads([roof for roof in typed if roof.kind == kind], point)
        for kind in ("compute", "memory")
    )
    # Threads may run on any core of a hybrid CPU, so only the fastest kind gives a ceiling.
    fastest = max(compute or memory, key=lambda roof: roof.rate, default=None)
    lines = {}
    for isa in dict.fromkeys(roof.isa for roof in compute or memory):
        ceilings = [roof for roof in compute if roof.isa == isa]
        ceilings += _preferring(memory, lambda roof: roof.isa, isa)
        line = [roof for roof in ceilings if fastest and roof.core_kind == fastest.core_kind]
        if line:
            lines[isa] = _at_mix(line, point)
    return dict(sorted(lines.items(), key=lambda item: peak_gflops(item[1])))


def roofs_for_traffic(roofline: Sequence[Roof], roofs: Sequence[Roof]) -> list[Roof]:
    """Traffic beyond L1 has a mix of its own, so each level there gets its best roof of any mix."""

    def best(roof: Roof) -> Roof:
        alike = (r for r in roofs if (r.label, setting_of(r)) == (roof.label, setting_of(roof)))
        return max((roof, *alike), key=lambda each: roof_in_view(each, "hierarchical").rate)

    return [r if r.kind == "compute" or r.level == "L1" else best(r) for r in roofline]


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
    if not any(roof.op in ("fma", "mul+add") for roof in roofline):
        return False  # the top of this ISA is unknown
    main = (point.isa, point.precision)
    total = sum(group.flops for group in point.flop_groups)
    own = sum(group.flops for group in point.flop_groups if (group.isa, group.precision) == main)
    peak = peak_gflops(roofline)
    return bool(peak) and (point.gflops or 0) * own / max(total, 1) > peak * TOLERANCE


def _fits(roof: Roof, wanted: Setting) -> bool:
    """What either side leaves unknown fits anything."""
    pairs = zip(setting_of(roof), wanted, strict=True)
    return all(have is None or want is None or have == want for have, want in pairs)


def _at_threads(roofs: Sequence[Roof], point: Point) -> list[Roof]:
    """Those of the least thread count that covers the point's; an unstated count may be any."""
    counts = sorted({roof.threads for roof in roofs if roof.threads})
    covering = [count for count in counts if count >= (point.threads or counts[-1])]
    unstated = [roof for roof in roofs if roof.threads is None]
    if not covering and unstated:
        return unstated
    wanted = covering[0] if covering else max(counts, default=None)
    return _preferring(roofs, lambda roof: roof.threads, wanted)


def _preferring(roofs: Sequence[Roof], key: Callable[[Roof], object], wanted: object) -> list[Roof]:
    """Those with the wanted value, and for labels that these lack, those that leave it unstated."""
    exact = [roof for roof in roofs if key(roof) == wanted]
    labels = {roof.label for roof in exact}
    return exact + [roof for roof in roofs if key(roof) is None and roof.label not in labels]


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
