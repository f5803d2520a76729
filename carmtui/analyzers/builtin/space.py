"""An address space of the program, and what we keep in it."""

import ctypes
from dataclasses import dataclass
from typing import NamedTuple

from carmtui.analyzers.builtin import layout
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.library import Library
from carmtui.analyzers.builtin.mapper import Mapper
from carmtui.analyzers.builtin.pool import Piece, Pool
from carmtui.analyzers.builtin.task import Task
from carmtui.analyzers.builtin.windows import Windows


@dataclass(frozen=True)
class Shared:
    """What all the processes of a run have in common."""

    pool: Pool
    catalogue: Catalogue
    library: Library
    region_names: dict[int, str]  # by the key that a marker gives
    is_simulated: bool


class Mapped(NamedTuple):
    piece: Piece
    address: int


class Space:
    """Memory that a thread no longer needs is kept for the next, so it never grows with time."""

    def __init__(self, task: Task, shared: Shared, mapper: Mapper) -> None:
        self.shared = shared
        self.mapper = mapper
        self.windows = Windows(task, shared.pool, mapper, shared.library)
        self._pool = shared.pool
        self._pieces: list[Piece] = []
        self._spare: dict[int, list[Mapped]] = {layout.AREA_BYTES: [], layout.BANK_BYTES: []}
        self._areas: dict[int, layout.Area] = {}

    def take(self, task: Task, size: int) -> Mapped:
        if self._spare[size]:
            return self._spare[size].pop()
        self._pieces.append(piece := self._pool.allocate(size))
        return Mapped(piece, self.mapper.map(task, piece))

    def give_back(self, memory: Mapped) -> None:
        self._pool.clear(memory.piece)
        self._spare[memory.piece.size].append(memory)

    def area_in(self, memory: Mapped) -> layout.Area:
        """Set up a thread's area."""
        if memory.address not in self._areas:
            view = self._pool.view(memory.piece, ctypes.sizeof(layout.Area))
            self._areas[memory.address] = layout.Area.from_buffer(view)
        area = self._areas[memory.address]
        area.address, area.directory = memory.address, self.windows.directory_address
        for routine in layout.ROUTINES:
            setattr(area, f"to_{routine}", self.mapper.label(routine))
        return area

    def release(self) -> None:
        """Its last thread has ended."""
        self.windows.release()
        for piece in self._pieces:
            self._pool.free(piece)
