"""The costs of RVV 1.0 instructions. None stands for one whose work is not known.

Their elements are the active lanes: `vl`, less those masked off. A transfer of whole registers or
of a mask counts the bytes of one register or of the mask instead.
"""

from carmtui.analyzers.costs.instruction import Cost, FlopKind, Work

CONFIGURE = 7  # in place of an operand form: vsetvli and its kin
_FLOAT_FORMS = (1, 5)
_WHOLE_REGISTERS = 8
_SMALLEST_REGISTER_BYTES = 16
_PRECISIONS = {8: "dp", 4: "sp", 2: "hp"}
_ACCESS_BYTES = {0: 1, 5: 2, 6: 4, 7: 8}

# By funct6. From _FIRST_WIDENING on, results are twice as wide as the elements.
_OPERATIONS = {
    **dict.fromkeys((0x00, 0x01, 0x02, 0x03, 0x27, 0x30, 0x31, 0x32, 0x33, 0x34, 0x36), "add"),
    **dict.fromkeys((0x04, 0x05, 0x06, 0x07), "other"),
    **dict.fromkeys((0x20, 0x21), "div"),
    **dict.fromkeys((0x24, 0x38), "mul"),
    **dict.fromkeys((*range(0x28, 0x30), *range(0x3B, 0x40)), "fma"),
}
_FIRST_WIDENING, _BF16_FMA, _UNARY = 0x30, 0x3B, 0x13
_UNARY_OPERATIONS = {0: "div", 4: "other", 5: "other"}  # vfsqrt, vfrsqrt7, vfrec7


def bits(word: int, lowest: int, count: int) -> int:
    return word >> lowest & (1 << count) - 1


def element_bytes(vtype: int) -> int:
    return 1 << bits(vtype, 3, 3)


def configured_element_bytes(word: int) -> int | None:
    takes_type_from_register = word >> 30 == 0b10
    return None if takes_type_from_register else element_bytes(word >> 20)


def operation_cost(word: int, element_bytes: int | None) -> Cost | None:
    function = word >> 26
    op = (
        _UNARY_OPERATIONS.get(bits(word, 15, 5))
        if function == _UNARY
        else _OPERATIONS.get(function)
    )
    if bits(word, 12, 3) not in _FLOAT_FORMS or op is None:
        return Cost()
    result_bytes = (element_bytes or 0) * (2 if function >= _FIRST_WIDENING else 1)
    if result_bytes not in _PRECISIONS:
        return None
    kind = FlopKind("bf16" if function == _BF16_FMA else _PRECISIONS[result_bytes], "rvv1.0", op)
    return Cost(kind=kind, per_element=Work(2 if op == "fma" else 1))


def access_cost(word: int, is_store: bool, element_bytes: int | None) -> Cost | None:
    fields, is_reserved, mode = (word >> 29) + 1, bits(word, 28, 1), bits(word, 26, 2)
    size_bytes, elements = _ACCESS_BYTES.get(bits(word, 12, 3)), 1
    if mode & 1:  # indexed: the width in the instruction is that of the indices
        size_bytes = element_bytes
    elif (mode, bits(word, 20, 5)) == (0, _WHOLE_REGISTERS):
        size_bytes, elements = 1, _SMALLEST_REGISTER_BYTES
    if is_reserved or not size_bytes:
        return None
    moved = fields * size_bytes
    work = Work(store_bytes=moved) if is_store else Work(load_bytes=moved)
    return Cost(per_element=work, elements=elements)
