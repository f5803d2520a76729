"""A machine in words, for the command line and the app alike."""

from carmtui.model.display import size
from carmtui.model.machine import Cache, Machine, cpu_ranges
from carmtui.tables import Column, Table

_CACHE_COLUMNS: list[Column[Cache]] = [
    Column("Cache", lambda cache: cache.level),
    Column("Size", lambda cache: size(cache.size_bytes), numeric=True),
    Column("Instances", lambda cache: cache.instances, numeric=True),
    Column("CPUs each", lambda cache: _sharing(cache) or None, numeric=True),
    Column("Ways", lambda cache: cache.ways, numeric=True),
    Column("Line", lambda cache: cache.line_bytes, size, numeric=True),
]


def machine_facts(machine: Machine) -> list[tuple[str, str]]:
    """(label, text) for all that is known, apart from the caches."""
    facts = [
        ("Name", machine.name),
        ("CPU", machine.cpu_model),
        ("Architecture", machine.arch),
        ("ISAs", " ".join(machine.isas)),
        ("Usable CPUs", machine.cpus and f"{len(machine.cpus)} ({cpu_ranges(machine.cpus)})"),
        ("Cores", machine.cores),
        ("Threads a core", machine.threads_per_core),
        ("Sockets", machine.sockets),
        *((kind.name, f"CPUs {cpu_ranges(kind.cpus)}") for kind in machine.core_kinds),
        *((f"NUMA node {node.id}", f"CPUs {cpu_ranges(node.cpus)}") for node in machine.numa_nodes),
        ("Memory", machine.memory_bytes and size(machine.memory_bytes)),
    ]
    return [(label, str(value)) for label, value in facts if value]


def cache_table(machine: Machine) -> Table:
    return Table.of(_CACHE_COLUMNS, machine.caches)


def missing_caches_note(machine: Machine) -> str | None:
    if machine.caches and all(cache.size_bytes for cache in machine.caches):
        return None
    return (
        "Cache sizes are missing. A benchmark takes them from the bandwidth curve, "
        "or from a configuration file."
    )


def _sharing(cache: Cache) -> str:
    return "/".join(map(str, sorted({len(cpus) for cpus in cache.cpu_sets})))
