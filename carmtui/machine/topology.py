"""Cores, caches and NUMA nodes from sysfs."""

import hashlib
import math
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from carmtui.errors import InputError
from carmtui.machine.cpuinfo import CpuInfo, read_cpuinfo
from carmtui.machine.memory import total_memory_bytes
from carmtui.machine.sysfs import read_cpu_list, read_cpus, read_int, read_text
from carmtui.model.machine import Cache, CoreKind, CpuSet, Machine, NumaNode

_CPUS = "sys/devices/system/cpu"
_Key = TypeVar("_Key", bound=Hashable)


def read_topology(root: Path, allowed: Collection[int] = ()) -> Machine:
    """All online CPUs under `root`, with the ISAs that they claim.

    Those `allowed` to this process count as online: some containers renumber the list.
    """
    try:
        return _read_topology(root, allowed)
    except ValueError as error:
        raise InputError(f"The topology under {root} is damaged: {error}.") from error


def restrict(machine: Machine, allowed: Collection[int]) -> Machine:
    """The part of a machine that has these CPUs, with its counts made to match."""
    usable = frozenset(machine.cpus).intersection(allowed)

    def keep(cpus: Iterable[int]) -> CpuSet:
        return tuple(sorted(usable.intersection(cpus)))

    def keep_each(cpu_sets: Iterable[CpuSet]) -> tuple[CpuSet, ...]:
        return tuple(sorted(set(filter(None, map(keep, cpu_sets)))))

    cores, sockets = keep_each(machine.core_cpus), keep_each(machine.socket_cpus)
    return replace(
        machine,
        cpus=keep(usable),
        cores=len(cores),
        core_cpus=cores,
        threads_per_core=max(map(len, cores), default=None),
        sockets=len(sockets) or None,
        socket_cpus=sockets,
        caches=tuple(
            replace(cache, cpu_sets=kept, instances=len(kept))
            for cache in machine.caches
            if (kept := keep_each(cache.cpu_sets))
        ),
        numa_nodes=tuple(
            replace(node, cpus=cpus) for node in machine.numa_nodes if (cpus := keep(node.cpus))
        ),
        core_kinds=tuple(
            replace(kind, cpus=cpus) for kind in machine.core_kinds if (cpus := keep(kind.cpus))
        ),
    )


def group_cpus(cpus: Iterable[int], key: Callable[[int], _Key]) -> dict[_Key, CpuSet]:
    groups: dict[_Key, CpuSet] = {}
    for cpu in cpus:
        group = key(cpu)
        groups[group] = (*groups.get(group, ()), cpu)
    return groups


def _read_topology(root: Path, allowed: Collection[int]) -> Machine:
    infos = read_cpuinfo(root)
    cpus = tuple(sorted({*(read_cpu_list(root / _CPUS / "online") or infos), *allowed}))
    if not cpus:
        raise InputError(
            f"No CPUs are listed under {root}.",
            "Name a directory that holds sys/devices/system/cpu and proc/cpuinfo.",
        )
    directories = {cpu: root / _CPUS / f"cpu{cpu}" for cpu in cpus}
    first = next(iter(infos.values()), None)
    model = " + ".join(dict.fromkeys(info.model for info in infos.values() if info.model)) or None
    machine = Machine(
        name=model or root.resolve().name,
        arch=first.arch if first else None,
        cpu_model=model,
        cpus=cpus,
        isas=first.claimed_isas if first else (),
        caches=_read_caches(directories),
        core_cpus=tuple(_read_siblings(directories[cpu]) or (cpu,) for cpu in cpus),
        socket_cpus=_read_sockets(directories),
        numa_nodes=_read_nodes(root),
        memory_bytes=total_memory_bytes(root),
    )
    machine = restrict(machine, cpus)
    return replace(
        machine,
        core_kinds=_find_core_kinds(machine, root, infos),
        hardware_id=_fingerprint(machine, infos),
    )


def _read_siblings(directory: Path) -> CpuSet:
    return tuple(read_cpus(directory / "topology", "thread_siblings_list", "thread_siblings"))


def _read_sockets(directories: Mapping[int, Path]) -> tuple[CpuSet, ...]:
    packages = group_cpus(
        directories, lambda cpu: read_text(directories[cpu] / "topology/physical_package_id")
    )
    return () if "" in packages else tuple(packages.values())


def _read_nodes(root: Path) -> tuple[NumaNode, ...]:
    nodes = (
        NumaNode(id=int(path.name[4:]), cpus=tuple(read_cpus(path, "cpulist", "cpumap")))
        for path in (root / "sys/devices/system/node").glob("node[0-9]*")
    )
    return tuple(sorted(nodes, key=lambda node: node.id))


def _read_caches(directories: Mapping[int, Path]) -> tuple[Cache, ...]:
    instances: dict[Cache, list[CpuSet]] = {}
    covered: set[tuple[int, int]] = set()
    for cpu, directory in directories.items():
        for index in sorted(directory.glob("cache/index*")):
            level = read_int(index / "level")
            if not level or (level, cpu) in covered or read_text(index / "type") == "Instruction":
                continue
            shared = read_cpus(index, "shared_cpu_list", "shared_cpu_map") | {cpu}
            covered.update((level, other) for other in shared)
            cache = Cache(
                level=f"L{level}",
                size_bytes=_read_size(index / "size"),
                ways=read_int(index / "ways_of_associativity") or None,
                line_bytes=read_int(index / "coherency_line_size") or None,
            )
            instances.setdefault(cache, []).append(tuple(shared))
    caches = (replace(cache, cpu_sets=tuple(shared)) for cache, shared in instances.items())
    return tuple(sorted(caches, key=lambda cache: cache.level))


def _read_size(path: Path) -> int | None:
    match = re.fullmatch(r"(\d+)([KM]?)", read_text(path))
    return (int(match[1]) << {"": 0, "K": 10, "M": 20}[match[2]] or None) if match else None


def _find_core_kinds(
    machine: Machine, root: Path, infos: Mapping[int, CpuInfo]
) -> tuple[CoreKind, ...]:
    """Cores differ by design or by cache. Top clocks also vary among like cores: they only rank."""
    efficient = read_cpu_list(root / "sys/devices/cpu_atom/cpus")

    def design(cpu: int) -> tuple[str | None, bool, tuple[int | None, ...]]:
        model = infos[cpu].model if cpu in infos else machine.cpu_model
        return model, cpu in efficient, tuple(cache.size_bytes for cache in machine.caches_of(cpu))

    def speed(cpus: CpuSet) -> tuple[int, ...]:
        directory = root / _CPUS / f"cpu{cpus[0]}"
        names = ("cpu_capacity", "cpufreq/cpuinfo_max_freq")
        return tuple(read_int(directory / name) or 0 for name in names)

    designs = group_cpus(machine.cpus, design)
    if len(designs) == 1:
        return ()
    ranked = sorted(designs.values(), key=speed, reverse=True)
    names = [design(cpus[0])[0] or "" for cpus in ranked]
    if len(set(filter(None, names))) < len(ranked):
        # Intel's kinds differ in L1; AMD's chiplets with stacked cache only in L3.
        intel = bool(efficient) or len({sizes[:1] for _, _, sizes in designs}) > 1
        if machine.arch == "x86_64" and intel and len(ranked) <= 3:
            names = ["P-core", "E-core", "LP-E-core"]
        else:
            names = [f"kind-{number + 1}" for number in range(len(ranked))]
    return tuple(CoreKind(name=name, cpus=cpus) for name, cpus in zip(names, ranked, strict=False))


def _fingerprint(machine: Machine, infos: Mapping[int, CpuInfo]) -> str:
    """The same on the like nodes of a cluster, whose memory sizes differ by a few pages."""
    facts = (
        machine.cpu_model,
        sorted({info.identity for info in infos.values()}),
        machine.isas,
        len(machine.cpus),
        machine.cores,
        len(machine.numa_nodes),
        [(cache.level, cache.size_bytes, cache.instances) for cache in machine.caches],
        round(4 * math.log2(machine.memory_bytes or 1)),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
