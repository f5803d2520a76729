"""Running kernels, and checking from memory and registers that they did the declared work."""

import os
from fractions import Fraction

import numpy as np

from carmtui.kernels.body import OPERAND, RECIPROCAL, Compute, Load
from carmtui.kernels.harness import Harness, Job, Tools, build_program
from carmtui.kernels.isas import dialect_for
from carmtui.kernels.outline import generate, sources
from carmtui.kernels.patterns import patterns
from carmtui.kernels.spec import Spec

STEPS, PASSES = 3, 2
GUARD_BYTES = 4096
TYPES = {"dp": "<f8", "sp": "<f4", "i8": "u1", "i16": "<u2", "i32": "<u4", "i64": "<u8"}


def all_specs(target):
    """Every operation, every pattern of several mixes, and mixed kernels at both extremes."""
    dialect = dialect_for(target)
    if not dialect.ops:
        return []
    ops = sorted(dialect.ops)
    specs = [Spec(target, (op,)) for op in ops]
    if {"fma", "add"} <= dialect.ops:
        specs += [Spec(target, ("fma", "add")), Spec(target, ("fma", "fma", "add"))]
    if {"mul", "add"} <= dialect.ops:
        specs.append(Spec(target, ("mul", "add")))
    for loads, stores in ((2, 1), (1, 1), (1, 0), (0, 1), (5, 1), (1, 3)):
        streaming = dialect.can_stream and stores > 0
        specs += [Spec(target, (), pattern) for pattern in patterns(loads, stores, streaming)]
    for op in ops:
        for ratio in (Fraction(1, 4), Fraction(3), Fraction(200)):
            specs.append(Spec(target, (op,), patterns(2, 1)[0], ratio))
    return specs


def check_kernels(specs, compiler="cc", emulator=()):
    """`emulator` is a sequence of words. The specs may differ in ISA and precision."""
    kernels = [generate(spec) for spec in specs]
    tools = Tools(compiler, tuple(emulator), static=bool(emulator))
    program = build_program(tools, sources(kernels), [spec.name for spec in specs])
    with Harness(program, [min(os.sched_getaffinity(0))], 8 << 20) as harness:
        for kernel in kernels:
            check_kernel(harness, kernel)


def check_kernel(harness, kernel):
    image = starting_registers(kernel)
    streams, end = [], 2 * (image.size + GUARD_BYTES)
    for stream_bytes in kernel.stream_bytes:
        streams.append(end)
        end += STEPS * stream_bytes + GUARD_BYTES
    # No byte of the noise equals a byte of the operand, so every stored byte shows.
    allowed = np.setdiff1d(np.arange(256, dtype="u1"), image[OPERAND])
    before = np.random.default_rng(1).choice(allowed, end)
    before[: image.size] = image.ravel()
    image_out = image.size + GUARD_BYTES
    job = Job(kernel.spec.name, tuple(streams), STEPS, PASSES, 0, image_out)

    harness.write(0, before.tobytes())
    harness.run([job])
    after = np.frombuffer(harness.read(0, end), "u1")

    expected, loaded = interpret(kernel, job, before, image)
    assert np.array_equal(after, expected), kernel.spec.name
    data = slice(image_out + image.size, None)
    assert np.count_nonzero(after[data] != before[data]) == STEPS * kernel.store_bytes
    assert np.count_nonzero(loaded) == STEPS * kernel.load_bytes
    assert loaded.max() <= PASSES, "a pass loads each byte at most once"
    check_flops(kernel, image, after[image_out : image_out + image.size].reshape(image.shape))


def lanes(registers, kernel):
    """A bf16 dot product accumulates in floats."""
    return registers.view(TYPES.get(kernel.spec.target.precision, "<f4"))


def starting_registers(kernel):
    """Values with which every result is exact, and every operation changes it."""
    target = kernel.spec.target
    image = np.zeros((kernel.registers, kernel.vector_bytes), "u1")
    values = lanes(image, kernel)
    values[:] = 1
    if target.precision == "bf16":
        image[OPERAND].view("<u2")[:] = 0x3F80  # 1.0
    elif {"mul", "div"} & set(kernel.spec.ops) and not target.is_integer:
        values[OPERAND] = values[RECIPROCAL] = 1 + 2**-10
    elif "mul" in kernel.spec.ops:
        values[OPERAND] = 3
    elif kernel.spec.ops == ("div",):
        values[:] = np.iinfo(values.dtype).max // 2
        values[OPERAND], values[RECIPROCAL] = 1, 2
    return image


def interpret(kernel, job, before, image):
    """The memory that the body should leave, and how often it loads each byte."""
    memory, registers = before.copy(), image.copy()
    values = lanes(registers, kernel)
    loaded = np.zeros(memory.size, int)
    is_bf16 = kernel.spec.target.precision == "bf16"
    for step in list(range(job.steps)) * job.passes:
        for instruction in kernel.body:
            if isinstance(instruction, Compute):
                operand = np.float32(1) if is_bf16 else values[instruction.operand]
                result = compute(instruction.op, values[instruction.accumulator], operand, is_bf16)
                values[instruction.accumulator] = result
                continue
            stream = instruction.stream
            start = job.streams[stream] + step * kernel.stream_bytes[stream]
            start += instruction.slot * kernel.vector_bytes
            place = slice(start, start + kernel.vector_bytes)
            if isinstance(instruction, Load):
                registers[instruction.register] = memory[place]
                loaded[place] += 1
            else:
                memory[place] = registers[OPERAND]
    memory[job.image_out : job.image_out + image.size] = registers.ravel()
    return memory, loaded


def compute(op, accumulator, operand, is_bf16):
    if op == "add":
        return accumulator + operand
    if op == "mul":
        return accumulator * operand
    if op == "div":
        return accumulator / operand if accumulator.dtype.kind == "f" else accumulator // operand
    return accumulator + operand * operand * (2 if is_bf16 else 1)


def check_flops(kernel, before, after):
    """Count the operations from how far the accumulators moved, without trusting the body."""
    if kernel.spec.target.is_integer or not kernel.spec.ops:
        return
    flops = 0
    accumulators = {i.accumulator: i.op for i in kernel.body if isinstance(i, Compute)}
    for register, op in accumulators.items():
        old, new = (lanes(image, kernel)[register].astype(float) for image in (before, after))
        if op in ("mul", "div"):
            flops += np.abs(np.round(np.log(new / old) / np.log1p(2**-10))).sum()
        elif op == "add":
            flops += np.round((new - old) / lanes(before, kernel)[OPERAND]).sum()
        else:
            flops += 2 * (new - old).sum()
    assert flops == STEPS * PASSES * kernel.flops, kernel.spec.name
