"""What long work reports while it runs. The command line and the app show the same events."""

from collections.abc import Callable

from msgspec import Struct

from carmtui.model.roof import Roof
from carmtui.model.run import Run


class Progress(Struct, frozen=True, tag=True):
    stage: str
    fraction: float | None = None
    seconds_left: float | None = None


class Notice(Struct, frozen=True, tag=True):
    text: str


class RunStarted(Struct, frozen=True, tag=True):
    """The run without results, from which a job that is killed outright can be pieced together."""

    run: Run


class RoofMeasured(Struct, frozen=True, tag=True):
    roof: Roof


class RunStored(Struct, frozen=True, tag=True):
    run_id: str


class Failed(Struct, frozen=True, tag=True):
    title: str
    cause: str
    remedy: str | None = None


Event = Progress | Notice | RunStarted | RoofMeasured | RunStored | Failed
Report = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The `Report` of a caller that shows nothing."""
