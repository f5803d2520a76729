"""Building the kernels, and finding out what the compiler, the CPU and an emulator can do."""

import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace

from carmtui import toolchain
from carmtui.bench.options import BenchOptions
from carmtui.errors import InputError, MeasurementError
from carmtui.kernels.harness import (
    Harness,
    IllegalInstruction,
    Job,
    Program,
    Tools,
    build_program,
    harness_object,
)
from carmtui.kernels.isas import ISAS_OF_ARCH, SCALABLE_ISAS, vector_length_probe
from carmtui.kernels.outline import function, generate, sources
from carmtui.kernels.spec import Spec, Target
from carmtui.machine.probe import machine_code
from carmtui.model.machine import Machine

_ARCH_OF_ELF_MACHINE = {62: "x86_64", 183: "aarch64", 243: "riscv64"}
_PROBE_BUFFER_BYTES = 1 << 20


def find_tools(options: BenchOptions, machine: Machine) -> tuple[Tools, str]:
    """Also the architecture that the compiler builds for."""
    tools = Tools(toolchain.choose_compiler(options.cc), _emulator_words(options.emulator))
    header = harness_object(tools).read_bytes()[:20]
    arch = _ARCH_OF_ELF_MACHINE.get(int.from_bytes(header[18:], "little"))
    if arch is None:
        raise MeasurementError(
            f"The compiler '{tools.compiler}' builds for none of: {', '.join(ISAS_OF_ARCH)}."
        )
    if arch != machine.arch and not tools.emulator:
        raise InputError(
            f"The compiler '{tools.compiler}' builds for {arch}, and this is {machine.arch}.",
            f"Add an emulator, as in: --emulator qemu-{arch}",
        )
    return replace(tools, static=arch != machine.arch), arch


def _emulator_words(emulator: str | None) -> tuple[str, ...]:
    try:
        words = tuple(shlex.split(emulator or ""))
    except ValueError as error:
        raise InputError(f"--emulator is not a command: {error}.") from error
    if words and not shutil.which(words[0]):
        raise InputError(f"The emulator '{words[0]}' was not found.")
    return words


def emulated_isas(tools: Tools, arch: str, cpu: int) -> tuple[str, ...]:
    """Tried as machine code, so that the answer does not depend on the assembler."""
    names = {isa: "try_" + isa.replace(".", "") for isa in ISAS_OF_ARCH[arch]}
    code = [
        function(name, isa, [f".byte {byte}" for byte in bytes.fromhex(machine_code(arch, isa))])
        for isa, name in names.items()
    ]
    program = build_program(tools, {"probes.s": "".join(code)}, list(names.values()))
    failing = _illegal(program, cpu, [Job(name) for name in names.values()])
    return tuple(isa for isa, name in names.items() if name not in failing)


def register_lengths(tools: Tools, machine: Machine) -> dict[str, int]:
    """In bytes, for each scalable ISA of the machine that the assembler knows."""
    lengths = {}
    for isa in set(machine.isas) & set(SCALABLE_ISAS):
        code = function("register_bytes", isa, vector_length_probe(isa))
        try:
            program = build_program(tools, {"length.s": code}, ["register_bytes"])
        except toolchain.CompileError:
            continue  # its kernels fail in the same way, and that is reported
        with Harness(program, machine.cpus[:1], _PROBE_BUFFER_BYTES) as harness:
            lengths[isa] = harness.run([Job("register_bytes")])[0].returned
    return lengths


def build_kernels(tools: Tools, specs: Sequence[Spec], cpu: int) -> tuple[Program, dict[Spec, str]]:
    """The program, and for each kernel that cannot be used, a sentence that says why."""
    unusable: dict[Spec, str] = {}
    try:
        program = _link(tools, specs)
    except toolchain.CompileError:
        for target in dict.fromkeys(spec.target for spec in specs):
            own = [spec for spec in specs if spec.target == target]
            if problem := _assembler_problem(tools, target, own):
                unusable |= dict.fromkeys(own, problem)
        if len(unusable) in (0, len(specs)):
            raise
        program = _link(tools, [spec for spec in specs if spec not in unusable])

    # An ISA's name does not promise every instruction: FMA, bf16 and some integers are extras.
    built = {spec.name: spec for spec in specs if spec not in unusable}
    samples = {(spec.target, spec.ops): spec for spec in built.values() if not spec.pattern}
    illegal = _illegal(program, cpu, [Job(spec.name) for spec in samples.values()])
    lacking = {(built[name].target, built[name].ops) for name in illegal}
    for spec in built.values():
        if (spec.target, spec.ops) in lacking:
            what = f"{spec.target.isa} {spec.target.precision} {'+'.join(dict.fromkeys(spec.ops))}"
            unusable[spec] = f"{what} is skipped: this CPU lacks its instruction."
    return program, unusable


def _link(tools: Tools, specs: Sequence[Spec]) -> Program:
    return build_program(tools, sources(map(generate, specs)), [spec.name for spec in specs])


def _assembler_problem(tools: Tools, target: Target, specs: Iterable[Spec]) -> str | None:
    try:
        toolchain.build(tools.compiler, sources(map(generate, specs)), ["-c"], "kernels.o")
    except toolchain.CompileError as error:
        lines = error.cause.splitlines()
        reason = next((line for line in lines if "error" in line.lower()), lines[-1])
        return f"{target.isa} {target.precision} is skipped: the assembler refuses it ({reason})."
    return None


def _illegal(program: Program, cpu: int, jobs: Sequence[Job]) -> set[str]:
    """The functions that trap. Each trap ends the harness, so the rest get a new one."""
    found, waiting = set(), list(jobs)
    while waiting:
        with Harness(program, [cpu], _PROBE_BUFFER_BYTES) as harness:
            try:
                while waiting:
                    harness.run(waiting[-1:])
                    waiting.pop()
            except IllegalInstruction:
                found.add(waiting.pop().function)
    return found
