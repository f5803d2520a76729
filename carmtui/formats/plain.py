"""A table of points or roofs that a person typed or a spreadsheet saved."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, get_args

from msgspec.structs import replace

from carmtui.errors import InputError
from carmtui.formats import names
from carmtui.formats.export import unprotect_cell
from carmtui.formats.found import UNKNOWN_MACHINE, imported_run
from carmtui.formats.plain_columns import QUANTITIES, Column, Unit, column_of, unit_of
from carmtui.formats.sheet import Row, Sheet, has_header, split_unit
from carmtui.formats.source import Source
from carmtui.model.machine import Machine
from carmtui.model.point import Point, Scope
from carmtui.model.roof import Roof
from carmtui.model.run import Run

_POINT_QUANTITIES = {"ai", "flops", "bytes", "time_s"}
_SCOPES: dict[str, Scope] = {scope: scope for scope in get_args(Scope)}
_KINDS = {"compute": "gflops", "memory": "gbps", "bandwidth": "gbps"}
_LARGEST_GIGA_RATE = 1e7  # past it, a figure without a unit is likely in FLOP/s or B/s
_MOST_COLUMNS, _LONGEST_TITLE = 500, 60
_FIGURE = re.compile(r"(^|\s)\d+([.,]\d|\s|$)")  # prose that quotes one is no header
_AGREEMENT = 0.1  # between a rounded figure and the counts beside it
_LAYOUT = (
    "Points need the columns name, ai, gflops or name, flops, bytes, time_s. "
    "Roofs need a name such as L1 or FMA, and gbps or gflops."
)
_UNITS = "Put one in its title, such as (GB/s), (GFLOP/s), (ms) or (KiB)."


class _Figure(NamedTuple):
    quantity: str
    value: float
    label: str


def _is_header(cells: list[str]) -> bool:
    if len(cells) > _MOST_COLUMNS:
        return False
    titles = [cell for cell in cells if len(cell) < _LONGEST_TITLE and not _FIGURE.search(cell)]
    fields = [column_of(title).field for title in titles]
    known = [field for field in fields if field]
    return len(known) >= 2 and any(field in (*QUANTITIES, "value") for field in known)


def recognises(source: Source) -> bool:
    return has_header(source, _is_header)


def read(source: Source) -> list[Run]:
    """A run for each machine that the table names."""
    sheet = Sheet(source, _is_header)
    sheet.check_not_wider()
    columns = _columns(sheet)
    roofs: dict[str, list[Roof]] = defaultdict(list)
    points: dict[str, list[Point]] = defaultdict(list)
    for row in sheet.rows:
        entry = _Entry(sheet, columns, row)
        if entry.is_point():
            points[entry.text("machine")].append(entry.point())
        elif entry.figures:
            roofs[entry.machine()] += entry.roofs()
    if not roofs and not any(p.flops or p.ai or p.gflops for ps in points.values() for p in ps):
        raise source.refusal("it has no FLOP counts and no roofs", _LAYOUT)
    return [
        imported_run(
            "csv",
            machine=Machine(name=name) if name else UNKNOWN_MACHINE,
            roofs=roofs[name],
            points=names.numbered(points[name]),
        )
        for name in dict.fromkeys([*roofs, *points])
    ]


def _columns(sheet: Sheet) -> list[Column]:
    """A row of units under the titles joins them."""
    titles = sheet.header
    below = sheet.rows[0].cells
    if any(map(unit_of, below)) and all(unit_of(cell) or cell in "-" for cell in below[1:]):
        units = itertools.chain(sheet.rows.pop(0).cells, itertools.repeat(""))
        titles = [
            f"{t} ({unit})" if unit_of(unit) else t for t, unit in zip(titles, units, strict=False)
        ]
    columns = list(map(column_of, titles))
    for title, column in zip(titles, columns, strict=True):
        if column.is_unclear:
            raise sheet.source.refusal(f"the unit of the column '{title}' is not known", _UNITS)
    if columns[0].field is None and not any(column.field == "name" for column in columns):
        columns[0] = Column("name")
    return columns


class _Entry:
    """One row."""

    def __init__(self, sheet: Sheet, columns: list[Column], row: Row) -> None:
        self._sheet, self._columns, self._row = sheet, columns, row
        is_comment = row.cells[0].startswith("#") and not any(row.cells[1:])
        cells = [] if is_comment else list(zip(columns, row.cells, strict=False))
        self._texts = {column.field: cell for column, cell in reversed(cells) if cell}
        self.figures = [f for column, cell in cells if (f := self._figure(column, cell))]
        if row is sheet.rows[-1] and self.figures and not sheet.ends_with_line_break:
            needed = max(index for index, column in enumerate(columns) if column.field)
            if len(row.cells) <= needed and self._has_point_columns() and not self._is_roof():
                raise sheet.source.cut_off(f"line {row.line} is not whole")

    def text(self, field: str) -> str:
        return unprotect_cell(self._texts.get(field, ""))

    def is_point(self) -> bool:
        return bool(self.figures) and self._has_point_columns() and not self._is_roof()

    def machine(self) -> str:
        """A row with several rates is a machine's data sheet."""
        is_data_sheet = len(self.figures) > 1 and not all(names.roof_words(self.text("name")))
        return self.text("machine") or (self.text("name") if is_data_sheet else "")

    def point(self) -> Point:
        values = {figure.quantity: figure.value for figure in self.figures}
        if len(values) < len(self.figures):
            raise self._refusal("two columns give the same figure, and either could be meant")
        flops, total = (values.get(quantity) for quantity in ("flops", "bytes"))
        if max(flops or 0, total or 0) >= 1e30:
            raise self._refusal("its counts are too large")
        point = Point(
            scope=_SCOPES.get((self.text("scope") or self.text("kind")).lower(), "program"),
            name=self.text("name") or f"line {self._row.line}",
            rank=self._count("rank"),
            flops=None if flops is None else round(flops),
            bytes=None if total is None else round(total),
            time_s=values.get("time_s") or None,
            isa=names.isa(self.text("isa")),
            precision=names.precision(self.text("precision")),
            threads=self._count("threads") or None,
        )
        gflops = self._agreed("GFLOP/s", values.get("gflops"), point.gflops)
        ai = self._agreed("intensity", values.get("ai"), point.ai)
        if ai is None and gflops and values.get("gbps"):
            ai = gflops / values["gbps"]
        if ai is None and gflops is None and flops is None:
            raise self._refusal("it has no FLOP count")
        return replace(point, ai=ai, gflops=gflops)

    def roofs(self) -> Iterator[Roof]:
        name = "" if self.text("name") == self.machine() else self.text("name")
        has_both = len({figure.quantity for figure in self.figures}) > 1
        for quantity, rate, title in self.figures:
            if not rate:
                raise self._refusal("a roof cannot be 0", "Leave the cell empty if it is unknown.")
            self._check_is_a_roof(f"{name} {title}")
            if quantity == "gbps":
                roof = names.memory_roof(f"{self.text('level') or name} {title}", rate)
                roof = replace(roof, loads=self._count("loads"), stores=self._count("stores"))
            else:
                # In 'L1, 500 GB/s, 100 GFLOP/s' the name is the level's alone.
                label = self.text("op") or ("" if has_both else name or self.text("level"))
                roof = names.compute_roof(f"{label} {title}", rate)
            yield replace(
                roof,
                isa=names.isa(self.text("isa")) or roof.isa,
                precision=names.precision(self.text("precision")) or roof.precision,
                threads=self._count("threads") or None,
            )

    def _check_is_a_roof(self, label: str) -> None:
        signs = {"gbps", "kind", "level", "op", "value", "machine"}
        is_roof_table = any(column.field in signs for column in self._columns)
        if not is_roof_table and not any(names.roof_words(label)):
            raise self._refusal(f"'{label.strip()}' has a rate but no intensity", _LAYOUT)

    def _has_point_columns(self) -> bool:
        return any(column.field in _POINT_QUANTITIES for column in self._columns)

    def _is_roof(self) -> bool:
        """In a table that can hold both."""
        quantities = {figure.quantity for figure in self.figures}
        is_marked = self.text("kind").lower() in (*_KINDS, "roof") or bool(self.text("op"))
        has_bandwidths = any(column.field == "gbps" for column in self._columns)
        is_named = has_bandwidths and any(names.roof_words(self.text("name")))
        return not quantities & _POINT_QUANTITIES and (
            is_marked or is_named or quantities == {"gbps"}
        )

    def _figure(self, column: Column, cell: str) -> _Figure | None:
        if column.field not in (*QUANTITIES, "value"):
            return None
        digits, suffix = split_unit(cell)
        value = self._sheet.number(self._row, digits if unit_of(suffix) else cell)
        if value is None:
            return None
        quantity, scale = self._unit(column, suffix)
        if scale is None and quantity in _KINDS.values() and value > _LARGEST_GIGA_RATE:
            raise self._refusal(f"'{cell}' has no unit", "Add one, such as GB/s or FLOP/s.")
        return _Figure(quantity, value * (scale or 1), column.label)

    def _unit(self, column: Column, suffix: str) -> tuple[str, float | None]:
        """A unit in the cell, or in a column of units, comes before the title's."""
        written = suffix or self.text("unit")
        unit = unit_of(written)
        by_kind = _KINDS.get(self.text("kind").lower())
        # One column may hold the rates of both kinds of roof.
        is_open = column.field == "value" or (column.field in _KINDS.values() and not column.scale)
        if unit and unit.quantity == "flops" and (is_open or column.field == "gflops"):
            unit = Unit("gflops", unit.scale / 1e9)
        if unit and (
            unit.quantity == column.field or (is_open and unit.quantity in _KINDS.values())
        ):
            return unit
        if suffix or (written and is_open):
            raise self._refusal(f"the unit '{written}' does not fit its column")
        if is_open and by_kind and not self._has_point_columns():
            return by_kind, None
        if column.field == "value" or column.field is None:
            raise self._refusal("its value has no unit", "Add GB/s or GFLOP/s.")
        return column.field, column.scale

    def _agreed(self, title: str, given: float | None, computed: float | None) -> float | None:
        if given and computed and abs(given - computed) > _AGREEMENT * computed + 0.005:
            raise self._refusal(f"its {title} is {given:g}, but its counts give {computed:.4g}")
        return given if computed is None else computed

    def _count(self, field: str) -> int | None:
        return self._sheet.whole(self._row, self.text(field))

    def _refusal(self, cause: str, remedy: str | None = None) -> InputError:
        return self._sheet.refusal(self._row.line, cause, remedy)
