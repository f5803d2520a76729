"""Our own exports: JSON and Parquet come back whole, CSV with its roofs and points."""

import re
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from carmtui.errors import InputError
from carmtui.formats.export import unprotect_cell
from carmtui.formats.sheet import Row, Sheet, has_header
from carmtui.formats.source import RECORDS_LIMIT_BYTES, Source
from carmtui.model.run import Run
from carmtui.runfile import read_runs

CSV_BACKEND = "carmtui-csv"
_TEXT_COLUMNS = ("run_id", "run_name", "machine", "created", "name", "file", "module")


def recognises_json(source: Source) -> bool:
    return all(source.is_json_with(rf'"{key}"\s*:') for key in ("id", "machine"))


def recognises_parquet(source: Source) -> bool:
    return source.head.startswith("PAR1")


@cache
def _field(title: str) -> str:
    return title.lower().replace(" ", "_")


def _is_csv_header(cells: list[str]) -> bool:
    return {"run_id", "run_name", "part"} <= set(map(_field, cells))


def recognises_csv(source: Source) -> bool:
    return has_header(source, _is_csv_header)


def read_json(source: Source) -> list[Run]:
    is_list = source.head.lstrip().startswith("[")
    return _checked(source, source.json(list[Run]) if is_list else [source.json(Run)])


def read_parquet(source: Source) -> list[Run]:
    with tempfile.NamedTemporaryFile() as unpacked:
        unpacked.write(source.content(RECORDS_LIMIT_BYTES))
        unpacked.flush()
        try:
            return _checked(source, read_runs(Path(unpacked.name)))
        except InputError as error:
            cause = error.cause.replace(unpacked.name, str(source.path))
            raise InputError(cause, error.remedy) from error


def read_csv(source: Source) -> list[Run]:
    sheet = Sheet(source, _is_csv_header)
    sheet.check_widths()
    runs: dict[str, dict[str, Any]] = {}
    for row in sheet.rows:
        record = _record(sheet, row)
        if record.get("part") not in ("roofs", "curve", "points"):
            raise sheet.refusal(row.line, "its part is not roofs, curve or points")
        run_id = record.get("run_id", "")
        if run_id not in runs:
            runs[run_id] = defaultdict(list, _run_fields(record))
        runs[run_id][record["part"]].append(record)
    try:
        return _checked(source, msgspec.convert(list(runs.values()), list[Run], strict=False))
    except msgspec.ValidationError as error:
        raise source.refusal(f"unexpected content: {error}") from error


def _run_fields(record: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": record.get("run_id"),
        "name": record.get("run_name", ""),
        "created": record.get("created"),
        "machine": {"name": record.get("machine", "")},
        "kind": "import",
        "backend": CSV_BACKEND,
    }


def _record(sheet: Sheet, row: Row) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for title, cell in zip(sheet.header, row.cells, strict=False):
        *parents, field = title.split(".")
        nested = record
        for parent in parents:  # as in cache.L1.misses
            nested = nested.setdefault(parent, {})
            if not isinstance(nested, dict):
                raise sheet.source.refusal(f"the column '{title}' clashes with another")
        if cell or parents:
            nested[_field(field)] = _value(sheet, row, _field(field), cell) if cell else None
    return _without_empty_records(record)


def _without_empty_records(record: dict[str, Any], is_table: bool = False) -> dict[str, Any]:
    """An empty one is null, but a table such as `cache` just lacks it."""
    kept = {}
    for name, value in record.items():
        if isinstance(value, dict):
            inner = _without_empty_records(value, is_table=name == "cache")
            value = inner if any(field is not None for field in inner.values()) else None
        if value is not None or not is_table:
            kept[name] = value
    return kept


def _value(sheet: Sheet, row: Row, field: str, cell: str) -> object:
    """A spreadsheet may have spelled a number its own way."""
    is_number = field not in _TEXT_COLUMNS and re.fullmatch(r"\d[\d.,'\s]*(E[-+]\d+)?", cell)
    return sheet.number(row, cell) if is_number and not cell.isdigit() else unprotect_cell(cell)


def _checked(source: Source, runs: list[Run]) -> list[Run]:
    """They may have been edited, and the rest of the program relies on these properties."""
    for run in runs:
        if run.created.tzinfo is None:
            raise source.refusal(f"the time of run {run.id} has no time zone")
        if not (run.roofs or run.curve or run.points):
            raise source.refusal(f"run {run.id} has no roofs and no points")
        rates = [r.gflops if r.kind == "compute" else r.gbps for r in (*run.roofs, *run.curve)]
        if not all(rate and 0 < rate < 1e30 for rate in rates):
            raise source.refusal(f"run {run.id} has a roof without a rate")
        figures = (f for p in run.points for f in (p.flops, p.bytes, p.time_s, p.ai, p.gflops))
        if not all(0 <= figure < 1e30 for figure in figures if figure is not None):
            raise source.refusal(f"run {run.id} has a point with an impossible figure")
    return runs
