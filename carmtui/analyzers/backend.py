"""The interface of a back end."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from carmtui.analyzers.launch import Launcher as Launcher
from carmtui.analyzers.native.records import Timing
from carmtui.events import Report
from carmtui.model.point import Point

if TYPE_CHECKING:
    from carmtui.analyzers.blocks import BlockCounts
    from carmtui.analyzers.cachesim.simulation import Simulation


@dataclass(frozen=True)
class Settings:
    compiler: str
    tool_home: Path | None = None  # where the back end's own tool is installed
    timing: Timing | None = None  # of the uninstrumented run, once that is over
    simulation: "Simulation | None" = None  # only for back ends that hand over `BlockCounts`


@dataclass(frozen=True)
class Totals:
    """What a back end that sees no code hands over. A point without a time is given one."""

    points: tuple[Point, ...]
    notes: tuple[str, ...] = ()


class Backend(Protocol):
    """A module with these two functions is a back end."""

    def check(self, settings: Settings) -> None:
        """Raise `MeasurementError`, with the cause and the remedy, unless it works here."""

    def count(
        self, launcher: Launcher, settings: Settings, report: Report
    ) -> "BlockCounts | Totals":
        """Run the program and count. Raise `MeasurementError` unless it exits with 0."""
