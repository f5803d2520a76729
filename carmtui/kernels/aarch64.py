"""AArch64 kernels, for the standard procedure call convention."""

from carmtui.kernels.dialect import Dialect
from carmtui.kernels.spec import Target

# x0 points at the arguments, x1 to x6 are the general registers, and x7 is scratch.
_SAVED_PAIRS = ("d8, d9", "d10, d11", "d12, d13", "d14, d15", "x19, x20", "x21, x22", "x23, x24")
_SPARE = (*range(8, 18), *range(19, 25))  # x18 belongs to the platform
_SIZE_LETTERS = {1: "b", 2: "h", 4: "s", 8: "d", 16: "q"}
_LARGEST_SCALED_OFFSET = 4095
_WITH_BF16 = "armv8.6-a+simd"  # clang 14 ignores "+bf16", and a version with no extension after it


def dialect(target: Target) -> Dialect:
    if target.isa == "sve":
        return _Sve(target)
    if target.isa == "neon":
        return _Neon(target)
    return _ScalarInteger(target) if target.is_integer else _Scalar(target)


def vector_length_probe(isa: str) -> list[str]:
    return [".arch armv8.2-a+sve", "cntb x0", "ret"]


def _constant(name: str, value: int) -> list[str]:
    high, low = divmod(value, 1 << 16)
    return [f"mov {name}, #{low}", *([f"movk {name}, #{high}, lsl #16"] if high else [])]


class _Control:
    registers = 32
    can_stream = False  # stnp and stnt1 are only hints
    vector_bytes: int
    architecture = "armv8-a"

    def enter(self) -> list[str]:
        saves = [f"stp {pair}, [sp, #-16]!" for pair in _SAVED_PAIRS]
        return [f".arch {self.architecture}", *saves]

    def leave(self) -> list[str]:
        return [*(f"ldp {pair}, [sp], #16" for pair in reversed(_SAVED_PAIRS)), "ret"]

    def fetch(self, general: int, argument: int) -> list[str]:
        return [f"ldr x{general + 1}, [x0, #{8 * argument}]"]

    def advance(self, general: int, slots: int) -> list[str]:
        pointer, step = f"x{general + 1}", slots * self.vector_bytes
        if step < 4096:
            return [f"add {pointer}, {pointer}, #{step}"]
        return [*_constant("x7", step), f"add {pointer}, {pointer}, x7"]

    def repeat(self, general: int, label: str) -> list[str]:
        return [f"subs x{general + 1}, x{general + 1}, #1", f"b.ne {label}"]

    def load(self, register: int, general: int, slot: int) -> list[str]:
        return self._access(self._transfer("ldr", register), general, slot)

    def store(self, register: int, general: int, slot: int, streaming: bool) -> list[str]:
        return self._access(self._transfer("str", register), general, slot)

    def _transfer(self, mnemonic: str, register: int) -> str:
        """A load or a store, up to its address."""
        return f"{mnemonic} {_SIZE_LETTERS[self.vector_bytes]}{register}"

    def _access(self, transfer: str, general: int, slot: int) -> list[str]:
        offset = slot * self.vector_bytes
        if slot <= _LARGEST_SCALED_OFFSET:
            return [f"{transfer}, [x{general + 1}, #{offset}]"]
        return [*_constant("x7", offset), f"{transfer}, [x{general + 1}, x7]"]


class _Scalar(_Control):
    def __init__(self, target: Target) -> None:
        self.vector_bytes = target.element_bytes
        self.ops = frozenset(() if target.precision == "bf16" else ("add", "mul", "div", "fma"))

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        letter = _SIZE_LETTERS[self.vector_bytes]
        result, source = f"{letter}{accumulator}", f"{letter}{operand}"
        if op == "fma":
            return [f"fmadd {result}, {source}, {source}, {result}"]
        return [f"f{op} {result}, {result}, {source}"]


class _ScalarInteger(_Control):
    registers = len(_SPARE)
    ops = frozenset({"add", "mul"})

    def __init__(self, target: Target) -> None:
        self.vector_bytes = target.element_bytes

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        result = self._name(accumulator)
        return [f"{op} {result}, {result}, {self._name(operand)}"]

    def _transfer(self, mnemonic: str, register: int) -> str:
        suffix = _SIZE_LETTERS[self.vector_bytes] if self.vector_bytes < 4 else ""
        return f"{mnemonic}{suffix} {self._name(register)}"

    def _name(self, register: int) -> str:
        return f"{'x' if self.vector_bytes == 8 else 'w'}{_SPARE[register]}"


def _vector_mnemonics(target: Target) -> dict[str, str]:
    if target.precision == "bf16":
        return {"fma": "bfdot"}
    if not target.is_integer:
        return {"add": "fadd", "mul": "fmul", "div": "fdiv", "fma": "fmla"}
    if (target.isa, target.precision) == ("neon", "i64"):
        return {"add": "add"}
    return {"add": "add", "mul": "mul"}


class _Neon(_Control):
    vector_bytes = 16

    def __init__(self, target: Target) -> None:
        self._mnemonics = _vector_mnemonics(target)
        self.ops = frozenset(self._mnemonics)
        self._lanes = f"{16 // target.element_bytes}{_SIZE_LETTERS[target.element_bytes]}"
        self._result_lanes = self._lanes
        if target.precision == "bf16":
            self.architecture, self._result_lanes = _WITH_BF16, "4s"

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        result, source = f"v{accumulator}.{self._result_lanes}", f"v{operand}.{self._lanes}"
        return [f"{self._mnemonics[op]} {result}, {source if op == 'fma' else result}, {source}"]


class _Sve(_Control):
    """p0 selects the part of each register that is used.

    Immediate offsets count whole hardware vectors, so the spare registers index the first slots.
    """

    def __init__(self, target: Target) -> None:
        assert target.register_bytes
        self.vector_bytes = target.register_bytes
        self.architecture = (_WITH_BF16 if target.precision == "bf16" else "armv8.2-a") + "+sve"
        self._mnemonics = _vector_mnemonics(target)
        self.ops = frozenset(self._mnemonics)
        self._lanes = _SIZE_LETTERS[target.element_bytes]

    def enter(self) -> list[str]:
        lines = [*super().enter(), f"mov x7, #{self.vector_bytes}", "whilelo p0.b, xzr, x7"]
        for slot, number in enumerate(_SPARE):
            lines += _constant(f"x{number}", slot * self.vector_bytes // 8)
        return lines

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        mnemonic = self._mnemonics[op]
        result, source = f"z{accumulator}.{self._lanes}", f"z{operand}.{self._lanes}"
        if mnemonic == "bfdot":
            return [f"bfdot z{accumulator}.s, {source}, {source}"]
        return [f"{mnemonic} {result}, p0/m, {source if op == 'fma' else result}, {source}"]

    def _transfer(self, mnemonic: str, register: int) -> str:
        vector = f"{{z{register}.d}}"
        return f"ld1d {vector}, p0/z" if mnemonic == "ldr" else f"st1d {vector}, p0"

    def _access(self, transfer: str, general: int, slot: int) -> list[str]:
        if slot < len(_SPARE):
            return [f"{transfer}, [x{general + 1}, x{_SPARE[slot]}, lsl #3]"]
        index = _constant("x7", slot * self.vector_bytes // 8)
        return [*index, f"{transfer}, [x{general + 1}, x7, lsl #3]"]
