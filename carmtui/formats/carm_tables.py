"""Reading the CARM Tool's roofline, memory curve and applications CSVs."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from carmtui.formats import names
from carmtui.formats.export import unprotect_cell
from carmtui.formats.found import UNKNOWN_MACHINE, imported_run
from carmtui.formats.sheet import Row, Sheet, has_header
from carmtui.formats.source import Source
from carmtui.model import display
from carmtui.model.machine import Cache, Machine
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.run import Run

LEVELS = ("L1", "L2", "L3", "DRAM")
SETTING_TITLES = ("Date", "ISA", "Precision", "Threads", "Loads", "Stores", "Interleaved")
POINT_TITLES = (
    *("Date", "Method", "Name", "ISA", "Precision", "Threads"),
    *("AI", "Gflops", "Bandwidth", "Time"),
)
_DRAM_SIZE, _OP, _FIRST_RATE = 7, 8, 9  # cells of a roofline row
_FIRST_SIZE = 8  # cell of a memory curve row
_SURELY_BYTES = 1 << 27  # as KiB it would be 128 GiB


def _starts_with(cells: list[str], titles: Sequence[str]) -> bool:
    return [cell.lower() for cell in cells[: len(titles)]] == [title.lower() for title in titles]


def _is_benchmark_header(cells: list[str]) -> bool:
    return _starts_with(cells, SETTING_TITLES) and len(cells) > _FIRST_SIZE


def _is_points_header(cells: list[str]) -> bool:
    return {title.lower() for title in POINT_TITLES} <= set(map(str.lower, cells))


def recognises_benchmarks(source: Source) -> bool:
    return has_header(source, _is_benchmark_header)


def recognises_applications(source: Source) -> bool:
    return has_header(source, _is_points_header)


def machine_named(name: str) -> Machine:
    return UNKNOWN_MACHINE if name in ("", "unnamed") else Machine(name=name)


def read_benchmarks(source: Source) -> list[Run]:
    sheet = Sheet(source, _is_benchmark_header)
    sheet.check_widths()
    sheet.check_last_figure()
    title = next((cells for cells in sheet.titles if cells[0].lower() == "name:"), [])
    if len(title) <= _FIRST_SIZE:
        raise source.refusal("its first header row, which starts with 'Name:', is missing")
    top = Row(1, title)
    sizes = [sheet.number(top, cell) for cell in title[3:8:2]]
    caches = tuple(
        Cache(level=level, size_bytes=round(kib * 1024))
        for level, kib in zip(LEVELS, sizes, strict=False)
        if kib
    )
    machine = replace(machine_named(unprotect_cell(title[1])), caches=caches)
    run = imported_run("carm-csv", machine=machine)
    if sheet.header[_DRAM_SIZE]:
        roofs = (roof for row in sheet.rows for roof in _roofs(sheet, row))
        run = replace(run, roofs=tuple(dict.fromkeys(roofs)))
    else:
        run = replace(run, curve=tuple(r for row in sheet.rows for r in _curve(sheet, top, row)))
    if not run.roofs and not run.curve:
        raise source.refusal("it holds no measured figures")
    return [run]


def _memory_setting(sheet: Sheet, row: Row) -> Roof:
    threads, loads, stores = (sheet.whole(row, cell) for cell in row.cells[3:6])
    return Roof(
        kind="memory",
        isa=names.isa(row.cells[1]),
        precision=names.precision(row.cells[2]),
        threads=threads or None,
        loads=loads if loads or stores else None,
        stores=stores if loads or stores else None,
    )


def _roofs(sheet: Sheet, row: Row) -> Iterator[Roof]:
    """A figure of 0 was not measured."""
    cells = row.cells[_FIRST_RATE::2][:6]
    if len(cells) < 6:
        raise sheet.refusal(row.line, "it lacks some of the six rates of a roofline")
    *bandwidths, op_gflops, fma_gflops = (sheet.number(row, cell) for cell in cells)
    memory = _memory_setting(sheet, row)
    compute = replace(memory, kind="compute", loads=None, stores=None)
    for op, gflops in ((row.cells[_OP].lower() or None, op_gflops), ("fma", fma_gflops)):
        if gflops:
            yield replace(compute, op=op, gflops=gflops)
    for level, gbps in zip(LEVELS, bandwidths, strict=True):
        if gbps:
            size = _dram_bytes(sheet, row) // (memory.threads or 1) if level == "DRAM" else 0
            yield replace(memory, level=level, gbps=gbps, working_set_bytes=size or None)


def _dram_bytes(sheet: Sheet, row: Row) -> int:
    """Of all threads. The tool changed the unit from KiB to bytes when it renamed the ISAs."""
    size = round(sheet.number(row, row.cells[_DRAM_SIZE]) or 0)
    has_new_name = re.match(r"(x86|arm|riscv)(_|$)", row.cells[1], re.I)
    return size if has_new_name or size >= _SURELY_BYTES else size * 1024


def _curve(sheet: Sheet, top: Row, row: Row) -> Iterator[Roof]:
    memory = _memory_setting(sheet, row)
    for size, rate in zip(top.cells[_FIRST_SIZE::2], row.cells[_FIRST_SIZE::2], strict=False):
        kib, gbps = sheet.number(top, size), sheet.number(row, rate)
        if kib and gbps:
            yield replace(memory, working_set_bytes=round(kib * 1024), gbps=gbps)


def read_applications(source: Source) -> list[Run]:
    sheet = Sheet(source, _is_points_header)
    sheet.check_widths()
    sheet.check_last_figure()
    points = [_point(sheet, row) for row in sheet.rows]
    counted = [point for point in points if point.ai or point.gflops]
    if not counted:
        raise source.refusal("it has no FLOP counts")
    skipped = len(points) - len(counted)
    notes = [f"Left out for having no FLOPs: {display.plural(skipped, 'row')}."] if skipped else []
    machine = machine_named(source.stem.rpartition("_applications")[0])
    return [imported_run("carm-csv", machine=machine, points=names.numbered(counted), notes=notes)]


def _point(sheet: Sheet, row: Row) -> Point:
    cells = sheet.named_cells(row)
    method = cells["method"].upper()
    return Point(
        scope="region" if "ROI" in method else "program",
        name=unprotect_cell(cells["name"]) or f"line {row.line}",
        ai=sheet.number(row, cells["ai"]) or None,
        gflops=sheet.number(row, cells["gflops"]) or None,
        time_s=seconds(sheet.number(row, cells["time"]), method),
        estimated=is_counter_method(method),
        isa=names.isa(cells["isa"]),
        precision=names.precision(cells["precision"]),
        threads=sheet.whole(row, cells["threads"]) or None,
    )


def is_counter_method(method: str) -> bool:
    return method.strip().upper().startswith(("PMU", "PAPI", "PERF"))


def seconds(time: float | None, method: str) -> float | None:
    """The mixed benchmark writes milliseconds, and `carm convert` copies them as they are."""
    return (time / 1000 if method.strip().upper() == "MIX" else time) if time else None
