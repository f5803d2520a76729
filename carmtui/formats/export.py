"""Runs as CSV, JSON and Parquet."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from carmtui.errors import InputError
from carmtui.files import writing
from carmtui.model.run import Run
from carmtui.runfile import write_runs

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def protect_cell(text: str) -> str:
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def unprotect_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def flat_rows(runs: Sequence[Run]) -> Iterator[dict[str, Any]]:
    """A row for each roof and point, with nested fields as `cache.L1.misses`; lists stay out."""
    for run in runs:
        keys = {"run_id": run.id, "run_name": run.name, "machine": run.machine.name}
        keys["created"] = run.created.isoformat()
        for part in ("roofs", "curve", "points"):
            for record in getattr(run, part):
                yield keys | {"part": part} | dict(_flatten(msgspec.to_builtins(record)))


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif not isinstance(value, list | tuple):
            yield prefix + name, value


def write_csv(runs: Sequence[Run], stream: BinaryIO) -> None:
    names = dict.fromkeys(name for row in flat_rows(runs) for name in row)
    parents = {name.rpartition(".")[0] for name in names}
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    writer = csv.DictWriter(text, [n for n in names if n not in parents], extrasaction="ignore")
    writer.writeheader()
    for row in flat_rows(runs):
        writer.writerow({k: protect_cell(v) if isinstance(v, str) else v for k, v in row.items()})
    text.detach()


def write_json(runs: Sequence[Run], stream: BinaryIO) -> None:
    stream.write(msgspec.json.encode(runs) + b"\n")


def _write_carm_csv(runs: Sequence[Run], stream: BinaryIO) -> None:
    from carmtui.formats.carm_csv import write_carm_csv

    write_carm_csv(runs, stream)


WRITERS: dict[str, Callable[[Sequence[Run], BinaryIO], None]] = {
    "csv": write_csv,
    "json": write_json,
    "parquet": write_runs,
    "carm-csv": _write_carm_csv,
}


def export(runs: Sequence[Run], file_format: str | None, path: Path, force: bool = False) -> None:
    """Without a format, the file's ending names it."""
    chosen = file_format or path.suffix[1:].lower()
    if chosen not in WRITERS:
        raise InputError(
            f"Cannot tell a format from '{file_format or path.name}'.",
            f"Choose one with --format: {', '.join(WRITERS)}.",
        )
    with writing(path, force) as stream:
        WRITERS[chosen](runs, stream)
