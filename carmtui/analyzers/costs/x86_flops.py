"""Which x86 instructions do floating-point arithmetic, and how much."""

import functools
import re
from typing import NamedTuple

from iced_x86 import Instruction, Mnemonic, RegisterExt

from carmtui.analyzers.costs.instruction import FlopKind

_MNEMONICS = {value: name.lower() for name, value in vars(Mnemonic).items() if name.isupper()}
_ISAS = {16: "sse", 32: "avx2", 64: "avx512"}
_PRECISIONS = {"d": ("dp", 8), "s": ("sp", 4), "h": ("hp", 2)}

# The stem of a mnemonic -> its operation and its FLOPs a lane.
_VECTOR_STEMS = {
    r"h?add|h?sub|addsub": ("add", 1),
    r"mul": ("mul", 1),
    r"div|sqrt": ("div", 1),
    r"min|max|range|(rcp|rsqrt)(14|28)?": ("other", 1),
    r"fn?m(add|sub|addsub|subadd)(132|213|231)?": ("fma", 2),
    r"4fn?madd": ("fma", 8),
}
# A lane of these is a complex number: two halves.
_COMPLEX_STEMS = {r"fc?mulc": ("fma", 6), r"fc?maddc": ("fma", 8)}
_X87 = {r"fi?(add|subr?)p?": "add", r"fi?mulp?": "mul", r"fi?divr?p?|fsqrt": "div"}
# Arithmetic with no agreed count of FLOPs, and tiles, whose shape is set at run time.
_UNCLASSIFIED = re.compile(
    r"f(sin|cos|sincos|ptan|patan|2xm1|yl2x|yl2xp1|prem1?)|vexp2p[sd]|pf[^2c].*"
    r"|tdp(bf16|fp16)ps|tcmm.*|tile(load|store)d.*"
)


class Arithmetic(NamedTuple):
    kind: FlopKind
    lanes: int  # as a mask counts them
    flops_per_lane: int


class _Form(NamedTuple):
    precision: str
    op: str
    flops_per_lane: int
    lane_bytes: int | None  # None for a scalar


def mnemonic_of(instruction: Instruction) -> str:
    return _MNEMONICS[instruction.mnemonic]


def is_unclassified(instruction: Instruction) -> bool:
    return instruction.is_invalid or bool(_UNCLASSIFIED.fullmatch(mnemonic_of(instruction)))


def is_dot_product(instruction: Instruction) -> bool:
    """Their immediate operand selects the products to add."""
    return mnemonic_of(instruction) in ("dpps", "dppd", "vdpps", "vdppd")


def arithmetic(instruction: Instruction) -> Arithmetic | None:
    if is_dot_product(instruction):
        return _dot_product(instruction)
    form = _form(mnemonic_of(instruction))
    if form is None:
        return None
    if form.lane_bytes is None:
        return Arithmetic(FlopKind(form.precision, "scalar", form.op), 1, form.flops_per_lane)
    width = RegisterExt.size(instruction.op0_register)
    kind = FlopKind(form.precision, _ISAS[width], form.op)
    return Arithmetic(kind, width // form.lane_bytes, form.flops_per_lane)


@functools.cache
def _form(name: str) -> _Form | None:
    if name == "vdpbf16ps":
        return _Form("bf16", "fma", 4, 4)
    for pattern, op in _X87.items():
        if re.fullmatch(pattern, name):
            return _Form("x87", op, 1, None)
    parts = re.fullmatch(r"v?(.+)([ps])([dsh])", name)
    if parts is None:
        return None
    stem, shape, letter = parts.groups()
    precision, element_bytes = _PRECISIONS[letter]
    for stems, elements in ((_VECTOR_STEMS, 1), (_COMPLEX_STEMS, 2)):
        for pattern, (op, flops) in stems.items():
            if re.fullmatch(pattern, stem):
                return _Form(
                    precision, op, flops, elements * element_bytes if shape == "p" else None
                )
    return None


def _dot_product(instruction: Instruction) -> Arithmetic | None:
    """n products and n - 1 sums in each 128 bits."""
    precision, element_bytes = _PRECISIONS[mnemonic_of(instruction)[-1]]
    selectable = (1 << 16 // element_bytes) - 1
    products = (instruction.immediate8 >> 4 & selectable).bit_count()
    width = RegisterExt.size(instruction.op0_register)
    kind = FlopKind(precision, _ISAS[width], "other")
    return Arithmetic(kind, width // 16, 2 * products - 1) if products else None
