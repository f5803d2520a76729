"""A machine as a configuration file describes it, and what such a description may say."""

from dataclasses import dataclass, replace

from carmtui.errors import InputError
from carmtui.model.display import size
from carmtui.model.machine import Machine

LEVELS = ("L1", "L2", "L3", "L4")
# Well above any real cache, yet low enough to catch bytes that were typed where KiB are meant.
_LARGEST_BYTES = {"L1": 4 << 20, "L2": 128 << 20, "L3": 7 << 30, "L4": 256 << 30}


@dataclass(frozen=True)
class CacheConfig:
    level: str
    size_bytes: int
    ways: int | None = None
    line_bytes: int | None = None
    shared_by: int | None = None  # cores
    size_is_total: bool = False  # of all instances, as the CARM Tool gives L3


@dataclass(frozen=True)
class MachineConfig:
    name: str | None = None
    arch: str | None = None
    cpu_model: str | None = None
    cores: int | None = None
    threads_per_core: int | None = None
    caches: tuple[CacheConfig, ...] = ()  # L1 first


def size_problem(cache: CacheConfig, nearer: CacheConfig | None) -> str | None:
    """Why no cache can have this size, given the level before it."""
    described = f"an {cache.level} of {size(cache.size_bytes)}"
    largest = _LARGEST_BYTES[cache.level]
    if not 1024 <= cache.size_bytes <= largest:
        return f"{described} is impossible: it must be from 1 KiB to {size(largest)}"
    if nearer and cache.size_bytes <= nearer.size_bytes:
        return f"{described} must be larger than the {nearer.level} of {size(nearer.size_bytes)}"
    if not _has_whole_sets(cache.size_bytes, cache.ways, cache.line_bytes):
        return f"{described} is not a multiple of its ways times its line size"
    return None


def with_cache_sizes(
    config: MachineConfig | None, l1_kib: int | None, l2_kib: int | None, l3_kib: int | None
) -> MachineConfig:
    """Lay the CARM Tool's size options over a file: one L1, one L2, and all of L3."""
    config = config or MachineConfig()
    caches = {cache.level: cache for cache in config.caches}
    for level, kib in zip(LEVELS, (l1_kib, l2_kib, l3_kib), strict=False):
        if kib:
            cache = caches.get(level, CacheConfig(level, 0))
            caches[level] = replace(
                cache, size_bytes=kib << 10, ways=None, size_is_total=level == "L3"
            )
    ordered = tuple(caches[level] for level in sorted(caches))
    for nearer, cache in zip((None, *ordered), ordered, strict=False):
        if problem := size_problem(cache, nearer):
            raise InputError(f"Bad cache size: {problem}.", "Cache sizes are given in KiB.")
    return replace(config, caches=ordered)


def config_of(machine: Machine) -> MachineConfig:
    """A file has one size a level, so levels that vary between cores are left to detection."""
    first_cpus = {cpus[0] for cpus in machine.core_cpus}
    levels = [cache.level for cache in machine.caches]
    caches = tuple(
        CacheConfig(
            cache.level,
            cache.size_bytes,
            # Some firmware reports ways that do not divide the size.
            cache.ways if _has_whole_sets(cache.size_bytes, cache.ways, cache.line_bytes) else None,
            cache.line_bytes,
            max(len(first_cpus.intersection(shared)) for shared in cache.cpu_sets),
        )
        for cache in machine.caches
        if cache.size_bytes and levels.count(cache.level) == 1
    )
    alike = not machine.core_kinds
    return MachineConfig(
        name=machine.name,
        arch=machine.arch,
        cpu_model=machine.cpu_model,
        cores=machine.cores if alike else None,
        threads_per_core=machine.threads_per_core if alike else None,
        caches=caches,
    )


def _has_whole_sets(size_bytes: int, ways: int | None, line_bytes: int | None) -> bool:
    return size_bytes % ((ways or 1) * (line_bytes or 1)) == 0
