"""Intel VTune reports, which have the DRAM traffic of a run but not its FLOPs."""

import re
from typing import NamedTuple

from carmtui.formats.sheet import Sheet, has_header
from carmtui.formats.source import Source

_LINE_BYTES = 64
_COLUMN_ACCESS = re.compile(r"UNC_M_CAS_COUNT\.(RD|WR)(\[|$)", re.IGNORECASE)
_FIGURE = r"(\d[\d,]{0,20}\.\d+|\d{1,20})"  # 24,700 alone could hold a decimal comma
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
    # The reports of several nodes may have been joined into one file.
    gigabytes = _figures(rf"Total Memory Traffic, GB: *{_FIGURE}\s", text)
    times_s = _figures(rf"Elapsed Time: *{_FIGURE}s", text)
    if not any(gigabytes) or len(gigabytes) < len(times_s):
        raise source.refusal("this VTune summary does not give the memory traffic", _REMEDY)
    return Traffic(round(sum(gigabytes) * 1e9), max(times_s, default=None))


def _figures(pattern: str, text: str) -> list[float]:
    return [float(found.replace(",", "")) for found in re.findall(pattern, text)]


def _event_bytes(sheet: Sheet) -> int:
    sheet.check_widths()
    sheet.check_last_figure()
    lines = 0.0
    for row in sheet.rows:
        for title, cell in zip(sheet.header, row.cells, strict=False):
            if _COLUMN_ACCESS.search(title):
                if (count := sheet.number(row, cell)) is None:
                    raise sheet.refusal(row.line, f"'{title}' has no count", _REMEDY)
                lines += count
    if not lines:
        raise sheet.source.refusal("this VTune report counts no DRAM accesses", _REMEDY)
    return round(lines * _LINE_BYTES)
