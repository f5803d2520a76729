"""What the cache simulator found at one level."""

from msgspec import Struct


class LevelTraffic(Struct, frozen=True, kw_only=True):
    accesses: int
    misses: int
    compulsory_misses: int
    capacity_misses: int
    conflict_misses: int
    write_backs: int
    bytes: int  # moved between this level and the one nearer the core


class Conflict(Struct, frozen=True, kw_only=True):
    """The access that causes most of a point's conflict misses, and the cure."""

    level: str
    misses: int
    file: str | None
    line: int | None
    array: str | None
    stride_bytes: int | None
    padding_bytes: int | None  # to add to the stride
