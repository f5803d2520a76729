"""The machine that a run was measured on."""

from msgspec import Struct


class Cache(Struct, frozen=True, kw_only=True):
    """All data caches of one level and size. A hybrid CPU has several entries for a level."""

    level: str
    size_bytes: int | None  # of one instance
    instances: int | None = None
    ways: int | None = None
    line_bytes: int | None = None
    cpu_sets: tuple[tuple[int, ...], ...] = ()  # the usable CPUs that share each instance


class Machine(Struct, frozen=True, kw_only=True):
    name: str
    arch: str | None = None
    cpu_model: str | None = None
    hostname: str | None = None
    cpus: tuple[int, ...] = ()
    cores: int | None = None
    isas: tuple[str, ...] = ()  # narrowest first
    caches: tuple[Cache, ...] = ()
