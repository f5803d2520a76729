"""A picture of which cores share which caches."""

from itertools import groupby

from rich.text import Text

from carmtui.model.display import size
from carmtui.model.machine import CpuSet, Machine, cpu_ranges
from carmtui.plot.palette import PALETTE
from carmtui.plot.roof_lines import LEVEL_COLOURS
from carmtui.screens.look import QUIET

_LABEL_CELLS = 6
_CORE_CELLS = (9, 24)  # the least and the most


def topology(machine: Machine, width: int) -> Text:
    """As many cores as fit, under a bar for each NUMA node and cache."""
    rows: dict[str, dict[int, tuple[CpuSet, str]]] = {"NUMA": {}}  # row, CPU: (instance, name)
    for node in machine.numa_nodes:
        rows["NUMA"] |= dict.fromkeys(node.cpus, (node.cpus, f"node {node.id}"))
    for cache in reversed(machine.caches):
        for shared in cache.cpu_sets:
            instance = dict.fromkeys(shared, (shared, size(cache.size_bytes)))
            rows.setdefault(cache.level, {}).update(instance)
    rows["CPU"] = {cpus[0]: (cpus, cpu_ranges(cpus)) for cpus in machine.core_cpus}

    cores = sorted(
        rows["CPU"], key=lambda cpu: [row[cpu][0] for row in rows.values() if cpu in row]
    )
    room = width - _LABEL_CELLS
    cells = min(max(room // max(len(cores), 1), _CORE_CELLS[0]), _CORE_CELLS[1])
    shown = cores[: max(room // cells, 1)]
    picture = Text(no_wrap=True, overflow="crop", end="")
    for label, row in rows.items():
        if row:
            colour = PALETTE[LEVEL_COLOURS.get(label, "orange" if label == "NUMA" else "grey")]
            picture.append(f"{label:<{_LABEL_CELLS}}", QUIET)
            for block, members in groupby(shown, row.get):
                span = len(list(members)) * cells - 1
                picture.append((block[1] if block else "").center(span)[:span], f"reverse {colour}")
                picture.append(" ")
            picture.append("\n")
    if len(shown) < len(cores):
        picture.append(f"{'':<{_LABEL_CELLS}}and {len(cores) - len(shown)} more cores\n", QUIET)
    return picture
