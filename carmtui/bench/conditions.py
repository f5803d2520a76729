"""The state of the machine while it is measured: its settings, and its other users."""

import os
from collections.abc import Sequence
from pathlib import Path

from carmtui import toolchain
from carmtui.bench.options import BenchOptions
from carmtui.kernels.harness import Harness
from carmtui.machine.sysfs import read_text
from carmtui.machine.topology import read_topology
from carmtui.model.display import percent, storable
from carmtui.model.machine import cpu_ranges

# A neighbour of equal priority takes half the time. A quiet virtual machine loses a few percent.
_LOST_SHARE = 0.2
_SIBLING_SHARE = 0.4
_FEWEST_TICKS = 5  # of 10 ms, for a share that means anything
_REMEDY = "The roofs may be too low: measure again on idle cores."


def conditions(options: BenchOptions, cpu: int) -> dict[str, str | int | float | None]:
    compiler = toolchain.choose_compiler(options.cc)
    huge_pages = read_text(Path("/sys/kernel/mm/transparent_hugepage/enabled"))
    governor = read_text(Path(f"/sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor"))
    return {
        "load": os.getloadavg()[0],
        "kernel": os.uname().release,
        "compiler": storable(toolchain.compiler_version(compiler)),
        "emulator": options.emulator and storable(options.emulator),
        "governor": governor or None,
        "huge_pages": huge_pages.partition("[")[2].partition("]")[0] or None,
        "expected_clock_ghz": options.freq,
        "num_ops": options.num_ops,
    }


class NeighbourWatch:
    """Notices other work on the measured cores: on the same CPUs, or on their SMT siblings."""

    def __init__(self, cpus: Sequence[int], root: Path = Path("/")) -> None:
        self._cpus, self._root = cpus, root
        cores = [set(core) for core in read_topology(root).core_cpus]
        self._siblings = {cpu for core in cores if core & set(cpus) for cpu in core - set(cpus)}
        self._start = self._ticks()

    def complaint(self, harness: Harness) -> str | None:
        if harness.lost_share > _LOST_SHARE:
            return (
                f"This run is noisy: other work, or a CPU quota, took {percent(harness.lost_share)}"
                f" of the time on CPU {cpu_ranges(self._cpus)}. {_REMEDY}"
            )
        if busy := self.busy_siblings():
            return (
                f"This run is noisy: other work ran on CPU {cpu_ranges(busy)}, "
                f"which shares a measured core. {_REMEDY}"
            )
        return None

    def busy_siblings(self) -> list[int]:
        found = []
        for cpu, (busy, total) in self._ticks().items():
            busy_before, total_before = self._start.get(cpu, (busy, total))
            elapsed = total - total_before
            if elapsed >= _FEWEST_TICKS and busy - busy_before > _SIBLING_SHARE * elapsed:
                found.append(cpu)
        return found

    def _ticks(self) -> dict[int, tuple[int, int]]:
        """Busy and total time of each sibling. psutil does not say which CPU a row belongs to."""
        ticks = {}
        for line in read_text(self._root / "proc/stat").splitlines():
            name, *counts = line.split()
            if name[3:].isdecimal() and int(name[3:]) in self._siblings:
                user, nice, system, *waiting = map(int, counts[:8])
                ticks[int(name[3:])] = user + nice + system, user + nice + system + sum(waiting)
        return ticks
