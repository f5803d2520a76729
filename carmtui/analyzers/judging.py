"""Giving a run its verdicts: stored roofs where they fit, and the rest measured on the spot."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timezone
from typing import TYPE_CHECKING

from msgspec.structs import replace

from carmtui.errors import CarmError, InputError
from carmtui.events import Event, Notice, Progress, Report
from carmtui.model.display import plural
from carmtui.model.machine import Machine
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import Setting, setting_of
from carmtui.model.run import Run
from carmtui.model.verdict import judge
from carmtui.store import Store

if TYPE_CHECKING:
    from carmtui.bench.options import BenchOptions

Measure = Callable[["BenchOptions", Report], Run]
Rooflines = dict[Setting, list[Roof]]

_MOST_RANKS_JUDGED = 64  # beyond that nobody reads a rank's verdict, and they take seconds
_MIXES = {"2:1", "1:1", "load-only", "store-only"}
_PRECISIONS = ("dp", "sp")


def judge_run(
    run: Run, store: Store, compiler: str, report: Report, measure: Measure | None = None
) -> Run:
    """The run with verdicts and the roofs behind them. Without roofs, it keeps its counts."""
    machine = run.machine
    judges_ranks = len({point.rank for point in run.points}) <= _MOST_RANKS_JUDGED + 1

    def is_judged(point: Point) -> bool:
        return (point.rank is None or judges_ranks) and not point.why_not_plotted

    points = [point for point in run.points if is_judged(point)]
    needed = {setting for point in points for setting in _settings(point, machine)}
    # All-core roofs tell what more threads would gain, but nobody should wait for them.
    welcome = {setting._replace(threads=machine.cores) for setting in needed}
    rooflines = _stored(needed, welcome, machine, store)
    notes = list(run.notes)
    try:
        for options in _plans(needed - rooflines.keys(), compiler, report):
            measured = _measure(options, report, measure)
            rooflines = _by_request(measured.roofs) | rooflines
    except CarmError as error:
        notes.append(f"Some points have no verdict, as their roofs were not measured. {error}")
    except KeyboardInterrupt:
        notes.append("Some points have no verdict, as measuring their roofs was stopped.")

    roofs = {nodes: _over_nodes(rooflines, nodes) for nodes in {1, *(p.nodes or 1 for p in points)}}
    if any(roof.noisy for roof in roofs[1]):
        notes.append("The machine was busy while its roofs were measured: verdicts may flatter.")

    functions = defaultdict(list)
    for point in points:
        if point.scope == "function":
            functions[point.rank].append(point)

    def judged(point: Point) -> Point:
        settings = _settings(point, machine) if is_judged(point) else None
        if not settings or settings[0] not in rooflines:
            return point
        hot = functions[point.rank] if point.scope == "program" else []
        return judge(point, roofs[point.nodes or 1], machine, hot)

    return replace(
        run,
        created=datetime.now(timezone.utc),
        points=tuple(map(judged, run.points)),
        roofs=tuple(roof for scaled in roofs.values() for roof in scaled),
        notes=tuple(notes),
    )


def _settings(point: Point, machine: Machine) -> list[Setting]:
    """The point's own roofline, and the widest ISA's, which tells what vectorising would gain."""
    if not machine.isas or point.precision not in (*_PRECISIONS, None):
        return []
    widest = machine.isas[-1]
    own = point.isa or widest
    if own not in machine.isas:
        return []
    per_node = -(-(point.threads or 1) // (point.nodes or 1))
    threads = min(per_node, len(machine.cpus))
    return [Setting(isa, point.precision or "dp", threads) for isa in (own, widest)]


def _stored(
    needed: set[Setting], welcome: set[Setting], machine: Machine, store: Store
) -> Rooflines:
    """The newest whole, undisturbed roofline of this hardware for each setting."""
    found: Rooflines = {}
    for entry in store.listing().entries if needed else ():
        if not entry.roofs or entry.hardware_id != machine.hardware_id or not machine.hardware_id:
            continue
        try:
            roofs = store.load(entry.id, with_points=False).roofs
        except InputError:
            continue
        usable = (roof for roof in roofs if not (roof.noisy or roof.emulated or roof.custom))
        for setting, line in _by_request(usable).items():
            if setting in needed | welcome and _is_whole(line, machine):
                found.setdefault(setting, line)
        if needed <= found.keys():
            break
    return found


def _by_request(roofs: Iterable[Roof]) -> Rooflines:
    """By setting, with all kinds of core of a hybrid CPU together."""
    lines: Rooflines = defaultdict(list)
    for roof in roofs:
        lines[setting_of(roof)._replace(core_kind=None)].append(roof)
    return dict(lines)


def _is_whole(line: list[Roof], machine: Machine) -> bool:
    levels = {"L1", "DRAM", *(cache.level for cache in machine.caches if cache.level == "L2")}
    levels |= {roof.level for roof in line if roof.level}
    have = {(roof.level, roof.mix) for roof in line}
    has_memory = all((level, mix) in have for level in levels for mix in _MIXES)
    return has_memory and any(roof.op == "add" for roof in line)


def _plans(missing: set[Setting], compiler: str, report: Report) -> Iterable["BenchOptions"]:
    isas = defaultdict(list)
    for isa, precision, threads, _ in sorted(missing):
        assert isa and precision and threads
        isas[precision, threads].append(isa)
    for (precision, threads), names in isas.items():
        from carmtui.bench.options import BenchOptions

        what = f"{' and '.join(names)}, {precision}, {plural(threads, 'thread')}"
        report(Notice(f"Measuring the roofs for {what}; later runs reuse them."))
        yield BenchOptions(
            isa=tuple(names), precision=(precision,), threads=(threads,), cc=compiler
        )


def _measure(options: "BenchOptions", report: Report, measure: Measure | None) -> Run:
    if measure is None:
        from carmtui.bench.measure import measure as measure_here

        measure = measure_here

    def quietly(event: Event) -> None:
        if isinstance(event, Progress | Notice):  # the rest would announce a run of its own
            report(event)

    run = measure(options, quietly)
    if not run.complete:
        raise KeyboardInterrupt
    return run


def _over_nodes(rooflines: Rooflines, nodes: int) -> list[Roof]:
    """Nodes share nothing, so their roofs add up."""
    roofs = [roof for line in rooflines.values() for roof in line]
    if nodes == 1:
        return roofs
    return [
        replace(
            roof,
            threads=(roof.threads or 1) * nodes,
            gflops=roof.gflops and roof.gflops * nodes,
            gbps=roof.gbps and roof.gbps * nodes,
            traffic_gbps=roof.traffic_gbps and roof.traffic_gbps * nodes,
            samples=(),
            custom=True,
        )
        for roof in roofs
    ]
