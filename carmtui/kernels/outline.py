"""The outline that every kernel follows, on every architecture.

    load every register from the first image
    for each pass:
        point at the start of each stream
        for each step: the body, then advance the streams
    store every register to the second image

The images set the operands without any ISA's own constants, and show tests what was computed.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from carmtui.kernels.body import OPERAND, Compute, Instruction, Load, Store, loop_body
from carmtui.kernels.dialect import MAX_STREAMS, Dialect
from carmtui.kernels.isas import dialect_for
from carmtui.kernels.spec import Spec

# The kernel's arguments, as in harness.c: the streams come first. The same numbers name the
# general registers that hold the streams and the two counters.
_STEPS, _PASSES, _IMAGE_IN, _IMAGE_OUT = range(MAX_STREAMS, MAX_STREAMS + 4)

NO_EXECUTABLE_STACK = '.section .note.GNU-stack, "", %progbits'


@dataclass(frozen=True)
class Kernel:
    """Counts are for one step of the inner loop, and come from the body that was written out."""

    spec: Spec
    assembly: str
    body: tuple[Instruction, ...]
    registers: int
    vector_bytes: int
    flops: int  # or integer operations
    load_bytes: int
    store_bytes: int
    stream_bytes: tuple[int, ...]  # how far each stream advances

    @property
    def bytes(self) -> int:
        return self.load_bytes + self.store_bytes


@functools.cache
def generate(spec: Spec) -> Kernel:
    dialect = dialect_for(spec.target)
    body = loop_body(spec, dialect)
    accesses = [access for access in body if not isinstance(access, Compute)]
    slots = {access.stream: access.slot + 1 for access in sorted(accesses, key=lambda a: a.slot)}
    advances = [slots[stream] for stream in sorted(slots)]
    lanes = dialect.vector_bytes // spec.target.element_bytes
    flops = lanes * sum(2 if i.op == "fma" else 1 for i in body if isinstance(i, Compute))
    load_bytes = dialect.vector_bytes * sum(isinstance(access, Load) for access in accesses)
    store_bytes = dialect.vector_bytes * sum(isinstance(access, Store) for access in accesses)
    counts = f"a step: {flops} operations, {load_bytes} bytes loaded, {store_bytes} bytes stored"
    return Kernel(
        spec=spec,
        assembly=function(spec.name, counts, _loops(spec, dialect, body, advances)),
        body=tuple(body),
        registers=dialect.registers,
        vector_bytes=dialect.vector_bytes,
        flops=flops,
        load_bytes=load_bytes,
        store_bytes=store_bytes,
        stream_bytes=tuple(advance * dialect.vector_bytes for advance in advances),
    )


def sources(kernels: Iterable[Kernel]) -> dict[str, str]:
    """A file for each ISA and precision, as one's directives must not reach the next."""
    files: dict[str, list[str]] = {}
    for kernel in kernels:
        files.setdefault(f"{Spec(kernel.spec.target).name}.s", []).append(kernel.assembly)
    return {name: "\n".join(parts) for name, parts in files.items()}


def _loops(spec: Spec, dialect: Dialect, body: list[Instruction], advances: list[int]) -> list[str]:
    next_pass, next_step = f".L{spec.name}_pass", f".L{spec.name}_step"
    streaming = spec.pattern is not None and spec.pattern.streaming
    lines = [*dialect.enter(), "/* operands and accumulators */", *dialect.fetch(0, _IMAGE_IN)]
    for register in range(dialect.registers):
        lines += dialect.load(register, 0, register)
    lines += [*dialect.fetch(_PASSES, _PASSES), f"{next_pass}:"]
    for general in (*range(len(advances)), _STEPS):
        lines += dialect.fetch(general, general)
    lines += [".p2align 6", f"{next_step}:"]
    for instruction in body:
        match instruction:
            case Load(register, stream, slot):
                lines += dialect.load(register, stream, slot)
            case Store(stream, slot):
                lines += dialect.store(OPERAND, stream, slot, streaming)
            case Compute(op, accumulator, operand):
                lines += dialect.compute(op, accumulator, operand)
    for stream, slots in enumerate(advances):
        lines += dialect.advance(stream, slots)
    lines += [*dialect.repeat(_STEPS, next_step), *dialect.repeat(_PASSES, next_pass)]
    lines += ["/* results */", *dialect.fetch(0, _IMAGE_OUT)]
    for register in range(dialect.registers):
        lines += dialect.store(register, 0, register, False)
    return [*lines, *dialect.leave()]


def function(name: str, comment: str, code: list[str]) -> str:
    """An assembly file, or part of one, that defines a global function."""
    lines = [
        f"/* {comment} */",
        NO_EXECUTABLE_STACK,
        ".text",
        f".globl {name}",
        f".type {name}, %function",
        ".p2align 6",
        f"{name}:",
        *code,
        f".size {name}, . - {name}",
    ]
    return "".join(f"{line}\n" if line.endswith(":") else f"    {line}\n" for line in lines)
