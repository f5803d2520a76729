"""The machine as a run records it: what is detected, corrected by a configuration file."""

import os
from pathlib import Path

from msgspec.structs import replace

from carmtui.machine.config import CacheConfig, MachineConfig, config_of
from carmtui.machine.probe import running_isas
from carmtui.machine.topology import group_cpus, read_topology, restrict
from carmtui.model.display import storable
from carmtui.model.machine import Cache, CpuSet, Machine


def detect_machine(config: MachineConfig | None = None, root: Path | None = None) -> Machine:
    """This machine's usable CPUs, or all those in a copy of sys/ and proc/ under `root`.

    `config` replaces the name and the caches that it lists.
    """
    if root:
        return _configure(read_topology(root), config)
    return restrict(_configure(_this_machine(), config), os.sched_getaffinity(0))


def describe_machine(config: MachineConfig | None, root: Path | None = None) -> Machine:
    """Like `detect_machine`, but a file that gives its cores stands for a machine of its own."""
    if config is None or config.cores is None or root:
        return detect_machine(config, root)
    cpus = tuple(range(config.cores * (config.threads_per_core or 1)))
    machine = Machine(
        name="unnamed",
        arch=config.arch,
        cpu_model=config.cpu_model,
        cpus=cpus,
        core_cpus=tuple(cpus[core :: config.cores] for core in range(config.cores)),
    )
    return _configure(machine, config)


def detect_config(config: MachineConfig | None = None, root: Path | None = None) -> MachineConfig:
    """What `describe_machine` shows, for saving. An affinity mask would distort the sharing."""
    if root or (config and config.cores):
        return config_of(describe_machine(config, root))
    return config_of(_configure(_this_machine(), config))


def _this_machine() -> Machine:
    system = os.uname()
    hostname = storable(system.nodename)
    return replace(
        read_topology(Path("/"), os.sched_getaffinity(0)),
        name=hostname.partition(".")[0],
        hostname=hostname,
        arch=system.machine,
        isas=running_isas(system.machine),
    )


def _configure(machine: Machine, config: MachineConfig | None) -> Machine:
    if config is None:
        return machine
    levels = {cache.level for cache in config.caches}
    caches = [cache for cache in machine.caches if cache.level not in levels]
    caches += [_configure_cache(machine, cache) for cache in config.caches]
    caches.sort(key=lambda cache: cache.level)
    named = replace(machine, name=config.name or machine.name, caches=tuple(caches))
    return restrict(named, machine.cpus)


def _configure_cache(machine: Machine, wanted: CacheConfig) -> Cache:
    """What the file leaves out stays as detected."""
    detected = [cache for cache in machine.caches if cache.level == wanted.level]
    cpu_sets = tuple(shared for cache in detected for shared in cache.cpu_sets)
    if wanted.shared_by:
        cpu_sets = _neighbouring_cores(machine, wanted.shared_by)
    elif not cpu_sets:
        cpu_sets = machine.core_cpus if wanted.level in ("L1", "L2") else (machine.cpus,)
    size_bytes = wanted.size_bytes // (len(cpu_sets) if wanted.size_is_total else 1)
    line_bytes = wanted.line_bytes or next((cache.line_bytes for cache in detected), None)
    ways = wanted.ways or next(
        (cache.ways for cache in detected if cache.size_bytes == size_bytes), None
    )
    return Cache(
        level=wanted.level,
        size_bytes=size_bytes,
        ways=ways,
        line_bytes=line_bytes,
        cpu_sets=cpu_sets,
    )


def _neighbouring_cores(machine: Machine, count: int) -> tuple[CpuSet, ...]:
    """Groups of `count` cores. A cache spans NUMA nodes only if no node is large enough."""
    cores = {cpus[0]: cpus for cpus in machine.core_cpus}
    node_of = {cpu: node.id for node in machine.numa_nodes for cpu in node.cpus}
    socket_of = {cpu: cpus[0] for cpus in machine.socket_cpus for cpu in cpus}
    ordered = tuple(sorted(cores, key=lambda cpu: (socket_of.get(cpu, 0), node_of.get(cpu, 0))))
    domains = list(group_cpus(ordered, node_of.get).values())
    if count > max(map(len, domains)):
        domains = [ordered]
    return tuple(
        tuple(cpu for core in domain[start : start + count] for cpu in cores[core])
        for domain in domains
        for start in range(0, len(domain), count)
    )
