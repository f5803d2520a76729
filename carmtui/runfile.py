"""One run as one Parquet file: a row for each roof and point, and the rest in the footer."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from carmtui.errors import InputError, StoreError
from carmtui.files import writing
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.run import Run, RunKind

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 1
_ROW_TYPES: dict[str, type[Struct]] = {"roofs": Roof, "curve": Roof, "points": Point}
_ROWS_PER_GROUP = 16384  # bounds the memory that a run with thousands of ranks takes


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
    backend: str | None
    complete: bool
    noisy: bool
    roofs: int  # how many
    curve: int
    points: int

    @classmethod
    def of(cls, run: Run) -> "Entry":
        fields = {name: getattr(run, name) for name in cls.__struct_fields__}
        counts = {part: len(getattr(run, part)) for part in _ROW_TYPES}
        return cls(**fields | counts | {"machine": run.machine.name})


def write_run(run: Run, path: Path, force: bool = False) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    header = msgspec.structs.replace(run, roofs=(), curve=(), points=())
    footer = {
        "carmtui.entry": b"[%d,%b]\n" % (FORMAT_VERSION, msgspec.json.encode(Entry.of(run))),
        "carmtui.run": msgspec.json.encode(header),
    }
    schema = _schema(levels=dict.fromkeys(name for p in run.points for name in p.cache or ()))
    options = {"compression": "zstd", "store_schema": False, "write_statistics": False}
    try:
        with (
            writing(path, force) as stream,
            pq.ParquetWriter(stream, schema, write_page_checksum=True, **options) as writer,
        ):
            for part in _ROW_TYPES:
                rows = getattr(run, part)
                for start in range(0, len(rows), _ROWS_PER_GROUP):
                    writer.write_table(_table(part, rows[start : start + _ROWS_PER_GROUP], schema))
            writer.add_key_value_metadata(footer)
    except pa.ArrowInvalid as error:
        raise StoreError(f"Run {run.id} holds a value that cannot be stored: {error}") from error


def read_entry(path: Path) -> Entry:
    """Read the entry straight from the footer: loading Arrow takes longer than 1,000 of these."""
    try:
        with path.open("rb") as stream:
            end = stream.seek(-8, 2)
            trailer = stream.read(8)
            if trailer[4:] != b"PAR1":
                raise DamagedFileError(path, "it is cut off, or not Parquet")
            stream.seek(end - int.from_bytes(trailer[:4], "little"))
            # Between a footer key and its value stand a field tag and a length.
            found = re.search(
                rb"carmtui\.entry\x18[\x80-\xff]*.\[(\d+),(.*?)]\n", stream.read(), re.S
            )
        if found is None:
            raise InputError(f"{path} is not a carmtui run.")
        if int(found[1]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {int(found[1])}, from a newer carmtui.",
                f"This one reads up to version {FORMAT_VERSION}. Upgrade carmtui to open it.",
            )
        return msgspec.json.decode(found[2], type=Entry)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise DamagedFileError(path, "it is cut off, or its footer is unreadable") from error


def read_run(path: Path, with_points: bool = True) -> Run:
    import pyarrow as pa
    import pyarrow.parquet as pq

    entry = read_entry(path)
    parts: dict[str, list[Struct]] = {part: [] for part in _ROW_TYPES}
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            header = msgspec.json.decode(file.metadata.metadata[b"carmtui.run"], type=Run)
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, use_threads=False)
                part = table["part"][0].as_py()
                if part == "points" and not with_points:
                    entry = msgspec.structs.replace(entry, points=0)
                    break
                parts[part] += _records(table, _ROW_TYPES[part])
    except (OSError, LookupError, ValueError, pa.ArrowException, msgspec.DecodeError) as error:
        raise DamagedFileError(path, str(error).partition("\n")[0]) from error
    run = msgspec.structs.replace(header, **{part: tuple(rows) for part, rows in parts.items()})
    if Entry.of(run) != entry:
        raise DamagedFileError(path, "its rows do not match its footer")
    return run


def _table(part: str, rows: tuple[Struct, ...], schema: "pa.Schema") -> "pa.Table":
    import pyarrow as pa
    import pyarrow.json

    # By way of JSON: it is several times faster than `pyarrow.array`, which also loads pandas.
    prefix = b'{"part":"%b",' % part.encode()
    lines = b"\n".join([prefix + msgspec.json.encode(row)[1:] for row in rows])
    return pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )


def _records(table: "pa.Table", row_type: type[Struct]) -> list[Struct]:
    known = set(row_type.__struct_fields__).intersection(table.column_names)
    rows = table.select([n for n in known if table[n].null_count < len(table)]).to_pylist()
    for row in rows:
        if cache := row.get("cache"):
            row["cache"] = {level: traffic for level, traffic in cache.items() if traffic}
    return msgspec.convert(rows, list[row_type])  # type: ignore[valid-type]


def _schema(levels: dict[str, None]) -> "pa.Schema":
    """The columns follow from the records' own fields. `cache` has one member a level."""
    import pyarrow as pa
    from msgspec import inspect

    def column(node: Any) -> "pa.DataType":
        match node:
            case inspect.UnionType(types=(value, inspect.NoneType())):
                return column(value)
            case inspect.VarTupleType(item_type=item) | inspect.ListType(item_type=item):
                return pa.list_(column(item))
            case inspect.StructType(fields=fields):
                return pa.struct({field.name: column(field.type) for field in fields})
            case inspect.DictType(value_type=value):
                return pa.struct(dict.fromkeys(levels or ["L1"], column(value)))
            case inspect.BoolType():
                return pa.bool_()
            case inspect.IntType():
                return pa.int64()
            case inspect.FloatType():
                return pa.float64()
            case inspect.StrType() | inspect.LiteralType():
                return pa.string()
        raise TypeError(f"no column type for {node}")

    members = [*column(inspect.type_info(Roof)), *column(inspect.type_info(Point))]
    return pa.schema({"part": pa.string()} | {member.name: member.type for member in members})
