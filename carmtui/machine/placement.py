"""Where each thread runs, and how much of each cache it can count on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from carmtui.errors import InputError
from carmtui.machine.topology import group_cpus, restrict
from carmtui.model.machine import CpuSet, Machine, cpu_ranges


@dataclass(frozen=True)
class CacheShare:
    level: str
    thread_bytes: int | None  # of the thread that shares its cache with the most others
    largest_thread_bytes: int | None  # of the thread that shares with the fewest
    total_bytes: int | None  # of all the instances in use
    threads_per_instance: int  # the most


@dataclass(frozen=True)
class Placement:
    cpus: CpuSet  # thread i runs on cpus[i]
    core_kind: str | None
    shares: tuple[CacheShare, ...]  # L1 first; empty where the machine lists no caches


def place_threads(machine: Machine, threads: int, interleaved: bool = False) -> list[Placement]:
    """One placement, or on a hybrid CPU one for each kind of core that can hold the threads.

    Threads that no single kind can hold are split among the kinds, which are still kept apart.
    """
    if not 1 <= threads <= len(machine.cpus):
        raise InputError(
            f"Cannot run {threads} threads: the usable CPUs are {cpu_ranges(machine.cpus)}.",
            f"Ask for 1 to {len(machine.cpus)}, or widen the affinity mask or the allocation.",
        )
    kinds: dict[str | None, CpuSet] = {kind.name: kind.cpus for kind in machine.core_kinds}
    orders = {
        kind: cpu_order(restrict(machine, cpus), interleaved)
        for kind, cpus in (kinds or {None: machine.cpus}).items()
    }
    chosen = {kind: order[:threads] for kind, order in orders.items() if threads <= len(order)}
    if not chosen:
        taken = set(cpu_order(machine)[:threads])
        chosen = {kind: order[: len(taken.intersection(order))] for kind, order in orders.items()}
    return [
        Placement(cpus, kind, cache_shares(machine, cpus)) for kind, cpus in chosen.items() if cpus
    ]


def cpu_order(machine: Machine, interleaved: bool = False) -> CpuSet:
    """The order in which threads take CPUs: every core once, and only then the SMT siblings.

    Cores fill one NUMA node after another; `interleaved` deals them to the nodes in turn.
    """
    node_of = {cpu: node.id for node in machine.numa_nodes for cpu in node.cpus}
    socket_of = _positions(machine.socket_cpus)
    kind_of = _positions(kind.cpus for kind in machine.core_kinds)
    last_cache = _positions(
        shared
        for cache in machine.caches
        if cache.level == machine.caches[-1].level
        for shared in cache.cpu_sets
    )

    def position(cpu: int) -> tuple[int, ...]:
        places = (kind_of, socket_of, node_of, last_cache)
        return (*(place.get(cpu, -1) for place in places), cpu)

    order: list[int] = []
    for siblings in zip_longest(*machine.core_cpus):
        cpus = sorted((cpu for cpu in siblings if cpu is not None), key=position)
        if interleaved:
            cpus = _deal(
                _deal(group_cpus(socket, node_of.get).values())
                for socket in group_cpus(cpus, socket_of.get).values()
            )
        order += cpus
    return tuple(order)


def cache_shares(machine: Machine, cpus: Sequence[int]) -> tuple[CacheShare, ...]:
    shares = []
    for level in dict.fromkeys(cache.level for cache in machine.caches):
        instance_of = {
            cpu: (cache.size_bytes, shared)
            for cache in machine.caches
            if cache.level == level
            for shared in cache.cpu_sets
            for cpu in shared
        }
        if all(cpu in instance_of for cpu in cpus):
            users = Counter(instance_of[cpu] for cpu in cpus)
            shares.append(_share(level, [(size, count) for (size, _), count in users.items()]))
    return tuple(shares)


def _share(level: str, sizes_and_users: list[tuple[int | None, int]]) -> CacheShare:
    most_users = max(users for _, users in sizes_and_users)
    known = [(size, users) for size, users in sizes_and_users if size]
    if len(known) < len(sizes_and_users):
        return CacheShare(level, None, None, None, most_users)
    parts = [size // users for size, users in known]
    return CacheShare(level, min(parts), max(parts), sum(size for size, _ in known), most_users)


def _positions(cpu_sets: Iterable[CpuSet]) -> dict[int, int]:
    return {cpu: position for position, cpus in enumerate(cpu_sets) for cpu in cpus}


def _deal(groups: Iterable[Sequence[int]]) -> list[int]:
    return [cpu for turn in zip_longest(*groups) for cpu in turn if cpu is not None]
