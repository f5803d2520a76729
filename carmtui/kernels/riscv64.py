"""RISC-V kernels, for the lp64d calling convention."""

from carmtui.kernels.dialect import Dialect
from carmtui.kernels.spec import Target
from carmtui.machine.probe import PROBES

# a0 points at the arguments, a1 to a6 are the general registers, and t0 is scratch.
_SAVED = (*(("", f"s{n}") for n in range(1, 12)), *(("f", f"fs{n}") for n in range(12)))
_FRAME_BYTES = 192
_LARGEST_OFFSET = 2047
# The draft's instructions carry T-Head's prefix, and need binutils 2.42 or newer.
_ENABLE = {"rvv0.7": ".option arch, rv64gc_xtheadvector", "rvv1.0": ".option arch, +v"}
_PREFIX = {"rvv0.7": "th.", "rvv1.0": ""}


def dialect(target: Target) -> Dialect:
    if target.isa != "riscvscalar":
        return _Vector(target)
    return _ScalarInteger(target) if target.is_integer else _Scalar(target)


def vector_length_probe(isa: str) -> list[str]:
    # Each version would accept the other's vsetvli, so first run what only this one has.
    distinctive = [instruction for instruction, _ in PROBES["riscv64"][isa]]
    return [_ENABLE[isa], *distinctive, _set_length(isa, "a0, zero", 1, 1), "ret"]


def _set_length(isa: str, registers: str, element_bytes: int, lmul: int) -> str:
    policy = ", ta, ma" if isa == "rvv1.0" else ""
    return f"{_PREFIX[isa]}vsetvli {registers}, e{8 * element_bytes}, m{lmul}{policy}"


def _add(result: str, pointer: str, offset: int) -> list[str]:
    if offset <= _LARGEST_OFFSET:
        return [f"addi {result}, {pointer}, {offset}"]
    return [f"li t0, {offset}", f"add {result}, {pointer}, t0"]


def _ops(target: Target) -> frozenset[str]:
    if target.precision == "bf16":  # RISC-V has no bf16 dot product
        return frozenset()
    return frozenset(("add", "mul") if target.is_integer else ("add", "mul", "div", "fma"))


class _Control:
    can_stream = False

    def __init__(self, target: Target) -> None:
        self.vector_bytes = target.element_bytes
        self.ops = _ops(target)

    def enter(self) -> list[str]:
        saves = [f"{kind}sd {name}, {8 * n}(sp)" for n, (kind, name) in enumerate(_SAVED)]
        return [f"addi sp, sp, -{_FRAME_BYTES}", *saves]

    def leave(self) -> list[str]:
        restores = [f"{kind}ld {name}, {8 * n}(sp)" for n, (kind, name) in enumerate(_SAVED)]
        return [*restores, f"addi sp, sp, {_FRAME_BYTES}", "ret"]

    def fetch(self, general: int, argument: int) -> list[str]:
        return [f"ld a{general + 1}, {8 * argument}(a0)"]

    def advance(self, general: int, slots: int) -> list[str]:
        return _add(f"a{general + 1}", f"a{general + 1}", slots * self.vector_bytes)

    def repeat(self, general: int, label: str) -> list[str]:
        # The assembler turns a branch that cannot reach into a jump.
        return [f"addi a{general + 1}, a{general + 1}, -1", f"bnez a{general + 1}, {label}"]

    def _scalar_access(self, transfer: str, general: int, slot: int) -> list[str]:
        offset = slot * self.vector_bytes
        if offset <= _LARGEST_OFFSET:
            return [f"{transfer}, {offset}(a{general + 1})"]
        return [*_add("t0", f"a{general + 1}", offset), f"{transfer}, 0(t0)"]

    @property
    def _width(self) -> str:
        return {1: "b", 2: "h", 4: "w", 8: "d"}[self.vector_bytes]


class _Scalar(_Control):
    registers = 32

    def load(self, register: int, general: int, slot: int) -> list[str]:
        return self._scalar_access(f"fl{self._width} f{register}", general, slot)

    def store(self, register: int, general: int, slot: int, streaming: bool) -> list[str]:
        return self._scalar_access(f"fs{self._width} f{register}", general, slot)

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        suffix = "d" if self.vector_bytes == 8 else "s"
        result, source = f"f{accumulator}", f"f{operand}"
        if op == "fma":
            return [f"fmadd.{suffix} {result}, {source}, {source}, {result}"]
        return [f"f{op}.{suffix} {result}, {result}, {source}"]


class _ScalarInteger(_Control):
    registers = 11  # s1 to s11

    def load(self, register: int, general: int, slot: int) -> list[str]:
        return self._scalar_access(f"l{self._width} s{register + 1}", general, slot)

    def store(self, register: int, general: int, slot: int, streaming: bool) -> list[str]:
        return self._scalar_access(f"s{self._width} s{register + 1}", general, slot)

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        mnemonic = op if self.vector_bytes == 8 else f"{op}w"
        return [f"{mnemonic} s{accumulator + 1}, s{accumulator + 1}, s{operand + 1}"]


class _Vector(_Control):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        assert target.register_bytes
        self._target = target
        self._prefix = _PREFIX[target.isa]
        self.vector_bytes = target.register_bytes * target.lmul
        self.registers = 32 // target.lmul

    def enter(self) -> list[str]:
        target = self._target
        return [
            _ENABLE[target.isa],
            *super().enter(),
            f"li t0, {self.vector_bytes // target.element_bytes}",
            _set_length(target.isa, "t0, t0", target.element_bytes, target.lmul),
        ]

    def load(self, register: int, general: int, slot: int) -> list[str]:
        return self._access("vle", register, general, slot)

    def store(self, register: int, general: int, slot: int, streaming: bool) -> list[str]:
        return self._access("vse", register, general, slot)

    def compute(self, op: str, accumulator: int, operand: int) -> list[str]:
        result, source = self._name(accumulator), self._name(operand)
        if op == "fma":
            return [f"{self._prefix}vfmacc.vv {result}, {source}, {source}"]
        mnemonic = f"v{op}" if self._target.is_integer else f"vf{op}"
        return [f"{self._prefix}{mnemonic}.vv {result}, {result}, {source}"]

    def _access(self, mnemonic: str, register: int, general: int, slot: int) -> list[str]:
        """Vector accesses take no offset. The draft's take their width from vsetvli."""
        width = 8 * self._target.element_bytes if self._target.isa == "rvv1.0" else ""
        transfer = f"{self._prefix}{mnemonic}{width}.v {self._name(register)}"
        if not slot:
            return [f"{transfer}, (a{general + 1})"]
        return [*_add("t0", f"a{general + 1}", slot * self.vector_bytes), f"{transfer}, (t0)"]

    def _name(self, register: int) -> str:
        return f"v{register * self._target.lmul}"
