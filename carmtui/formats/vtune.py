"""Intel VTune reports, which have the DRAM traffic of a run but not its FLOPs."""

import re
from typing import NamedTuple

from carmtui.formats.sheet import Sheet, has_header
from carmtui.formats.source import Source

_LINE_BYTES = 64
_COLUMN_ACCESS = re.compile(r"UNC_M_CAS_COUNT\.(RD|WR)(\[|$)", re.IGNORECASE)
_FIGURE = r"(\d[\d,]{0,20}(?:\.\d+)?)"
_REMEDY = "Write the report with: vtune -report hw-events -group-by=package -format=csv"


class Traffic(NamedTuple):
    dram_bytes: int
    elapsed_s: float | None


def _is_events_header(cells: list[str]) -> bool:
    return any(map(_COLUMN_ACCESS.search, cells))


def recognises(source: Source) -> bool:
    is_summary = re.search(r"Elapsed Time: *\d.*\s+(CPU Time|Clockticks|SP GFLOPS):", source.head)
    return bool(is_summary) or has_header(source, _is_events_header)


def read(source: Source) -> Traffic:
    if has_header(source, _is_events_header):
        return Traffic(_event_bytes(Sheet(source, _is_events_header)), None)
    text = source.text()
    gigabytes = _figure(rf"Total Memory Traffic, GB: *{_FIGURE}\s", text)
    if not gigabytes:
        raise source.refusal("this VTune summary does not give the memory traffic", _REMEDY)
    return Traffic(round(gigabytes * 1e9), _figure(rf"Elapsed Time: *{_FIGURE}s", text))


def _figure(pattern: str, text: str) -> float | None:
    found = re.search(pattern, text)
    return float(found[1].replace(",", "")) if found else None


def _event_bytes(sheet: Sheet) -> int:
    sheet.check_widths()
    lines = sum(
        sheet.number(row, cell) or 0
        for row in sheet.rows
        for title, cell in zip(sheet.header, row.cells, strict=False)
        if _COLUMN_ACCESS.search(title)
    )
    if not lines:
        raise sheet.source.refusal("this VTune report counts no DRAM accesses", _REMEDY)
    return round(lines * _LINE_BYTES)
