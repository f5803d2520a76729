"""Intel Advisor's survey and roofs reports, as CSV."""

import html
import re
from collections.abc import Iterator

from msgspec.structs import replace

from carmtui.formats import names
from carmtui.formats.found import imported_run
from carmtui.formats.sheet import Row, Sheet, has_header
from carmtui.formats.source import Source
from carmtui.model import display
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.run import Run

_NAME = "function call sites and loops"
_CHILD = "[child]-"
# Each figure's column in newer and in older versions.
_GFLOPS = ("self gflops", "gflops")
_AI = ("self ai", "ai")
_GFLOP = ("self gflop", "gflop")
_GIGABYTES = ("self memory gb", "l1 gb")
_ELAPSED = ("self elapsed time", "elapsed time")


def _is_survey_header(cells: list[str]) -> bool:
    return _NAME in map(str.lower, cells)


def _is_roofs_header(cells: list[str]) -> bool:
    return {"name", "bandwidth", "type"} <= set(map(str.lower, cells))


def recognises_survey(source: Source) -> bool:
    return has_header(source, _is_survey_header)


def recognises_roofs(source: Source) -> bool:
    # People type the same header, but not Advisor's names for the roofs.
    names_roofs = re.search(r"single-threaded|(L1|DRAM) Bandwidth\W+\d{10}", source.head, re.I)
    return bool(names_roofs) and has_header(source, _is_roofs_header)


def read_survey(source: Source) -> list[Run]:
    sheet = Sheet(source, _is_survey_header)
    sheet.check_widths()
    ranks = re.findall(r"MPI rank:\s*(\d{1,9})", str(sheet.titles))
    points = [replace(p, rank=int(ranks[0]) if ranks else None) for p in _distinct_points(sheet)]
    with_flops = [point for point in points if _has_flops(point)]
    if not with_flops:
        raise source.refusal(
            "the survey has no FLOP counts",
            "Collect with: advisor --collect=roofline, and report with --show-all-columns.",
        )
    rest = [point.time_s for point in points if point.time_s and not _has_flops(point)]
    note = (
        f"Left out for having no FLOPs: {display.plural(len(rest), 'row')} that took "
        f"{display.duration(sum(rest))}."
    )
    notes = [note] if rest else []
    return [imported_run("advisor", points=names.numbered(with_flops), notes=notes)]


def _has_flops(point: Point) -> bool:
    return bool(point.flops or point.gflops)


def _distinct_points(sheet: Sheet) -> Iterator[Point]:
    """A loop's body, peel and remainder count only where the loop does not hold their sum."""
    loop_has_sum = False
    for row in sheet.rows:
        cells = _Cells(sheet, row)
        if not cells.text(_NAME):
            continue
        if not cells.text(_NAME).startswith(_CHILD):
            point = _point(cells)
            loop_has_sum = _has_flops(point) or bool(point.time_s and point.flops == 0)
            yield point
        elif not loop_has_sum:
            yield _point(cells)


class _Cells:
    def __init__(self, sheet: Sheet, row: Row) -> None:
        self._sheet, self._row = sheet, row
        self._cells = sheet.named_cells(row)

    def text(self, *titles: str) -> str:
        return next((self._cells[title] for title in titles if title in self._cells), "")

    def figure(self, *titles: str) -> float | None:
        cell = self.text(*titles).removesuffix("s")
        return None if cell.startswith("<") else self._sheet.number(self._row, cell)

    def giga(self, *titles: str) -> int | None:
        value = self.figure(*titles)
        return None if value is None else round(value * 1e9)


def _point(cells: _Cells) -> Point:
    name = html.unescape(cells.text(_NAME).removeprefix(_CHILD))
    is_loop = name.startswith("[loop")
    place = re.fullmatch(r"(.+):(\d{1,9})", cells.text("source location"))
    gflops, ai = cells.figure(*_GFLOPS), cells.figure(*_AI)
    # A count that was rounded to 0 is not known.
    flops = cells.giga(*_GFLOP) or (None if gflops else cells.giga(*_GFLOP))
    total = cells.giga(*_GIGABYTES) or None
    loaded, stored = cells.figure("dynamic loaded_bytes"), cells.figure("dynamic stored_bytes")
    is_split = bool(total and abs((loaded or 0) + (stored or 0) - total) < 0.01 * total)
    return Point(
        scope="loop" if is_loop else "function",
        name=name[1:-1] if is_loop else name,
        flops=flops,
        bytes=total,
        time_s=cells.figure(*_ELAPSED) or None,
        ai=ai or None,
        gflops=gflops or None,
        load_bytes=round(loaded or 0) if is_split else None,
        store_bytes=round(stored or 0) if is_split else None,
        dram_bytes=cells.giga("self dram gb") or None,  # 0 when it was not measured
        isa=_isa(cells),
        precision=_precision(cells.text("data types")),
        threads=round(cells.figure("thread count") or 0) or None,
        module=cells.text("module") or None,
        file=place[1] if place else None,
        line=int(place[2]) if place else None,
    )


def _isa(cells: _Cells) -> str | None:
    kind = cells.text("type")
    if kind.startswith(("Scalar", "Peeled", "Remainder")):
        return "scalar"
    widths = re.findall(r"\d{3}", _executed(cells.text("vector widths")))
    is_vector = kind.startswith("Vectorized") and widths
    return names.isa_of_width(max(map(int, widths))) if is_vector else None


def _precision(data_types: str) -> str | None:
    """The main type is in bold."""
    executed = _executed(data_types)
    types = set(re.findall(r"<b>(Float\d+)", executed) or re.findall(r"Float\d+", executed))
    return names.precision(types.pop()) if len(types) == 1 else None


def _executed(cell: str) -> str:
    """What stands in brackets was compiled but did not run."""
    return re.sub(r"\[.*?]", "", cell)


def read_roofs(source: Source) -> list[Run]:
    sheet = Sheet(source, _is_roofs_header)
    sheet.check_widths()
    roofs = []
    left_out = []
    for row in sheet.rows:
        cells = sheet.named_cells(row)
        name, kind = cells["name"], cells["type"].lower()
        if kind not in ("memory", "compute"):
            raise sheet.refusal(row.line, f"the type '{kind}' is neither memory nor compute")
        rate = sheet.number(row, cells["bandwidth"])
        if rate and not name.lower().startswith("int"):
            roofs.append(_roof(name, kind, rate / 1e9))
        else:
            left_out.append(name)
    if not roofs:
        raise source.refusal("it holds no measured roofs")
    roofs.sort(key=lambda roof: (roof.level or "").startswith("DRAM"))  # Advisor lists it first
    cores = _core_count(roofs)
    roofs = [replace(roof, threads=roof.threads or cores) for roof in roofs]
    notes = [f"Left out, as integer roofs or not measured: {', '.join(left_out)}."]
    return [imported_run("advisor-roofs", roofs=roofs, notes=notes if left_out else [])]


def _core_count(roofs: list[Roof]) -> int | None:
    """The report does not say, but its all-core L1 roof can be an exact multiple of one core's."""
    rates = {roof.threads: roof.rate for roof in roofs if (roof.level, roof.isa) == ("L1", None)}
    ratio = rates[None] / rates[1] if len(rates) == 2 else 0.0
    return round(ratio) if 1 <= ratio < 1e6 and abs(ratio - round(ratio)) < 1e-4 else None


def _roof(name: str, kind: str, rate: float) -> Roof:
    label, _, extent = name.lower().partition("(")
    roof = names.memory_roof(label, rate) if kind == "memory" else names.compute_roof(label, rate)
    if extent.startswith("single node") and roof.level:
        return replace(roof, level=f"{roof.level} (one node)")
    return replace(roof, threads=1 if extent.startswith("single-threaded") else None)
