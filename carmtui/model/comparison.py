"""Versions of a program side by side: the speed-up, and what changed."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from carmtui.model.display import number, percent
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import setting_of
from carmtui.model.run import Run
from carmtui.model.standing import op_share

_NOTABLE_RATIO = 1.1
_NOTABLE_FMA_SHIFT = 0.25


class Version(Struct, frozen=True, kw_only=True):
    """One piece of a program in one run."""

    run_id: str
    run_name: str
    point: Point
    speedup: float | None  # in time, over the first version
    step_speedup: float | None  # over the version before
    changes: tuple[str, ...]  # from the version before


def compare(runs: Sequence[Run]) -> list[list[Version]]:
    """For each piece that two or more runs have, its versions in the order of the runs."""
    pieces: dict[tuple[str, str], dict[int, Point]] = {}
    for index, run in enumerate(runs):
        for point in run.points:
            if point.rank is None and point.start_s is None:
                # The whole program is the same piece, whatever its versions are called.
                key = (point.scope, "" if point.scope == "program" else point.name)
                pieces.setdefault(key, {}).setdefault(index, point)
    return [
        _versions([(runs[index], point) for index, point in found.items()])
        for found in pieces.values()
        if len(found) > 1
    ]


def path(runs: Sequence[Run], pieces: Sequence[Sequence[Version]]) -> list[Run]:
    """The runs, each with only the piece to draw: of those in most runs, a region if any."""
    plotted = [p for p in pieces if not any(version.point.why_not_plotted for version in p)]
    piece = min(plotted or pieces, key=lambda p: (-len(p), p[0].point.scope != "region"))
    by_id = {run.id: run for run in runs}
    return [replace(by_id[version.run_id], points=(version.point,)) for version in piece]


def match_roofs(runs: Sequence[Run]) -> list[list[Roof | None]]:
    """For each roof that two or more runs have, each run's own."""
    matches: dict[object, list[Roof | None]] = {}
    for index, run in enumerate(runs):
        for roof in run.roofs:
            key = (setting_of(roof), roof.kind, roof.label, roof.mix, roof.emulated)
            matches.setdefault(key, [None] * len(runs))[index] = roof
    return [roofs for roofs in matches.values() if len(roofs) - roofs.count(None) > 1]


def _versions(found: Sequence[tuple[Run, Point]]) -> list[Version]:
    first = found[0][1]
    return [
        Version(
            run_id=run.id,
            run_name=run.name,
            point=point,
            speedup=_ratio(first.time_s, point.time_s),
            step_speedup=_ratio(before.time_s, point.time_s),
            changes=_changes(before, point) + _moved(earlier, run),
        )
        for (earlier, before), (run, point) in zip([found[0], *found], found, strict=False)
    ]


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def _moved(before: Run, after: Run) -> tuple[str, ...]:
    return () if before.machine.name == after.machine.name else (f"on {after.machine.name}",)


def _changes(before: Point, after: Point) -> tuple[str, ...]:
    changes = [
        f"{old} -> {new}{unit}"
        for old, new, unit in (
            (before.isa, after.isa, ""),
            (before.precision, after.precision, ""),
            (before.threads, after.threads, " threads"),
            (_limit(before), _limit(after), " roof"),
        )
        if old and new and old != new
    ]
    old_fma, new_fma = op_share(before, "fma"), op_share(after, "fma")
    if old_fma is not None and new_fma is not None and abs(new_fma - old_fma) >= _NOTABLE_FMA_SHIFT:
        changes.append(f"FMA {percent(old_fma)} -> {percent(new_fma)}")
    for label, ratio in (
        ("FLOPs", _ratio(after.flops, before.flops)),
        ("bytes", _ratio(after.bytes, before.bytes)),
        ("DRAM bytes", _ratio(after.dram_bytes, before.dram_bytes)),
    ):
        if ratio and max(ratio, 1 / ratio) >= _NOTABLE_RATIO:
            changes.append(f"{label} {'x' if ratio > 1 else '/'}{number(max(ratio, 1 / ratio))}")
    return tuple(changes)


def _limit(point: Point) -> str | None:
    return point.diagnosis.above.label if point.diagnosis and point.diagnosis.above else None
