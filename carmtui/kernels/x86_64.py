"""x86-64 kernels, in AT&T syntax for the System V calling convention."""

from carmtui.kernels.dialect import Dialect
from carmtui.kernels.spec import Target

_GENERAL = ("%rax", "%rcx", "%rdx", "%rsi", "%rbx", "%rbp")
_SAVED = ("%rbx", "%rbp", "%r12", "%r13", "%r14", "%r15")
_VECTOR_BYTES = {"sse": 16, "avx": 32, "avx2": 32, "avx512": 64}
_REGISTER_FILES = {32: "ymm", 64: "zmm"}


def dialect(target: Target) -> Dialect:
    if target.isa == "scalar" and target.is_integer:
        return _ScalarInteger(target)
    return _Vector(target)


class _Control:
    vector_bytes: int

    def enter(self) -> list[str]:
        return [f"push {name}" for name in _SAVED]

    def leave(self) -> list[str]:
        return [*(f"pop {name}" for name in reversed(_SAVED)), "ret"]

    def fetch(self, general: int, argument: int) -> list[str]:
        return [f"mov {8 * argument}(%rdi), {_GENERAL[general]}"]

    def advance(self, general: int, slots: int) -> list[str]:
        return [f"add ${slots * self.vector_bytes}, {_GENERAL[general]}"]

    def repeat(self, general: int, label: str) -> list[str]:
        return [f"sub $1, {_GENERAL[general]}", f"jnz {label}"]

    def _address(self, general: int, slot: int) -> str:
        return f"{slot * self.vector_bytes}({_GENERAL[general]})"


class _ScalarInteger(_Control):
    registers = 8  # r8 to r15
    can_stream = False

    def __init__(self, target: Target) -> None:
        self.vector_bytes = target.element_bytes
        # The 8-bit multiplication works only on one fixed register.
        self.ops = frozenset({"add"} if target.precision == "i8" else {"add", "mul"})

    def load(self, register: int, general: int, slot: int) -> list[str]:
        address = self._address(general, slot)
        if self.vector_bytes < 4:  # a load into part of a register would wait for the rest of it
            return [f"movz{'bw'[self.vector_bytes - 1]}l {address}, %r{8 + register}d"]
        return [f"mov {address}, {self._name(register, self.vector_bytes)}"]

    def store(self, register: int, general: int, slot: int, streaming: bool) -> list[str]:
        return [f"mov {self._name(register, self.vector_bytes)}, {self._address(general, slot)}"]

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        names = (self._name(register, self.vector_bytes) for register in (operand, accumulator))
        return [f"{'imul' if op == 'mul' else op} {', '.join(names)}"]

    @staticmethod
    def _name(register: int, size_bytes: int) -> str:
        return f"%r{8 + register}" + {1: "b", 2: "w", 4: "d", 8: ""}[size_bytes]


class _Vector(_Control):
    """The vector registers, which also hold floating-point scalars."""

    def __init__(self, target: Target) -> None:
        scalar = target.isa == "scalar"
        self.vector_bytes = target.element_bytes if scalar else _VECTOR_BYTES[target.isa]
        self.registers = 32 if target.isa == "avx512" else 16
        self.can_stream = not scalar
        self._mnemonics = _mnemonics(target)
        self.ops = frozenset(self._mnemonics)
        self._file = _REGISTER_FILES.get(self.vector_bytes, "xmm")
        self._prefix = "" if self._file == "xmm" else "v"
        self._move = self._prefix + {4: "movss", 8: "movsd"}.get(self.vector_bytes, "movaps")

    def leave(self) -> list[str]:
        # Dirty upper halves would slow down the SSE code that follows.
        return ["sfence", *(["vzeroupper"] if self._prefix else []), *super().leave()]

    def load(self, register: int, general: int, slot: int) -> list[str]:
        return [f"{self._move} {self._address(general, slot)}, %{self._file}{register}"]

    def store(self, register: int, general: int, slot: int, streaming: bool) -> list[str]:
        move = f"{self._prefix}movntps" if streaming else self._move
        return [f"{move} %{self._file}{register}, {self._address(general, slot)}"]

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        source, result = f"%{self._file}{operand}", f"%{self._file}{accumulator}"
        if op == "fma":
            return [f"v{self._mnemonics[op]} {source}, {source}, {result}"]
        if self._prefix:
            return [f"v{self._mnemonics[op]} {source}, {result}, {result}"]
        return [f"{self._mnemonics[op]} {source}, {result}"]


def _mnemonics(target: Target) -> dict[str, str]:
    """For each operation that the target has, without the `v` of the AVX forms."""
    if target.precision == "bf16":
        return {"fma": "dpbf16ps"} if target.isa == "avx512" else {}
    if target.is_integer:
        if target.isa == "avx":  # 256-bit integers came with AVX2
            return {}
        size = {1: "b", 2: "w", 4: "d", 8: "q"}[target.element_bytes]
        multiplies = size in "wd" or (size == "q" and target.isa == "avx512")
        return {"add": f"padd{size}"} | ({"mul": f"pmull{size}"} if multiplies else {})
    suffix = ("s" if target.isa == "scalar" else "p") + target.precision[0]
    plain = {op: op + suffix for op in ("add", "mul", "div")}
    return plain if target.isa == "avx" else plain | {"fma": f"fmadd231{suffix}"}
