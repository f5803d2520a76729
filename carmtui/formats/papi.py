"""The files of PAPI's high-level interface: one a rank, in a folder for each run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec import field as renamed
from msgspec.structs import replace

from carmtui.formats import counters
from carmtui.formats.found import UNKNOWN_MACHINE, UNNAMED, imported_run
from carmtui.formats.source import Source
from carmtui.model.point import Point
from carmtui.model.run import Run

# After PAPI_hl_read, a value is an object.
_Entry = dict[str, str | int | dict[str, str | int]]
_Megahertz = Annotated[float, Meta(gt=0, lt=1e6)]
_REMEDY = (
    "Set PAPI_EVENTS to PAPI_DP_OPS or PAPI_FP_OPS, with PAPI_LD_INS and PAPI_SR_INS. "
    "If they took several runs, import the folders together."
)


class _OldThread(Struct):
    regions: list[dict[str, _Entry]]


class _NewThread(Struct):
    regions: dict[str, _Entry]


class _File(Struct):
    threads: list[_OldThread] | dict[str, _NewThread]
    megahertz: _Megahertz | None = renamed(name="cpu in mhz", default=None)
    cpu_info: str | None = None
    event_definitions: dict[str, dict[str, str]] = {}


class _Visit(NamedTuple):
    """One entry of one thread."""

    name: str
    outer_names: frozenset[str]
    entries: int
    time_s: float
    counts: dict[str, int]


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    thread_times_s: dict[tuple[int, int], float] = field(default_factory=lambda: defaultdict(float))
    entries: int = 0


@dataclass
class Recording:
    """One run. In the keys, a rank of None is all ranks and a name of None is all regions."""

    sources: Sequence[Source]
    tallies: dict[tuple[int | None, str | None], Tally]
    cpu_model: str | None = None
    knows_nesting: bool = True

    @property
    def counts(self) -> counters.Counts:
        return self.tallies[None, None].counts

    def complements(self, other: "Recording") -> bool:
        """Whether it is the same program again, with other events."""
        mine, theirs = self.counts.keys(), other.counts.keys()
        is_same_program = self.tallies.keys() == other.tallies.keys()
        return is_same_program and bool(mine and theirs) and mine.isdisjoint(theirs)

    def take_events(self, other: "Recording") -> None:
        """The times stay those of the run that counted the FLOPs."""
        takes_times = counters.has_flops(other.counts) and not counters.has_flops(self.counts)
        self.sources = other.sources if takes_times else self.sources
        for key, tally in self.tallies.items():
            tally.counts = Counter({**other.tallies[key].counts, **tally.counts})
            if takes_times:
                tally.thread_times_s = other.tallies[key].thread_times_s


def recognises(source: Source) -> bool:
    return source.is_json_with(r'"(papi_version|cpu in mhz|event_definitions)"\s*:')


def read_recording(sources: Sequence[Source]) -> Recording:
    recording = Recording(sources, defaultdict(Tally))
    events = set()
    for position, (source, rank) in enumerate(zip(sources, _ranks(sources), strict=True)):
        file = source.json(_File)
        recording.cpu_model = file.cpu_info
        recording.knows_nesting = isinstance(file.threads, dict)
        try:
            threads = list(_threads(file))
        except (KeyError, ValueError) as error:
            raise source.refusal(f"a region is damaged at {error}") from error
        if not any(threads):
            raise source.refusal("it holds no regions")
        for thread, visits in enumerate(threads):
            for visit in visits:
                _add(recording, visit, rank, (position, thread))
        events.add(frozenset(recording.tallies[rank, None].counts))
        if len(events) > 1:
            raise source.refusal(f"it has other events than {sources[0].path.name} beside it")
    recording.tallies = dict(recording.tallies)
    return recording


def _ranks(sources: Sequence[Source]) -> list[int | None]:
    """Without MPI the number in a file's name is random, and then only the order is kept."""
    if len(sources) == 1:
        return [None]
    numbers = [int("0" + "".join(re.findall(r"\d", s.plain_name))[-9:]) for s in sources]
    are_ranks = len(set(numbers)) == len(numbers) and min(numbers) == 0
    return list(numbers if are_ranks else range(len(sources)))


def _add(recording: Recording, visit: _Visit, rank: int | None, thread: tuple[int, int]) -> None:
    """An entry holds those nested in it, so it counts only where no outer one does."""
    for name in (visit.name, None):
        is_held = bool(visit.outer_names) if name is None else name in visit.outer_names
        for key in {(None, name), (rank, name)}:
            tally = recording.tallies[key]
            tally.entries += visit.entries
            if not is_held:
                tally.counts.update(visit.counts)
                tally.thread_times_s[thread] += visit.time_s


def _threads(file: _File) -> Iterator[list[_Visit]]:
    instant = {e for e, kind in file.event_definitions.items() if kind.get("type") == "instant"}
    if isinstance(file.threads, dict):
        for thread in file.threads.values():
            yield list(_new_visits(thread, instant))
    else:
        for old_thread in file.threads:
            entries = (item for region in old_thread.regions for item in region.items())
            yield [_old_visit(name, entry, file.megahertz) for name, entry in entries]


def _old_visit(name: str, entry: _Entry, megahertz: float | None) -> _Visit:
    time_s = _value(entry["cycles"]) / megahertz / 1e6 if megahertz else 0.0
    return _Visit(name, frozenset(), _value(entry["region_count"]), time_s, _counts(entry, set()))


def _new_visits(thread: _NewThread, instant: set[str]) -> Iterator[_Visit]:
    open_names: dict[str, frozenset[str]] = {"-1": frozenset()}
    for number in sorted(thread.regions, key=int):
        entry = thread.regions[number]
        name, outer = str(entry["name"]), open_names[str(entry["parent_region_id"])]
        open_names[number] = outer | {name}
        yield _Visit(name, outer, 1, _value(entry["real_time_nsec"]) / 1e9, _counts(entry, instant))


def _counts(entry: _Entry, instant: set[str]) -> dict[str, int]:
    named = ((counters.event_name(e), value) for e, value in entry.items() if e not in instant)
    return {event: _value(value) for event, value in named if event in counters.USED_EVENTS}


def _value(value: str | int | dict[str, str | int]) -> int:
    if isinstance(value, dict):
        value = value["region_value"] if "region_value" in value else value["total"]
    if not 0 <= int(value) < 1 << 63:
        raise ValueError(value)
    return int(value)


def points_of(recording: Recording, extra: counters.Counts) -> list[Point]:
    """All ranks first, then each rank."""
    points = [
        counters.counted(
            Point(
                scope="program" if name is None else "region",
                name=UNNAMED if name is None else name,
                rank=rank,
                time_s=max(tally.thread_times_s.values(), default=0) or None,
                threads=len(tally.thread_times_s),
                entries=None if name is None else tally.entries,
            ),
            {**tally.counts, **extra},
        )
        for (rank, name), tally in recording.tallies.items()
    ]
    return sorted(points, key=lambda p: (-1 if p.rank is None else p.rank, p.scope != "program"))


def notes_of(recording: Recording, extra: counters.Counts) -> Iterator[str]:
    yield from counters.notes({**recording.counts, **extra})
    if recording.knows_nesting:
        yield "The program's point is the sum of its outermost regions."
    else:
        yield (
            "The program's point is the sum of all regions: this PAPI version does not record "
            "which ones nest. Times are worked out from cycles."
        )


def run_of(recording: Recording, sve_bits: int | None) -> Run:
    extra = counters.vector_length(sve_bits)
    counters.check_flops(recording.sources[0], {**recording.counts, **extra}, _REMEDY)
    return imported_run(
        "papi",
        machine=replace(UNKNOWN_MACHINE, cpu_model=recording.cpu_model),
        points=points_of(recording, extra),
        notes=notes_of(recording, extra),
    )
