"""Everything that is settled before a kernel runs: the machine, its threads and the goals."""

from dataclasses import dataclass

from msgspec.structs import replace

from carmtui.bench.building import emulated_isas, find_tools, register_lengths
from carmtui.bench.goals import Goal, plan_goals
from carmtui.bench.options import BenchOptions, check_options, idle_options
from carmtui.bench.targets import choose_isas, choose_targets, unusable_isa
from carmtui.kernels.harness import Tools
from carmtui.kernels.isas import ARCH_OF_ISA, SCALABLE_ISAS
from carmtui.kernels.spec import Target
from carmtui.machine.config import with_cache_sizes
from carmtui.machine.config_file import load_config
from carmtui.machine.detect import detect_machine
from carmtui.machine.placement import Placement, place_threads
from carmtui.model.display import storable
from carmtui.model.machine import Machine


@dataclass(frozen=True)
class Setting:
    options: BenchOptions
    machine: Machine
    placements: list[Placement]
    goals: list[Goal]  # without working sets
    widest: Target | None  # of the machine, whatever was chosen
    notes: list[str]


def configured_machine(options: BenchOptions) -> Machine:
    config = load_config(options.config) if options.config else None
    machine = detect_machine(
        with_cache_sizes(config, options.l1_size, options.l2_size, options.l3_size)
    )
    return replace(machine, name=storable(options.name or machine.name))


def settle(
    options: BenchOptions, machine: Machine, lengths: dict[str, int], must_run: bool
) -> Setting:
    """`lengths` are the registers of the scalable ISAs, in bytes. Raises `InputError`."""
    check_options(options)
    placements = {
        placement.cpus: placement
        for threads in options.threads
        for placement in place_threads(machine, threads, options.interleaved)
    }
    isas = choose_isas(options, machine, must_run)
    targets, target_notes = choose_targets(options, isas, lengths)
    goals, goal_notes = plan_goals(options, targets)
    notes = list(idle_options(options).values())
    if options.interleaved and len(machine.numa_nodes) < 2:
        notes.append("--interleaved changes nothing here: the usable CPUs are in one NUMA node.")
    known = [isa for isa in machine.isas if isa in lengths or isa not in SCALABLE_ISAS]
    widest = Target(known[-1], "dp", lengths.get(known[-1])) if known else None
    notes += target_notes + goal_notes
    return Setting(options, machine, list(placements.values()), goals, widest, notes)


def settle_with_tools(options: BenchOptions, must_run: bool = True) -> tuple[Setting, Tools]:
    """Asks the compiler, and the emulator if there is one."""
    machine = configured_machine(options)
    if not options.emulator:
        choose_isas(options, machine, must_run)  # bad input is named before any tool can fail
    tools, arch = find_tools(options, machine)
    if tools.emulator:
        isas = emulated_isas(tools, arch, machine.cpus[0])
        machine = replace(machine, arch=arch, isas=isas, hardware_id=None)
    return settle(options, machine, register_lengths(tools, machine), must_run), tools


def refuse_unknown_isas(typed: str) -> None:
    for word in typed.replace(",", " ").split():
        if word.lower() not in ("auto", *ARCH_OF_ISA):
            raise unusable_isa(word, detect_machine())
