"""Runs as Parquet: a row for each roof and point, and the rest in the footer."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from carmtui.errors import InputError, StoreError
from carmtui.model.run import Run, RunKind

FORMAT_VERSION = 1
_ROWS_PER_GROUP = 16384  # bounds the memory that a run with thousands of ranks takes
# Between a key of the footer and its value stand a field tag and a length.
_ENTRIES = re.compile(rb"carmtui\.entries\x18[\x80-\xff]*.\[(\d+),(.*?)]\n", re.DOTALL)
_PARTS = ("roofs", "curve", "points")


class DamagedFileError(InputError):
    """Broken, as opposed to a sound file that is not ours or is of a newer format."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} is damaged: {cause.rstrip('.')}.")


class Entry(Struct, frozen=True, kw_only=True):
    """What a list of runs shows."""

    id: str
    created: datetime
    kind: RunKind
    name: str
    machine: str
    hardware_id: str | None = None
    backend: str | None
    complete: bool
    noisy: bool
    roofs: int  # how many
    curve: int
    points: int

    @classmethod
    def of(cls, run: Run) -> "Entry":
        return cls(
            id=run.id,
            created=run.created,
            kind=run.kind,
            name=run.name,
            machine=run.machine.name,
            hardware_id=run.machine.hardware_id,
            backend=run.backend,
            complete=run.complete,
            noisy=run.noisy,
            roofs=len(run.roofs),
            curve=len(run.curve),
            points=len(run.points),
        )


def write_runs(runs: Sequence[Run], stream: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from carmtui import columns

    entries = msgspec.json.encode([Entry.of(run) for run in runs])
    headers = msgspec.json.encode([replace(run, roofs=(), curve=(), points=()) for run in runs])
    footer = {"carmtui.entries": b"[%d,%b]\n" % (FORMAT_VERSION, entries), "carmtui.runs": headers}
    schema = columns.schema(runs)
    options = {"compression": "zstd", "write_statistics": False, "write_page_checksum": True}
    options["use_dictionary"] = False  # it doubles the time for a usual run, and saves nothing
    try:
        with pq.ParquetWriter(stream, schema, **options) as writer:
            for run in runs:
                for part in _PARTS:
                    rows = getattr(run, part)
                    for start in range(0, len(rows), _ROWS_PER_GROUP):
                        group = rows[start : start + _ROWS_PER_GROUP]
                        writer.write_table(columns.to_table(run.id, part, group, schema))
            writer.add_key_value_metadata(footer)
    except pa.ArrowInvalid as error:
        raise StoreError(f"The run holds a value that cannot be stored: {error}") from error


def read_entries(path: Path) -> list[Entry]:
    """Straight from the footer: merely loading Arrow takes longer than 1,000 of these."""
    try:
        with path.open("rb", buffering=0) as stream:
            end = stream.seek(-8, 2)
            trailer = stream.read(8)
            if trailer[4:] != b"PAR1":
                raise DamagedFileError(path, "it is cut off, or not Parquet")
            stream.seek(end - int.from_bytes(trailer[:4], "little"))
            found = _ENTRIES.search(stream.read())
        if found is None:
            raise InputError(f"{path} is not a carmtui run.")
        if int(found[1]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {int(found[1])}, from a newer carmtui.",
                f"This one reads up to version {FORMAT_VERSION}. Upgrade carmtui to open it.",
            )
        return msgspec.json.decode(found[2], type=list[Entry])
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise DamagedFileError(path, "it is cut off, or its footer is unreadable") from error


def read_runs(path: Path, with_points: bool = True) -> list[Run]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from carmtui import columns

    entries = read_entries(path)
    runs = []
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            headers = msgspec.json.decode(file.metadata.metadata[b"carmtui.runs"], type=list[Run])
            sizes = ((n, file.metadata.row_group(n).num_rows) for n in range(file.num_row_groups))
            for entry, header in zip(entries, headers, strict=True):
                parts = {}
                for part in _PARTS:
                    size = getattr(entry, part)
                    groups = _take_groups(sizes, size)
                    if with_points or part != "points":
                        tables = (file.read_row_group(n, use_threads=False) for n in groups)
                        parts[part] = columns.to_records(part, tables)
                        if len(parts[part]) != size:
                            raise DamagedFileError(path, "its rows do not match its footer")
                runs.append(replace(header, **parts))
    except (OSError, LookupError, ValueError, pa.ArrowException, msgspec.DecodeError) as error:
        raise DamagedFileError(path, str(error).partition("\n")[0]) from error
    return runs


def _take_groups(sizes: Iterator[tuple[int, int]], rows: int) -> list[int]:
    """The next row groups that hold this many rows. A group never spans two parts."""
    groups = []
    while rows > 0 and (group := next(sizes, None)):
        groups.append(group[0])
        rows -= group[1]
    return groups
