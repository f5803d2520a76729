"""Writing the CSVs that the CARM Tool reads. A figure of 0 stands for one not measured."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from carmtui.errors import InputError
from carmtui.formats.carm_tables import LEVELS, POINT_TITLES, SETTING_TITLES
from carmtui.formats.export import protect_cell
from carmtui.model.machine import Machine
from carmtui.model.roof import Roof
from carmtui.model.roofline import by_setting
from carmtui.model.run import Run

Cells = list[object]
_SEPARATELY = "Name the runs to export, and write each kind to a file of its own."


def write_carm_csv(runs: Sequence[Run], stream: BinaryIO) -> None:
    """An applications file for runs with points, else a roofline file, else a memory curve."""
    layouts = {_applications if r.points else _roofline if r.roofs else _curve for r in runs}
    if len(layouts) > 1:
        raise InputError("A CARM Tool CSV holds only roofs, points or memory curves.", _SEPARATELY)
    text = io.StringIO(newline="")
    for row in layouts.pop()(runs):
        csv.writer(text).writerow(protect_cell(c) if isinstance(c, str) else c for c in row)
    stream.write(text.getvalue().encode())


def _applications(runs: Sequence[Run]) -> list[Cells]:
    rows: list[Cells] = []
    for run in runs:
        for point in run.points:
            if point.ai and point.gflops:
                rank = "" if point.rank is None else f" (rank {point.rank})"
                labels = [_date(run), run.backend or "carmtui", point.name + rank]
                setting = [point.isa, point.precision, point.threads or 0]
                rates = [point.ai, point.gflops, point.gflops / point.ai, point.time_s or 0]
                rows.append([*labels, *setting, *rates])
    if not rows:
        raise InputError("No point has both an intensity and GFLOP/s, as the CARM Tool needs.")
    return [[*POINT_TITLES], *rows]


def _roofline(runs: Sequence[Run]) -> list[Cells]:
    pairs = [title for level in (*LEVELS, "FP") for title in (level, level)]
    units = [*["GB/s", "I/Cycle"] * len(LEVELS), *["Gflop/s", "I/Cycle"] * 2]
    return [
        [*_machine_cells(runs), "", *pairs, "FP FMA", "FP_FMA"],
        [*SETTING_TITLES, "DRAM Bytes", "FP Inst.", *units],
        *(
            row
            for run in runs
            for roofs in by_setting(_real(run.roofs)).values()
            for row in _roofline_rows(run, roofs)
        ),
    ]


def _roofline_rows(run: Run, roofs: list[Roof]) -> Iterator[Cells]:
    """One for each mix and operation."""
    compute = [roof for roof in roofs if roof.kind == "compute"]
    fma = _highest(roof for roof in compute if roof.op == "fma")
    others = [op for op in ("add", "mul", "div") if any(roof.op == op for roof in compute)]
    unnamed = [roof for roof in compute if roof.op is None]
    for same_mix in _by_mix(roof for roof in roofs if roof.kind == "memory") or [roofs]:
        levels = [_highest(roof for roof in same_mix if roof.level == name) for name in LEVELS]
        dram = levels[-1]
        dram_kib = (dram.working_set_bytes or 0) * (dram.threads or 1) // 1024 if dram else 0
        for op in others or ["add"]:
            plain = _highest([roof for roof in compute if roof.op == op] or unnamed)
            rates = [cell for roof in (*levels, plain, fma) for cell in _rate_cells(roof)]
            yield [*_setting_cells(run, same_mix[0]), dram_kib, op, *rates]


def _curve(runs: Sequence[Run]) -> list[Cells]:
    sizes = sorted({roof.working_set_bytes or 0 for run in runs for roof in run.curve})
    rows: list[Cells] = [
        [*_machine_cells(runs), *(size / 1024 for size in sizes for _ in range(2))],
        [*SETTING_TITLES, "", *["Gbps", "I/Cycle"] * len(sizes)],
    ]
    for run in runs:
        for same_setting in by_setting(_real(run.curve)).values():
            for curve in _by_mix(same_setting):
                at_size = {roof.working_set_bytes: roof for roof in curve}
                rates = [cell for size in sizes for cell in _rate_cells(at_size.get(size))]
                rows.append([*_setting_cells(run, curve[0]), "", *rates])
    return rows


def _machine_cells(runs: Sequence[Run]) -> Cells:
    machines = sorted({run.machine.name for run in runs})
    if len(machines) > 1:
        raise InputError(
            f"A CARM Tool CSV holds one machine, but these runs are of {', '.join(machines)}.",
            "Name the runs of one machine.",
        )
    sizes = [(f"{level} Size:", _cache_kib(runs[0].machine, level)) for level in LEVELS[:3]]
    return ["Name:", machines[0], *(cell for pair in sizes for cell in pair)]


def _cache_kib(machine: Machine, level: str) -> int:
    return max((c.size_bytes or 0 for c in machine.caches if c.level == level), default=0) // 1024


def _setting_cells(run: Run, roof: Roof) -> Cells:
    counts = [roof.threads or 0, roof.loads or 0, roof.stores or 0]
    return [_date(run), roof.isa, roof.precision, *counts, "No"]


def _rate_cells(roof: Roof | None) -> Cells:
    """The rate, and the tool's 'I/Cycle', which holds bytes or FLOPs a cycle over all threads."""
    if roof is None:
        return [0, 0]
    return [roof.rate, round(roof.rate / roof.clock_ghz, 4) if roof.clock_ghz else 0]


def _real(roofs: Sequence[Roof]) -> Sequence[Roof]:
    if any(roof.emulated for roof in roofs):
        raise InputError("A CARM Tool CSV cannot mark roofs as emulated.", "Export as csv or json.")
    return roofs


def _by_mix(roofs: Iterable[Roof]) -> list[list[Roof]]:
    groups = defaultdict(list)
    for roof in roofs:
        groups[roof.loads, roof.stores].append(roof)
    return list(groups.values())


def _highest(roofs: Iterable[Roof]) -> Roof | None:
    return max(roofs, key=lambda roof: roof.rate, default=None)


def _date(run: Run) -> str:
    return run.created.astimezone().strftime("%Y-%m-%d %H:%M:%S")
