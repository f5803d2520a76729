"""The plots beside the roofline: bandwidth over size, scaling over threads, rates over time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

from msgspec.structs import replace

from carmtui.model import display
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.roofline import by_setting
from carmtui.model.run import Run
from carmtui.plot.axis import Axis, axis_around
from carmtui.plot.figure import COLOURS, SHAPES, XY, Colour, Figure, Key, Line, Mark
from carmtui.plot.population import overview
from carmtui.plot.roof_lines import colour_of, doubts, rate_unit
from carmtui.plot.view import View, describe, highest, settle

Series = tuple[str, Colour, Sequence[XY]]
_MOST_MARKERS = 10  # on one line
_MOST_RANKS = 4  # lines of a timeline


def curve_roofs(run: Run, view: View) -> Sequence[Roof]:
    roofs = settle(run.curve, run, view, free=("isa", "threads"))
    return highest(roofs, "isa", "threads", "working_set_bytes")


def scaling_roofs(run: Run, view: View) -> Sequence[Roof]:
    roofs = settle(run.roofs, run, replace(view, threads=None), free=("threads",))
    return highest(roofs, "kind", "label", "threads")


def windows_of(run: Run) -> Sequence[Point]:
    return overview([point for point in run.points if point.start_s is not None])


def memory_curve(runs: Sequence[Run], view: View) -> list[Figure]:
    """A line for each ISA and thread count that the view leaves open."""
    curves = [
        (run, sorted(roofs, key=lambda roof: roof.working_set_bytes or 0))
        for run in runs
        for roofs in by_setting(curve_roofs(run, view)).values()
    ]
    if not curves:
        return []
    shared = describe([roof for _, roofs in curves for roof in roofs])
    series: list[Series] = []
    for (run, roofs), colour in zip(curves[::-1], cycle(COLOURS), strict=False):
        words = [word for word in describe(roofs) if word not in shared]
        name = " ".join([display.printable(run.machine.name)] * (len(runs) > 1) + words)
        series.append((name, colour, [(r.working_set_bytes or 1, r.rate) for r in roofs]))
    spots = [spot for _, _, vertices in series for spot in vertices]
    x = axis_around("Working set of each thread", (x for x, _ in spots), 1.3, 1.3, "bytes")
    y = axis_around("GB/s", (y for _, y in spots), 1.5, 1.8)
    figure = _chart(f"Bandwidth of {_names(runs)}", shared, x, y, series, label_at=0.1)
    caution = ", ".join(doubts([roof for _, roofs in curves for roof in roofs]))
    lines = (*_cache_boundaries(curves[0][0], y), *figure.lines)
    return [replace(figure, lines=lines, caution=caution)]


def _cache_boundaries(run: Run, y: Axis) -> Iterator[Line]:
    for cache in run.machine.caches:
        if cache.size_bytes:
            level = display.printable(cache.level)
            yield Line(
                vertices=((cache.size_bytes, y.low), (cache.size_bytes, y.high)),
                colour="grey",
                stroke="dashed",
                labels=(f"{level} {display.size(cache.size_bytes)}", level),
                label_at=0.1,
            )


def thread_scaling(runs: Sequence[Run], view: View) -> list[Figure]:
    """For each run with several thread counts, its compute roofs and then its bandwidths."""
    figures = []
    for run in runs:
        roofs = scaling_roofs(run, view)
        for kind in ("compute", "memory"):
            own = [roof for roof in roofs if roof.kind == kind and roof.threads]
            if len({roof.threads for roof in own}) > 1:
                figures.append(_scaling(_names([run]), own))
    return figures


def _scaling(title: str, roofs: Sequence[Roof]) -> Figure:
    by_label = defaultdict(list)
    for roof in sorted(roofs, key=lambda roof: roof.threads or 0):
        by_label[roof.label].append(roof)
    series: list[Series] = [
        (
            f"{display.printable(label)} {own[-1].rate / own[0].rate:.1f}x",
            colour_of(own[0]) if own[0].kind == "memory" else colour,
            [(roof.threads or 1, roof.rate) for roof in own],
        )
        for (label, own), colour in zip(by_label.items(), cycle(COLOURS), strict=False)
    ]
    counts = [roof.threads or 1 for roof in roofs]
    x = axis_around("Threads", counts, 1.1, 1.1, "count")
    y = axis_around(rate_unit(roofs[0]), (roof.rate for roof in roofs))
    words = [f"{roofs[0].kind}, {min(counts)} to {max(counts)} threads", *describe(roofs)]
    figure = _chart(title, words, x, y, series, label_at=0.7)
    return replace(figure, legend=(), caution=", ".join(doubts(roofs)))


def _chart(
    title: str, words: Sequence[str], x: Axis, y: Axis, series: Sequence[Series], label_at: float
) -> Figure:
    """Labelled lines through measured values, a few of which carry the line's own marker."""
    lines, marks, keys = [], [], []
    for index, ((name, colour, vertices), shape) in enumerate(zip(series, cycle(SHAPES))):
        labels = (name,) if name else ()
        lines.append(
            Line(vertices=tuple(vertices), colour=colour, labels=labels, label_at=label_at)
        )
        stride = len(vertices) // _MOST_MARKERS + 1
        marks += [
            Mark(x=x, y=y, colour=colour, shape=shape)
            for x, y in vertices[index % stride :: stride]
        ]
        keys += [Key(text=name, colour=colour, shape=shape)] * len(labels)
    return Figure(
        title=title,
        subtitle=", ".join(words),
        x=x,
        y=y,
        lines=tuple(lines),
        marks=tuple(marks),
        legend=tuple(keys),
    )


def timeline(runs: Sequence[Run], view: View) -> list[Figure]:
    """For each trace, its rate and its intensity from window to window."""
    figures = []
    for run in runs:
        windows = windows_of(run)
        for unit, value in (("GFLOP/s", lambda p: p.gflops), ("FLOP/byte", lambda p: p.ai)):
            if any(map(value, windows)):
                title = _names([run])
                figures.append(_over_time(title, unit, windows, value))
    return figures


def _over_time(
    title: str, unit: str, windows: Sequence[Point], value: Callable[[Point], float | None]
) -> Figure:
    ranks = list(dict.fromkeys(window.rank for window in windows))
    lines = []
    for rank, colour in zip(ranks[:_MOST_RANKS], COLOURS, strict=False):
        own = sorted((w for w in windows if w.rank == rank), key=lambda w: w.start_s or 0)
        for index, steps in enumerate(_unbroken_steps(own, value)):
            labels = () if rank is None or index else (f"rank {rank}",)
            lines.append(Line(vertices=tuple(steps), colour=colour, labels=labels))
    spots = [vertex for line in lines for vertex in line.vertices] or [(0.0, 0.0)]
    start, end = min(x for x, _ in spots), max(x for x, _ in spots)
    return Figure(
        title=title,
        subtitle="rate over time" if unit == "GFLOP/s" else "intensity over time",
        caution=f"the first {_MOST_RANKS} ranks" if len(ranks) > _MOST_RANKS else "",
        x=Axis("Time (s)", start, end if end > start else start + 1, "linear"),
        y=Axis(unit, 0, max(y for _, y in spots) * 1.15 or 1, "linear"),
        lines=tuple(lines),
    )


def _unbroken_steps(
    windows: Sequence[Point], value: Callable[[Point], float | None]
) -> Iterator[list[XY]]:
    """A window without a value leaves a gap, since unknown is not zero."""
    steps: list[XY] = []
    for window in windows:
        height, start, length = value(window), window.start_s or 0, window.time_s or 0
        if steps and (height is None or start - steps[-1][0] > length / 2):
            yield steps
            steps = []
        if height is not None:
            steps += [(start, height), (start + length, height)]
    if steps:
        yield steps


def with_pointer(figure: Figure, record: Roof | Point) -> Figure:
    """Highlight a roof or a window of a trace, if the figure shows it."""
    unit = figure.y.label
    if isinstance(record, Point):
        x = (record.start_s or 0) + (record.time_s or 0) / 2
        y = record.gflops if unit == "GFLOP/s" else record.ai
    else:
        x = (record.working_set_bytes if figure.x.scale == "bytes" else record.threads) or 1
        y = record.rate if unit == rate_unit(record) else None
    if y is None:
        return figure
    pointer = Mark(x=x, y=y, colour="gold", label=display.number(y), highlighted=True)
    return replace(figure, marks=(pointer, *figure.marks))


def _names(runs: Sequence[Run]) -> str:
    return display.printable(", ".join(dict.fromkeys(run.name for run in runs)))
