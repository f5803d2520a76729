"""A thread's regions, and its counters for each combination of them.

The runtime switches between banks by itself. It asks here only for a name or a bank that is new.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

from carmtui.analyzers.builtin import layout
from carmtui.analyzers.builtin.counters import Bank, Sums
from carmtui.analyzers.builtin.pool import Piece
from carmtui.analyzers.builtin.space import Mapped, Space
from carmtui.analyzers.builtin.task import Task
from carmtui.analyzers.regions import Context, Opening, is_pool_worker
from carmtui.errors import MeasurementError

_NAME_BYTES = 255
_random = random.Random()


class Inherited(NamedTuple):
    """A region that was open when a process was started."""

    key: int
    opener: "Marks"


class _Open(NamedTuple):
    opening: Opening
    key: int
    token: int


class Marks:
    def __init__(
        self,
        number: int,
        space: Space,
        memory: Mapped,
        area: layout.Area,
        creator: "Marks | None",
        inherited: list[Inherited],
    ) -> None:
        self._number = number
        self._space = space
        self._area = area
        self._inherited = inherited
        self._has_ended = False
        self._dependents: dict[Marks, int] = {}  # their slots in the area
        self._free_slots: list[int] = []
        self._borrowed: list[Mapped] = []
        self.banks: list[Bank] = []

        area.salt = _token()
        for key, _ in inherited:
            name = self._add_name(key)
            name.depth, name.active = 1, name.serial_token
            area.tokens += name.active
        self._set_creator(creator)
        self._join_ancestors()
        first = Piece(memory.piece.offset + layout.COUNTERS, layout.BANK_BYTES)
        area.bank = memory.address + layout.COUNTERS
        self._add_bank(*self._present(), Mapped(first, area.bank))
        self._born_in = frozenset(opening.name for _, opening in self.banks[0].context.offered)

    def learn_name(self, task: Task) -> None:
        key, names = self._area.subject, self._space.shared.region_names
        if key not in names:
            text = task.read(self._area.saved.rdx, _NAME_BYTES).partition(b"\0")[0]
            names[key] = text.decode(errors="backslashreplace")
        self._add_name(key)

    def provide_bank(self, task: Task) -> None:
        """For this thread or a descendant, unless that has just ended."""
        for marks in (self, *self._dependents):
            if marks._area.address == self._area.subject:
                key, context = marks._present()
                if all(bank.key != key for bank in marks.banks):
                    memory = self._space.take(task, layout.BANK_BYTES)
                    marks._borrowed.append(memory)
                    marks._add_bank(key, context, memory)

    def take_over_pools(self, threads: list["Marks"]) -> None:
        """A library's workers serve its caller: this thread, if it alone has a region open."""
        if self._area.subject != self._area.address or not self._creator:
            return
        others = set(threads) - {self, *self._dependents, *self._ancestors()}
        if not any(marks._area.tokens for marks in others):
            for marks in others:
                if marks._creator and not marks._dependents and marks._is_pool_worker():
                    marks._leave_ancestors()
                    marks._set_creator(self)
                    marks._join_ancestors()

    def present_bank(self) -> Bank:
        return next(bank for bank in self.banks if bank.address == self._area.bank)

    def bequest(self) -> list[Inherited]:
        """The regions that hold the work of a process that this thread starts."""
        regions = {}
        for marks in (self, *self._ancestors()):
            openers = dict(marks._inherited)
            for opening, key, _ in marks._open():
                if marks is self or not opening.parallel:
                    regions[key] = openers.get(key, marks)
        return [Inherited(*each) for each in regions.items()]

    def end(self, sums: Sums) -> None:
        lapsed = set().union(*(marks._lapsed() for marks in (self, *self._ancestors())))
        for bank in self.banks:
            own = frozenset(each for each in bank.context.own if each.name not in lapsed)
            offered = frozenset(each for each in bank.context.offered if each[1].name not in lapsed)
            counts = bank.read(self._space.shared.pool)
            sums.add(self._number, self._born_in, bank.key, Context(own, offered), counts)
        self._leave_ancestors()
        for dependent in self._dependents:
            if dependent._creator is self:
                dependent._set_creator(self._creator)
        for memory in self._borrowed:
            self._space.give_back(memory)
        self._has_ended = True

    def _lapsed(self) -> set[str]:
        """Inherited regions that this process has outlived, as a pool of workers does."""
        still_open = {key: opening.name for opening, key, _ in self._open()}
        return {
            still_open[key]
            for key, opener in self._inherited
            if key in still_open and all(each.key != key for each in opener._open())
        }

    def _open(self) -> Iterator[_Open]:
        if self._has_ended:
            return
        for name in self._area.names[: self._area.name_count]:
            if token := name.active:
                text = self._space.shared.region_names[name.key]
                yield _Open(Opening(text, token == name.parallel_token), name.key, token)

    def _present(self) -> tuple[int, Context]:
        """The key is the one that the runtime computes, unless a marker is running just now."""
        own = list(self._open())
        offered = [(marks._number, each) for marks in self._ancestors() for each in marks._open()]
        tokens = sum(each.token for each in own) + sum(each.token for _, each in offered)
        context = Context(
            frozenset(each.opening for each in own),
            frozenset((number, each.opening) for number, each in offered),
        )
        return (self._area.salt + tokens) % 2**64, context

    def _ancestors(self) -> Iterator["Marks"]:
        marks = self
        while marks._creator:
            marks = marks._creator
            yield marks

    def _is_pool_worker(self) -> bool:
        shared = self._space.shared
        return is_pool_worker(shared.catalogue.modules(self.banks[0].read(shared.pool)))

    def _join_ancestors(self) -> None:
        for ancestor in self._ancestors():
            ancestor._add_dependent(self)

    def _leave_ancestors(self) -> None:
        for ancestor in self._ancestors():
            ancestor._remove_dependent(self)

    def _set_creator(self, creator: "Marks | None") -> None:
        self._creator = creator
        self._area.creator = creator._area.address if creator else 0

    def _add_dependent(self, marks: "Marks") -> None:
        area = self._area
        slot = self._free_slots.pop() if self._free_slots else area.dependent_count
        _check_room(slot, layout.MAX_THREADS, "threads at once")
        self._dependents[marks] = slot
        area.dependents[slot] = marks._area.address
        area.dependent_count = max(area.dependent_count, slot + 1)

    def _remove_dependent(self, marks: "Marks") -> None:
        self._free_slots.append(slot := self._dependents.pop(marks))
        self._area.dependents[slot] = 0

    def _add_name(self, key: int) -> layout.Name:
        _check_room(self._area.name_count, layout.MAX_NAMES, "region names")
        name: layout.Name = self._area.names[self._area.name_count]
        name.key, name.serial_token, name.parallel_token = key, _token(), _token()
        self._area.name_count += 1
        return name

    def _add_bank(self, key: int, context: Context, memory: Mapped) -> None:
        area = self._area
        _check_room(area.bank_count, layout.MAX_BANKS, "combinations of open regions")
        self.banks.append(Bank(key, context, *memory))
        area.banks[area.bank_count] = layout.Bank(key, memory.address)
        area.bank_count += 1


def _token() -> int:
    return _random.getrandbits(64) | 1


def _check_room(used: int, limit: int, what: str) -> None:
    if used == limit:
        raise MeasurementError(f"The program has more than {limit:,} {what}.", "Use fewer.")
