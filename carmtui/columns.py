"""Roofs and points as Arrow tables. The columns follow from the records' own fields."""

import gc
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.json
from msgspec import Struct, inspect

from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.run import Run


def schema(runs: Sequence[Run]) -> pa.Schema:
    """A point's `cache` becomes a struct with a member for each level that the runs have."""
    levels = (level for run in runs for point in run.points for level in point.cache or ())
    return _schema(tuple(dict.fromkeys(levels)))


@cache
def _schema(levels: tuple[str, ...]) -> pa.Schema:
    def column(node: inspect.Type) -> pa.DataType:
        match node:
            case inspect.UnionType(types=(value, inspect.NoneType())):
                return column(value)
            case inspect.VarTupleType(item_type=item):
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
    keys = {"run_id": pa.string(), "part": pa.string()}
    return pa.schema(keys | {member.name: member.type for member in members})


def to_table(run_id: str, part: str, records: Sequence[Struct], columns: pa.Schema) -> pa.Table:
    # By way of JSON: it is several times faster than `pyarrow.array`, which also loads pandas.
    keys = msgspec.json.encode({"run_id": run_id, "part": part})[:-1] + b","
    lines = b"\n".join([keys + msgspec.json.encode(record)[1:] for record in records])
    return pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pyarrow.json.ParseOptions(explicit_schema=columns, unexpected_field_behavior="error"),
    )


def to_records(part: str, tables: Iterable[pa.Table]) -> tuple[Any, ...]:
    record_type = list[Point] if part == "points" else list[Roof]
    records: list[Struct] = []
    # With thousands of ranks, the collector's passes over the new objects triple the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        for table in tables:
            filled = [name for name in table.column_names if table[name].null_count < len(table)]
            rows = table.select(filled[2:]).to_pylist()
            for row in rows:
                if levels := row.get("cache"):
                    row["cache"] = {level: traffic for level, traffic in levels.items() if traffic}
            records += msgspec.convert(rows, record_type)
    finally:
        if was_collecting:
            gc.enable()
    return tuple(records)
