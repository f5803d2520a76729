"""From a place in translated code back to the place in the program."""

from array import array
from bisect import bisect_right
from typing import NamedTuple

from carmtui.analyzers.builtin.layout import R11


class Hazard(NamedTuple):
    """What to undo if a thread is turned back at an instruction that is not a plain copy."""

    borrowed: int | None = None  # a register whose own value is in its spill slot
    counter: int | None = None  # of its elements
    repeats: bool = False  # those are counted after it, rather than before


# The stack access of a call or return, or the load of an indirect target.
_IN_BRANCH = Hazard(borrowed=R11)
SPAN_FIELDS, SPAN_COUNTER = 6, 4


class Loan(NamedTuple):
    """The registers that a block has borrowed to trace its accesses."""

    cursor: int
    scratch: int
    filled: int  # bytes of records beyond the cursor


class Position(NamedTuple):
    offset: int  # of the program's next instruction, in the window
    counter: int  # of the block
    done: int  # the bytes of the block that have run
    owed: int  # whole runs of the block that its counter lacks; -1 if it counted this one already
    hazard: Hazard
    loan: Loan | None


class Positions:
    """A span is a straight copy: within it, and at its end, all registers are the program's."""

    def __init__(self) -> None:
        # In order of place: place, start, end, the block's start, its counter, owed.
        self.spans = array("i")
        self.hazards: dict[int, Hazard] = {}
        self.loans: dict[int, Loan] = {}  # by the place of a span

    def at(self, place: int, faulted: bool) -> Position | None:
        """None between spans, unless the instruction there can be abandoned."""
        rows = range(0, len(self.spans), SPAN_FIELDS)
        row = rows[bisect_right(rows, place, key=self.spans.__getitem__) - 1]
        first, start, end, block, counter, owed = self.spans[row : row + SPAN_FIELDS]
        if 0 <= place - first <= end - start:
            offset, hazard = start + place - first, Hazard()
        elif faulted or place in self.hazards:
            offset, hazard = end, self.hazards.get(place, _IN_BRANCH)
        else:
            return None
        return Position(offset, counter, offset - block, owed, hazard, self.loans.get(first))
