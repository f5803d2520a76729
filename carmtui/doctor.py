"""What works on this machine, and the remedy for what does not."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from carmtui import toolchain
from carmtui.analyzers.backend import Settings
from carmtui.analyzers.options import BACKENDS
from carmtui.analyzers.steps import load_backend
from carmtui.bench.building import build_kernels, find_tools, register_lengths
from carmtui.bench.options import BenchOptions
from carmtui.errors import CarmError, MeasurementError
from carmtui.kernels.spec import Spec, Target
from carmtui.machine.detect import detect_machine
from carmtui.machine.summary import missing_caches_note
from carmtui.model import display
from carmtui.model.machine import Machine
from carmtui.store import Store

_BACKEND_GIVES = {
    "builtin": "Exact counts, with functions and loops.",
    "dynamorio": "Exact counts, with functions and loops.",
    "sde": "Exact counts of the program and its marked regions.",
    "papi": "Hardware counters, with estimated bytes.",
    "perf": "Hardware counters, with estimated bytes.",
}


class Check(Struct, frozen=True):
    name: str
    works: bool
    detail: str
    remedy: str | None = None


def check_all(store: Store, compiler: str | None = None) -> list[Check]:
    machine = detect_machine()
    options = BenchOptions(cc=compiler)
    building = _check("compiler", partial(_compiler, options, machine))
    isas = partial(_isas, options, machine) if building.works else partial(_untried_isas, machine)
    return [
        building,
        _check("isas", isas),
        _check("caches", partial(_caches, machine)),
        *check_backends(compiler),
        _check("store", partial(_store, store)),
    ]


def check_backends(compiler: str | None = None) -> list[Check]:
    """The most exact first, as `auto` tries them."""
    settings = Settings(toolchain.choose_compiler(compiler))
    checks: list[Check] = []
    for name in BACKENDS:
        is_first = not any(check.works for check in checks)
        checks.append(_check(name, partial(_backend, name, settings, is_first)))
    return checks


def _check(name: str, describe: Callable[[], str]) -> Check:
    try:
        return Check(name, True, display.storable(describe()))
    except CarmError as error:
        return Check(name, False, display.storable(error.cause), error.remedy)


def _compiler(options: BenchOptions, machine: Machine) -> str:
    tools, _ = find_tools(options, machine)
    return toolchain.compiler_version(tools.compiler)


def _isas(options: BenchOptions, machine: Machine) -> str:
    """Builds and runs a kernel for each."""
    tools, _ = find_tools(options, machine)
    lengths = register_lengths(tools, machine)
    specs = [Spec(Target(isa, "dp", lengths.get(isa)), ops=("add",)) for isa in machine.isas]
    _, unusable = build_kernels(tools, specs, machine.cpus[0])
    usable = ", ".join(spec.target.isa for spec in specs if spec not in unusable)
    if unusable:
        raise MeasurementError(
            f"Only {usable}. {' '.join(unusable.values())}",
            "Load a newer compiler and binutils, or name one with --cc.",
        )
    return usable


def _untried_isas(machine: Machine) -> str:
    raise MeasurementError(
        f"The CPU has {', '.join(machine.isas)}, but no kernel can be built.",
        "Mend the compiler first.",
    )


def _caches(machine: Machine) -> str:
    if note := missing_caches_note(machine):
        raise MeasurementError(note, "Give them in a configuration: carmtui bench CONFIG")
    return ", ".join(f"{cache.level} {display.size(cache.size_bytes)}" for cache in machine.caches)


def _backend(name: str, settings: Settings, is_first: bool) -> str:
    load_backend(name).check(settings)
    return _BACKEND_GIVES[name] + " `auto` picks this one." * is_first


def _store(store: Store) -> str:
    store.check_writable()
    entries, damaged = store.listing()
    if damaged:
        raise CarmError(
            f"{display.plural(len(damaged), 'file')} cannot be read. {damaged[0].cause}",
            damaged[0].remedy or "Delete a damaged run with: carmtui rm ID",
        )
    return f"{store.path}: writable, {display.plural(len(entries), 'run')}."
