"""One immutable measurement."""

import os
from datetime import datetime, timezone
from typing import Literal

from msgspec import Struct, field

from carmtui.model.machine import Machine
from carmtui.model.point import Point
from carmtui.model.roof import Roof

RunKind = Literal["bench", "analyze", "import"]


def _new_id() -> str:
    # Random, so that writers on different nodes need not agree on anything.
    return os.urandom(5).hex()


class Run(Struct, frozen=True, kw_only=True):
    """A run with points also holds the roofs that its verdicts were drawn from."""

    id: str = field(default_factory=_new_id)
    created: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    kind: RunKind
    name: str  # of the machine for roofs, of the program for points
    machine: Machine
    command: tuple[str, ...] = ()  # our own command line for `bench`, the program for `analyze`
    backend: str | None = None  # the back end or the imported format
    complete: bool = True  # False when it was stopped early
    noisy: bool = False
    notes: tuple[str, ...] = ()  # what the reader must know to trust the figures
    conditions: dict[str, str | int | float | None] = {}  # load, compiler, governor and so on
    roofs: tuple[Roof, ...] = ()
    curve: tuple[Roof, ...] = ()  # bandwidth over working-set size; these are not ceilings
    points: tuple[Point, ...] = ()
