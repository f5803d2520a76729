"""FLOPs from an SDE histogram and mask profile.

The `*elements_fp` rows count each lane once, compares included. So compares are taken out, the
lanes of an FMA count again, and lanes that a mask switched off are taken out too.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from carmtui.formats import names
from carmtui.formats.sde_mix import Histogram
from carmtui.formats.source import Source
from carmtui.model.point import FlopGroup

_PRECISIONS = {"d": "dp", "s": "sp", "h": "hp"}  # by the last letter of a mnemonic
_BITS = {"dp": 64, "sp": 32, "hp": 16}
_REGISTER_BITS = {"x": 128, "y": 256, "z": 512}
_ELEMENTS = re.compile(r"\*elements_fp_([dsh])[a-z]+_(\d{1,2})(_masked)?")
_OPERATION = re.compile(
    r"(?P<vex>v?)(?:(?P<compare>u?comi|cmp[a-z_]*?)|(?P<add>h?add|h?sub|addsub)|(?P<mul>mul)"
    r"|(?P<div>div|sqrt)|(?P<fma>fn?m(?:add|sub|addsub|subadd)(?:132|213|231)?))"
    r"(?P<form>[ps])(?P<size>[dsh])(?![a-z])(?:.*?(?P<register>[xyz])mm)?"
)
_OPS = ("compare", "fma", "add", "mul", "div")
_MASKED_ROW = re.compile(
    rb"\bmasked (?!.*(?:dataxfer|sparse|convert|broadcast))"
    rb".*?(\d{1,2})elem\s+(16|32|64)b\s+fp\s*\|\s*\d+\s+(\d{1,20})\b",
)
_DETAIL = re.compile(rb"<(disassembly|execution-counts|computation-count)>\s*([^<\n]*?)\s*</")


class _Shape(NamedTuple):
    precision: str
    lanes: int


class _Operation(NamedTuple):
    op: str
    precision: str
    lanes: int | None  # unknown for most packed instructions without -iform


@dataclass
class MaskProfile:
    active: Counter[_Shape] = field(default_factory=Counter)  # lanes of masked instructions
    idle: Counter[tuple[_Shape, str]] = field(default_factory=Counter)  # lanes, by operation

    def __add__(self, other: "MaskProfile") -> "MaskProfile":
        return MaskProfile(self.active + other.active, self.idle + other.idle)

    def covers(self, histogram: Histogram) -> bool:
        """If not, it is of another run or in another layout, and a missing row is not 0 lanes."""
        return all(
            shape in self.active for shape, masked, n in _elements(histogram) if masked and n
        )


def recognises_masks(source: Source) -> bool:
    return "<thread-number>" in source.head


def read_masks(source: Source) -> MaskProfile:
    profile = MaskProfile()
    precisions = {bits: precision for precision, bits in _BITS.items()}
    operation, executions, open_threads = None, 0, 0
    for chunk in source.chunks():
        open_threads += chunk.count(b"<thread>") - chunk.count(b"</thread>")
        for lanes, bits, active in _MASKED_ROW.findall(chunk):
            profile.active[_Shape(precisions[int(bits)], int(lanes))] += int(active)
        for tag, value in _DETAIL.findall(chunk):
            if tag == b"disassembly":
                operation = _operation(value.decode(errors="replace"))
            elif not value.isdigit():
                raise source.refusal(f"a <{tag.decode()}> is not a number")
            elif tag == b"execution-counts":
                executions = int(value)
            elif operation and operation.lanes:
                shape = _Shape(operation.precision, operation.lanes)
                profile.idle[shape, operation.op] += max(executions * shape.lanes - int(value), 0)
    if open_threads:
        raise source.cut_off("a <thread> is not closed")
    return profile


def is_masked(histogram: Histogram) -> bool:
    return any(name.endswith("_masked") for name in histogram)


def flop_groups(
    histogram: Histogram, masks: MaskProfile | None, highest: bool = False
) -> list[FlopGroup]:
    """Where widths are unknown, the lowest total that fits the histogram, or the `highest`."""
    lanes = _lanes_by_operation(histogram, highest)
    if masks:
        _remove_idle_lanes(lanes, histogram, masks)
    return [
        FlopGroup(
            precision=shape.precision,
            isa=names.isa_of_width(shape.lanes * _BITS[shape.precision]),
            op=op,
            flops=count * (2 if op == "fma" else 1),
        )
        for (shape, op), count in sorted(lanes.items())
        if op != "compare" and count > 0
    ]


def compared_lanes(histogram: Histogram) -> int:
    lanes = _lanes_by_operation(histogram, highest=False)
    return sum(count for (_, op), count in lanes.items() if op == "compare")


def _operation(name: str) -> _Operation | None:
    """Of an opcode, an instruction form or a line of disassembly."""
    found = _OPERATION.match(name.lower())
    if not found:
        return None
    precision = _PRECISIONS[found["size"]]
    bits = _REGISTER_BITS.get(found["register"] or ("" if found["vex"] else "x"))
    lanes = 1 if found["form"] == "s" else bits and bits // _BITS[precision]
    return _Operation(next(op for op in _OPS if found[op]), precision, lanes)


def _elements(histogram: Histogram) -> Iterator[tuple[_Shape, bool, int]]:
    for name, count in histogram.items():
        if found := _ELEMENTS.fullmatch(name):
            yield _Shape(_PRECISIONS[found[1]], int(found[2])), bool(found[3]), count


def _lanes_by_operation(histogram: Histogram, highest: bool) -> Counter[tuple[_Shape, str]]:
    """Shares out the instructions of each shape among the operations."""
    left: Counter[_Shape] = Counter()
    for shape, _, count in _elements(histogram):
        left[shape] += count
    rows = [(found, n) for name, n in histogram.items() if (found := _operation(name))]
    rows.sort(key=lambda row: (row[0].lanes is None, _OPS.index(row[0].op)))
    lanes: Counter[tuple[_Shape, str]] = Counter()
    for (op, precision, width), count in rows:
        fitting = [
            shape
            for shape in sorted(left, reverse=highest != (op == "compare"))
            if shape.precision == precision and (shape.lanes == width if width else shape.lanes > 1)
        ]
        for shape in fitting:
            taken = min(count, left[shape])
            lanes[shape, op] += taken * shape.lanes
            left[shape] -= taken
            count -= taken
    lanes.update({(shape, "other"): count * shape.lanes for shape, count in left.items()})
    return lanes


def _remove_idle_lanes(
    lanes: Counter[tuple[_Shape, str]], histogram: Histogram, masks: MaskProfile
) -> None:
    for shape, masked, count in _elements(histogram):
        idle = max(count * shape.lanes - masks.active[shape], 0) if masked else 0
        # First where the profile's details put them; the rest from whatever is left.
        limits = [(op, masks.idle[shape, op]) for op in _OPS]
        for op, limit in (*limits, *((op, idle) for op in ("other", *reversed(_OPS)))):
            taken = min(idle, limit, lanes[shape, op])
            lanes[shape, op] -= taken
            idle -= taken
