"""CSV as tools write it, spreadsheets save it and people type it."""

import csv
import io
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from carmtui.errors import InputError
from carmtui.formats.source import Source

HeaderTest = Callable[[list[str]], bool]

ROW_LIMIT = 200_000
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50
_UNKNOWN = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "n/a", "na", "nan", "null", "none"}
_SPACERS = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}_](?=\d{3})")
# A number under each of the two decimal marks. 1,234 fits both.
_NOTATIONS = {
    mark: re.compile(
        rf"\+?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d{1,2})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_LARGEST_WHOLE = 1 << 31


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped


def has_header(source: Source, is_header: HeaderTest) -> bool:
    return _delimiter(source.head, is_header) is not None


class Sheet:
    """The rows below a header, without empty rows, repeats of the header and a row of sums."""

    def __init__(self, source: Source, is_header: HeaderTest) -> None:
        self.source = source
        self._delimiter = _delimiter(source.head, is_header) or ","
        try:
            text = source.content().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.refusal(line, "it is not UTF-8 text", "Save it as CSV UTF-8.") from error
        self.ends_with_line_break = text.endswith(("\n", "\r"))
        rows = self._read(text)
        start = next(index for index, row in enumerate(rows) if is_header(row.cells))
        self.titles = [row.cells for row in rows[:start]]
        self.header = rows[start].cells
        repeats = [self.header, *self.titles]
        self.rows = [row for row in rows[start + 1 :] if row.cells not in repeats]
        if not self.rows:
            raise source.refusal("it has a header but no rows")
        if self._ends_with_sums():
            self.rows.pop()

    def refusal(self, line: int, cause: str, remedy: str | None = None) -> InputError:
        return self.source.refusal(f"line {line}: {cause}", remedy)

    def check_widths(self) -> None:
        """For tools' files, in which every row is as long as the header."""
        width = max(index for index, title in enumerate(self.header) if title) + 1
        for row in self.rows:
            if len(row.cells) < width:
                raise self.source.cut_off(f"line {row.line} has {len(row.cells)} of {width} cells")
        self.check_not_wider()

    def check_last_figure(self) -> None:
        """For tools' files that end with a figure, which a cut would turn into another one.

        Tools end the last line, but an editor may not. Then only its decimals show it is whole.
        """
        found = (re.fullmatch(r"\d+[.,](\d+)", cell) for cell in self.rows[-1].cells)
        *others, last = (len(decimals[1]) if decimals else 0 for decimals in found)
        if not self.ends_with_line_break and last < max(1, *others):
            raise self.refusal(
                self.rows[-1].line,
                "the file seems cut off, as its last figure has no line break after it",
                "Copy it again. If that figure is whole, add the line break.",
            )

    def check_not_wider(self) -> None:
        for row in self.rows:
            if any(row.cells[len(self.header) :]):
                raise self.refusal(
                    row.line,
                    "it has more cells than the header",
                    f"Put quotes round a number or name that holds '{self._delimiter}'.",
                )

    def named_cells(self, row: Row) -> dict[str, str]:
        return dict(zip(map(str.lower, self.header), row.cells, strict=False))

    def number(self, row: Row, cell: str) -> float | None:
        if cell.lower() in _UNKNOWN:
            return None
        values = _readings(cell)
        if not values:
            raise self.refusal(row.line, f"'{cell}' is not a number of 0 or more")
        if len(set(values.values())) == 1:
            return next(iter(values.values()))
        if len(self._decimal_marks) == 1:
            return values[self._decimal_marks[0]]
        # Where the decimal mark is a comma, spreadsheets separate cells with semicolons.
        if "." in cell and self._delimiter != ";":
            return values["."]
        raise self.refusal(
            row.line,
            f"'{cell}' could be {min(values.values()):g} or {max(values.values()):g}",
            "Write it without a thousands separator, or add a decimal place.",
        )

    def whole(self, row: Row, cell: str) -> int | None:
        value = self.number(row, cell)
        if value is not None and (not value.is_integer() or value >= _LARGEST_WHOLE):
            raise self.refusal(row.line, f"'{cell}' is not a count")
        return None if value is None else int(value)

    def _ends_with_sums(self) -> bool:
        *rows, last = self.rows
        if not rows or not re.fullmatch(r"(grand )?totals?:?|sum:?", last.cells[0], re.IGNORECASE):
            return False
        columns = itertools.zip_longest(last.cells, *(row.cells for row in rows), fillvalue="")
        return all(_is_sum(total, parts) for total, *parts in columns if _readings(total))

    @cached_property
    def _decimal_marks(self) -> Sequence[str]:
        """Those that the file's unambiguous numbers use."""
        cells = {cell for row in self.rows for cell in row.cells}
        readings = (_readings(split_unit(cell)[0]) for cell in cells)
        return list({mark for values in readings if len(values) == 1 for mark in values})

    def _read(self, text: str) -> list[Row]:
        rows: list[Row] = []
        try:
            rows.extend(itertools.islice(_rows(text, self._delimiter, True), ROW_LIMIT + 1))
        except csv.Error as error:
            line = rows[-1].line + 1 if rows else 1
            raise self.refusal(line, f"it is cut off, or a quote is misplaced: {error}") from error
        if len(rows) > ROW_LIMIT:
            raise self.source.refusal(f"it has more than {ROW_LIMIT:,} rows, the limit for a CSV")
        return rows


def split_unit(cell: str) -> tuple[str, str]:
    """'28.9 GB/s' gives ('28.9', 'GB/s')."""
    found = re.fullmatch(r"(.*\d)\s*([^\W\d][^\d]*)", cell)
    return (found[1], found[2]) if found else (cell, "")


def _readings(cell: str) -> dict[str, float]:
    digits = _SPACERS.sub("", cell)
    return {
        mark: float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, notation in _NOTATIONS.items()
        if len(digits) < 60 and notation.fullmatch(digits)
    }


def _is_sum(total: str, parts: list[str]) -> bool:
    return any(
        math.isclose(value, sum(_readings(part).get(mark, 0) for part in parts), rel_tol=1e-3)
        for mark, value in _readings(total).items()
    )


def _delimiter(head: str, is_header: HeaderTest) -> str | None:
    """The one that splits a header into the most cells."""
    widths = {}
    for delimiter in _DELIMITERS:
        rows = itertools.islice(_rows(head.replace("\0", "?"), delimiter, False), _MOST_TITLE_ROWS)
        header = next((row.cells for row in rows if is_header(row.cells)), None)
        if header:
            widths[delimiter] = len(header)
    return max(widths, key=widths.__getitem__, default=None)


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    for cells in reader:
        stripped = [cell.strip() for cell in cells]
        if any(cell.strip("-:=`") for cell in stripped):  # not empty, nor a rule
            yield Row(reader.line_num, stripped)
