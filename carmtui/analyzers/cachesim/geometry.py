"""The caches to simulate, and which CPUs share them."""

from dataclasses import dataclass

from carmtui.errors import InputError
from carmtui.machine.config_file import load_config
from carmtui.machine.detect import describe_machine
from carmtui.machine.placement import cpu_order
from carmtui.model.display import size
from carmtui.model.machine import Cache, CpuSet, Machine

MAX_LEVELS = 8
MAX_WAYS = 1 << 16
MAX_LINES = 1 << 26  # its tables take 20 bytes a line
LINE_BYTES = tuple(1 << shift for shift in range(3, 13))
# From here on, real caches hash physical addresses over slices. Plain indexing would show
# conflicts, and DRAM traffic, that the machine does not have.
_FIRST_SCATTERED_LEVEL = 2

_REMEDY = (
    "Describe the caches in a file: `carmtui machine -o caches.toml` writes one to edit, "
    "and `--cache-sim caches.toml` uses it."
)


@dataclass(frozen=True)
class Geometry:
    """One cache. CPUs that share it hold equal records."""

    instance: int
    sets: int
    ways: int
    line_bytes: int
    scattered: bool = False  # each page starts at a hashed set
    shared: bool = False  # by several cores

    @property
    def lines(self) -> int:
        return self.sets * self.ways


@dataclass(frozen=True)
class Seat:
    """A CPU of the modelled machine."""

    cpu: int | None  # its id here, so that a pinned thread gets its own CPU's caches
    caches: tuple[Geometry, ...]  # L1 first


@dataclass(frozen=True)
class Hierarchy:
    levels: tuple[str, ...]
    seats: tuple[Seat, ...]  # in the order that threads take them
    other_machine: str | None = None  # its name, unless these are this machine's caches

    @property
    def first_caches(self) -> tuple[Geometry, ...]:
        return self.seats[0].caches

    def describe(self) -> str:
        return ", ".join(
            f"{level} {size(cache.lines * cache.line_bytes)} {cache.ways}-way"
            f" with {cache.line_bytes}-byte lines"
            for level, cache in zip(self.levels, self.first_caches, strict=True)
        )


def choose_hierarchy(config: str) -> Hierarchy:
    """This machine's, or that of a configuration file or shipped name."""
    here = describe_machine(None)
    machine = describe_machine(load_config(config)) if config else here
    renamed = machine.name if machine.name not in (here.name, "unnamed") else config
    return hierarchy_of(machine, None if _shapes(machine) == _shapes(here) else renamed)


def hierarchy_of(machine: Machine, other_machine: str | None = None) -> Hierarchy:
    levels = tuple(dict.fromkeys(cache.level for cache in machine.caches))
    if not 1 <= len(levels) <= MAX_LEVELS:
        found = f"{len(levels)} cache levels" if levels else "no caches"
        raise InputError(f"Cannot simulate {machine.name}: it lists {found}.", _REMEDY)
    cache_of: dict[tuple[str, int], Geometry] = {}
    for cache in machine.caches:
        for cpus in cache.cpu_sets:
            geometry = _geometry(machine, cache, cpus, levels.index(cache.level))
            cache_of.update({(cache.level, cpu): geometry for cpu in cpus})
    # The low-power cores of some hybrid CPUs lack a level; threads rarely run there.
    seats = tuple(
        Seat(cpu if machine.hardware_id else None, tuple(cache_of[level, cpu] for level in levels))
        for cpu in cpu_order(machine)
        if all((level, cpu) in cache_of for level in levels)
    )
    if len({tuple(cache.line_bytes for cache in seat.caches) for seat in seats}) != 1:
        raise InputError(
            f"Cannot simulate {machine.name}: its CPUs differ in their levels or line sizes.",
            _REMEDY,
        )
    return Hierarchy(levels, seats, other_machine)


def _geometry(machine: Machine, cache: Cache, cpus: CpuSet, depth: int) -> Geometry:
    if problem := _problem(cache):
        raise InputError(
            f"Cannot simulate the {cache.level} of {machine.name}: {problem}.", _REMEDY
        )
    assert cache.size_bytes and cache.ways and cache.line_bytes
    cores = sum(core[0] in cpus for core in machine.core_cpus)
    return Geometry(
        instance=min(cpus),
        # Rounded down, as some firmware reports ways that do not divide the size.
        sets=cache.size_bytes // (cache.ways * cache.line_bytes),
        ways=cache.ways,
        line_bytes=cache.line_bytes,
        scattered=depth >= _FIRST_SCATTERED_LEVEL,
        shared=cores > 1 or depth >= _FIRST_SCATTERED_LEVEL,
    )


def _problem(cache: Cache) -> str | None:
    if not (cache.size_bytes and cache.ways and cache.line_bytes):
        given = {"size": cache.size_bytes, "ways": cache.ways, "line_size": cache.line_bytes}
        return f"unknown {' and '.join(key for key, value in given.items() if not value)}"
    if cache.line_bytes not in LINE_BYTES:
        return (
            f"a line of {cache.line_bytes} bytes is not a power of two "
            f"from {LINE_BYTES[0]} to {LINE_BYTES[-1]}"
        )
    if cache.ways * cache.line_bytes > cache.size_bytes:
        return f"{cache.ways} ways of {cache.line_bytes} bytes exceed {size(cache.size_bytes)}"
    if cache.ways > MAX_WAYS:
        return f"it has more than {MAX_WAYS} ways"
    if cache.size_bytes // cache.line_bytes > MAX_LINES:
        return f"it has more than {MAX_LINES} lines"
    return None


def _shapes(machine: Machine) -> set[tuple[str, int | None, int | None, int | None]]:
    return {(c.level, c.size_bytes, c.ways, c.line_bytes) for c in machine.caches}
