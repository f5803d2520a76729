"""Points from Intel SDE's output: the processes of one run, and the files that go with them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from msgspec.structs import replace

from carmtui.formats import names, sde_flops, sde_mix, vtune
from carmtui.formats.found import NO_TIME_NOTE, UNNAMED, imported_run, with_flops
from carmtui.formats.sde_flops import MaskProfile
from carmtui.formats.sde_mix import Histogram, Process
from carmtui.formats.source import Source
from carmtui.model import display
from carmtui.model.point import Point
from carmtui.model.run import Run


@dataclass(frozen=True)
class Mix:
    processes: Sequence[Process]
    masks: Sequence[MaskProfile]  # one for each process, or none
    has_unfit_masks: bool = False

    @classmethod
    def read(cls, mixes: Sequence[Source], profiles: Sequence[Source]) -> "Mix":
        processes = [process for source in mixes for process in sde_mix.read_processes(source)]
        if profiles and len(profiles) != len(processes):
            raise profiles[0].refusal(
                f"there are {len(profiles)} mask profiles for {len(processes)} -mix outputs",
                "Give one for each, or none.",
            )
        masks = [sde_flops.read_masks(source) for source in profiles]
        pairs = zip(masks, processes, strict=False)
        if all(mask.covers(process.whole or Counter()) for mask, process in pairs):
            return cls(processes, masks)
        return cls(processes, [], has_unfit_masks=True)

    @property
    def histogram(self) -> Histogram:
        total: Histogram = Counter()
        for process in self.processes:
            total.update(process.whole)
        return total

    def total(self, point: Point) -> Point:
        masks = sum(self.masks, MaskProfile()) if self.masks else None
        threads = sum(len(process.threads) for process in self.processes)
        return _counted(replace(point, threads=threads or None), self.histogram, masks)

    def functions(self) -> list[Point]:
        merged: dict[tuple[str, str], Histogram] = defaultdict(Counter)
        for process in self.processes:
            for key, histogram in process.functions.items():
                merged[key].update(histogram)
        points = [
            _counted(Point(scope="function", name=name, module=image), histogram, None)
            for (name, image), histogram in merged.items()
        ]
        with_work = sorted((p for p in points if p.flops), key=lambda point: -(point.flops or 0))
        return list(names.numbered(with_work))

    def notes(self) -> Iterator[str]:
        histogram = self.histogram
        lowest, highest = _bounds(histogram)
        if lowest != highest:
            yield (
                f"Without -iform the widths are unknown: there are {lowest:,} to {highest:,} "
                "FLOPs, and the lower figure is shown."
            )
        if sde_flops.is_masked(histogram):
            counted = "loads and stores" if self.masks else "instructions"
            remedy = "" if self.masks else " Import the -dyn_mask_profile file with it."
            if self.has_unfit_masks:
                remedy = " The mask profile is left out, as it does not list them all."
            yield f"Masked {counted} count with all their lanes, which is an upper bound.{remedy}"
        if compares := sde_flops.compared_lanes(histogram):
            yield f"SDE counts {compares:,} floating-point compares, which are not FLOPs."


def run_of(
    mixes: Sequence[Source],
    profiles: Sequence[Source],
    reports: Sequence[Source],
    time_s: float | None,
) -> Run:
    mix = Mix.read(mixes, profiles)
    traffic = [vtune.read(source) for source in reports]
    vtune_s = max((report.elapsed_s for report in traffic if report.elapsed_s), default=None)
    name = PurePath(sde_mix.program_of(mixes[0]) or UNNAMED).name
    program = mix.total(
        Point(
            scope="program",
            name=name,
            time_s=time_s or vtune_s,
            estimated=bool(vtune_s and not time_s),
            dram_bytes=sum(report.dram_bytes for report in traffic) or None,
            ranks=len(mix.processes) if len(mix.processes) > 1 else None,
        )
    )
    if not program.flops:
        raise mixes[0].refusal("it has no FLOP counts: no floating-point arithmetic was recorded")
    notes = [*mix.notes(), *_time_and_traffic_notes(program, time_s)]
    points = [program, *mix.functions(), *(_ranks(mix, name) if program.ranks else ())]
    return imported_run("sde", name=name, points=points, notes=notes)


def _ranks(mix: Mix, name: str) -> Iterator[Point]:
    """In the order of the file names, since SDE does not record the rank."""
    for rank, process in enumerate(mix.processes):
        own = Mix([process], mix.masks[rank : rank + 1])
        yield own.total(Point(scope="program", name=name, rank=rank))


def _time_and_traffic_notes(program: Point, given_time_s: float | None) -> Iterator[str]:
    if not given_time_s:
        yield "The time is VTune's elapsed time." if program.time_s else NO_TIME_NOTE
    if program.dram_bytes and program.flops:
        intensity = display.number(program.flops / program.dram_bytes)
        yield (
            f"VTune measured {display.count(program.dram_bytes)}B of DRAM traffic: the classical "
            f"roofline's intensity is {intensity} FLOP/byte."
        )


def _counted(point: Point, histogram: Histogram, masks: MaskProfile | None) -> Point:
    loaded, stored = (_bytes(histogram, prefix) for prefix in ("*mem-read-", "*mem-write-"))
    lowest, highest = _bounds(histogram)
    point = replace(
        point,
        bytes=loaded + stored,
        load_bytes=loaded,
        store_bytes=stored,
        instructions=histogram["*total"],
        estimated=point.estimated or lowest != highest or sde_flops.is_masked(histogram),
    )
    return with_flops(point, sde_flops.flop_groups(histogram, masks))


def _bytes(histogram: Histogram, prefix: str) -> int:
    rows = ((name, count) for name, count in histogram.items() if name.startswith(prefix))
    return sum(int(name.removeprefix(prefix)) * count for name, count in rows)


def _bounds(histogram: Histogram) -> tuple[int, int]:
    lowest, highest = (
        sum(group.flops for group in sde_flops.flop_groups(histogram, None, highest))
        for highest in (False, True)
    )
    return lowest, highest
