"""Which ISAs and precisions to measure, and with how much of each register."""

from collections.abc import Mapping, Sequence

from carmtui.bench.options import BenchOptions
from carmtui.errors import InputError
from carmtui.kernels.isas import ARCH_OF_ISA, RVV_ISAS, SCALABLE_ISAS
from carmtui.kernels.spec import Target
from carmtui.model.machine import Machine

_SHORTEST_REGISTER_BYTES = 16  # that SVE and RVV allow
_LONGEST_SVE_BYTES = 256


def choose_isas(options: BenchOptions, machine: Machine, must_run: bool) -> tuple[str, ...]:
    if options.isa == ("auto",):
        if not machine.isas:
            raise InputError(f"There are no kernels that run on this {machine.arch} machine.")
        return machine.isas
    for isa in options.isa:
        if isa not in ARCH_OF_ISA or (must_run and isa not in machine.isas):
            raise unusable_isa(isa, machine)
    return options.isa


def unusable_isa(isa: str, machine: Machine) -> InputError:
    usable = f"The usable ISAs are: {', '.join(machine.isas)}."
    if isa not in ARCH_OF_ISA:
        return InputError(f"There is no ISA named '{isa}'.", usable)
    if ARCH_OF_ISA[isa] == machine.arch:
        return InputError(f"This CPU does not run {isa}.", usable)
    return InputError(
        f"{isa} is for {ARCH_OF_ISA[isa]}, and this is {machine.arch}.",
        f"{usable} Others run with --cc and --emulator.",
    )


def choose_targets(
    options: BenchOptions, isas: Sequence[str], hardware_bytes: Mapping[str, int]
) -> tuple[list[Target], list[str]]:
    """With notes. `hardware_bytes` has the register length of the scalable ISAs that run here."""
    notes = [
        *_check_use("--vector-length", options.vector_length, isas, SCALABLE_ISAS),
        *_check_use("--vector-lmul", options.vector_lmul, isas, RVV_ISAS),
    ]
    targets: list[Target] = []
    for isa in isas:
        lmul = (options.vector_lmul or 1) if isa in RVV_ISAS else 1
        register_bytes = None
        if isa in SCALABLE_ISAS:
            register_bytes = _register_bytes(options, isa, hardware_bytes.get(isa))
            grouped = f", in groups of {lmul}" if lmul > 1 else ""
            if isa in hardware_bytes or options.dry_run:  # else the assembler refuses the ISA
                bits = 8 * register_bytes
                notes.append(f"The {isa} kernels use {bits} bits a register{grouped}.")
        targets += [Target(isa, precision, register_bytes, lmul) for precision in options.precision]
    return targets, notes


def _check_use(
    flag: str, value: int | None, isas: Sequence[str], users: Sequence[str]
) -> list[str]:
    if value is None or set(isas) & set(users):
        return []
    problem = f"{flag} is for {', '.join(users)}, and has no effect on {', '.join(isas)}."
    if value != 1:  # the CARM Tool's default
        raise InputError(problem)
    return [problem]


def _register_bytes(options: BenchOptions, isa: str, hardware_bytes: int | None) -> int:
    if options.vector_length in (None, 1):  # to the CARM Tool, 1 means all of it
        return hardware_bytes or _SHORTEST_REGISTER_BYTES
    assert options.vector_length
    element_bytes = 4 if options.precision == ("sp",) else 8
    wanted = options.vector_length * element_bytes
    most = hardware_bytes or (_LONGEST_SVE_BYTES if isa == "sve" else wanted)
    if wanted > most:
        raise InputError(
            f"--vector-length {options.vector_length} is too long: "
            f"an {isa} register holds {most // element_bytes} such elements here."
        )
    if isa == "sve" and wanted % 8:
        raise InputError(
            f"--vector-length {options.vector_length} is odd, "
            "and the sve kernels load and store sp elements in pairs."
        )
    return wanted
