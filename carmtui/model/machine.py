"""The machine that a run was measured on."""

from collections.abc import Iterable

from msgspec import Struct

CpuSet = tuple[int, ...]


class Cache(Struct, frozen=True, kw_only=True):
    """All data caches of one level and size. A hybrid CPU has several entries for a level."""

    level: str
    size_bytes: int | None  # of one instance
    instances: int | None = None
    ways: int | None = None
    line_bytes: int | None = None
    cpu_sets: tuple[CpuSet, ...] = ()  # the usable CPUs that share each instance


class NumaNode(Struct, frozen=True, kw_only=True):
    id: int
    cpus: CpuSet


class CoreKind(Struct, frozen=True, kw_only=True):
    """The cores of one design on a hybrid CPU."""

    name: str
    cpus: CpuSet


class Machine(Struct, frozen=True, kw_only=True):
    """Every count and CPU list covers the usable CPUs only: online and in the affinity mask."""

    name: str
    arch: str | None = None
    cpu_model: str | None = None
    hostname: str | None = None
    cpus: CpuSet = ()
    cores: int | None = None
    isas: tuple[str, ...] = ()  # narrowest first
    caches: tuple[Cache, ...] = ()  # L1 first
    sockets: int | None = None
    threads_per_core: int | None = None  # the most that any core has
    core_cpus: tuple[CpuSet, ...] = ()
    socket_cpus: tuple[CpuSet, ...] = ()
    numa_nodes: tuple[NumaNode, ...] = ()
    core_kinds: tuple[CoreKind, ...] = ()  # fastest first; empty unless the CPU is hybrid
    memory_bytes: int | None = None
    hardware_id: str | None = None  # None for a machine that was described or imported

    def same_hardware(self, other: "Machine") -> bool:
        """Whether roofs carry over. Name, host, affinity and configured sizes do not matter."""
        return self.hardware_id is not None and self.hardware_id == other.hardware_id

    def caches_of(self, cpu: int) -> tuple[Cache, ...]:
        return tuple(
            cache for cache in self.caches if any(cpu in shared for shared in cache.cpu_sets)
        )


def cpu_ranges(cpus: Iterable[int]) -> str:
    """In the notation of the kernel and taskset: 0-3,8."""
    runs: list[list[int]] = []
    for cpu in sorted(cpus):
        if runs and cpu == runs[-1][-1] + 1:
            runs[-1].append(cpu)
        else:
            runs.append([cpu])
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
