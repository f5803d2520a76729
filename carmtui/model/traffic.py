"""What the cache simulator found, and the rooflines that divide by its traffic.

Beyond L1, points and roofs alike count whole lines in both directions. A store to a line that is
not present first fetches it, so a copy moves 16 bytes a double at the core and 24 beyond.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from carmtui.model.roof import Roof

if TYPE_CHECKING:
    from carmtui.model.point import Point

Model = Literal["carm", "classical", "hierarchical"]


class LevelTraffic(Struct, frozen=True, kw_only=True):
    accesses: int  # by the core for L1, and the nearer level's fetches for the others
    misses: int
    compulsory_misses: int
    capacity_misses: int
    conflict_misses: int
    write_backs: int  # lines that this level sends outwards
    bytes: int  # moved between this level and the one nearer the core


class Conflict(Struct, frozen=True, kw_only=True):
    """The accesses that cause most of a point's conflict misses, and the cure."""

    level: str
    misses: int
    file: str | None
    line: int | None
    array: str | None
    stride_bytes: int | None  # between the addresses that compete for a set
    padding_bytes: int | None  # to add to the stride
    advice: str  # all of the above, as a clause of a verdict


class Intensity(NamedTuple):
    level: str
    bytes: int
    ai: float


def intensities(point: "Point", model: Model) -> list[Intensity]:
    """Where a view draws a point. A level that is unknown or has no traffic is left out."""
    moved = {"core": point.bytes} if model == "carm" else {"DRAM": point.dram_bytes}
    if model == "hierarchical":
        moved = {level: traffic.bytes for level, traffic in (point.cache or {}).items()} | moved
    flops = point.flops
    return [Intensity(level, size, flops / size) for level, size in moved.items() if flops and size]


def roof_in_view(roof: Roof, model: Model) -> Roof:
    """The roof with its bytes counted as that view's points count them."""
    if model == "carm" or roof.level == "L1" or roof.traffic_gbps is None:
        return roof
    return replace(roof, gbps=roof.traffic_gbps, per_cycle=None, samples=())


def traffic_limits(point: "Point", roofline: Iterable[Roof]) -> dict[str, float]:
    """The GFLOP/s that each level's traffic allows. Another machine's traffic allows no claim."""
    if point.cache is None or point.cache_machine is not None:
        return {}
    ai = {level: ai for level, _, ai in intensities(point, "hierarchical")}
    return {
        roof.level: roof_in_view(roof, "hierarchical").attainable_gflops(ai[roof.level])
        for roof in roofline
        if roof.level and roof.level in ai
    }
