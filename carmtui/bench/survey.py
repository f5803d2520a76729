"""Checking the stated cache sizes against a quick bandwidth curve, before any roof is measured."""

from collections.abc import Sequence

from msgspec.structs import replace

from carmtui.bench.cliffs import corrections, find_cliffs
from carmtui.bench.goals import Goal
from carmtui.bench.options import BenchOptions
from carmtui.bench.sampling import Contest, Layout, Sampler
from carmtui.bench.working_sets import size_ladder
from carmtui.kernels.harness import Harness, Program
from carmtui.kernels.patterns import patterns
from carmtui.kernels.spec import Spec, Target
from carmtui.machine.memory import free_memory
from carmtui.machine.topology import restrict
from carmtui.model.display import size
from carmtui.model.machine import Cache, CpuSet, Machine

_TOP_BYTES = 192 << 20  # twice the largest L3 whose cliff is plain to see from one core
_VISITS = 6
_SAMPLING = BenchOptions(num_runs=3 * _VISITS)


def survey_spec(target: Target) -> Spec:
    return Spec(target, (), patterns(1, 0)[0])


def survey(machine: Machine, cpu: int, program: Program, spec: Spec) -> tuple[Machine, list[str]]:
    """The machine with the sizes that `cpu` really sees, and a note on each that changed."""
    stated = {c.level: c.size_bytes for c in machine.caches_of(cpu) if c.size_bytes}
    measured = _measure_sizes(stated, cpu, program, spec)
    kind = next((kind for kind in machine.core_kinds if cpu in kind.cpus), None)
    notes = []
    for level, size_bytes in measured.items():
        machine = _with_size(machine, kind.cpus if kind else machine.cpus, level, size_bytes)
        cache = f"The {level} size" + (f" of the {kind.name} cores" if kind else "")
        cause = "is missing"
        if level in stated:
            cause = f"is stated as {size(stated[level])}, which contradicts the measured bandwidth"
        notes.append(f"{cache} {cause}. It is taken from the curve as {size(size_bytes)}.")
    return machine, notes


def _measure_sizes(
    stated: dict[str, int], cpu: int, program: Program, spec: Spec
) -> dict[str, int]:
    """One visit confirms sizes that are right. Overruling one takes several."""
    free = free_memory()
    sizes = size_ladder(min(_TOP_BYTES, free.size_bytes // 2) if free else _TOP_BYTES)
    contests = {
        size_bytes: Contest(Goal("curve", (spec,), working_sets=(size_bytes,)), _SAMPLING)
        for size_bytes in sizes
    }
    layout = Layout(contests.values())
    with Harness(program, [cpu], layout.buffer_bytes) as harness:
        sampler = Sampler(harness, layout, threads=1)
        for _ in range(_VISITS):
            sampler.visit(list(contests.values()))
            curve = {size_bytes: c.winner.work_per_s for size_bytes, c in contests.items()}
            measured = corrections(stated, find_cliffs(curve))
            if not measured and stated:
                break
    return measured


def _with_size(machine: Machine, cpus: CpuSet, level: str, size_bytes: int) -> Machine:
    """Only for the instances that `cpus` use: another kind of core has sizes of its own."""
    instances = [(cache, shared) for cache in machine.caches for shared in cache.cpu_sets]
    if not any(cache.level == level for cache in machine.caches_of(cpus[0])):
        unlisted = Cache(level=level, size_bytes=None)
        instances += [(unlisted, shared) for shared in _usual_sharing(machine, cpus, level)]
    alike: dict[Cache, list[CpuSet]] = {}
    for cache, shared in sorted(instances, key=lambda instance: instance[0].level):
        if cache.level == level and not set(shared).isdisjoint(cpus):
            cache = replace(cache, size_bytes=size_bytes, ways=None)
        alike.setdefault(replace(cache, instances=None, cpu_sets=()), []).append(shared)
    caches = tuple(replace(cache, cpu_sets=tuple(shared)) for cache, shared in alike.items())
    return restrict(replace(machine, caches=caches), machine.cpus)


def _usual_sharing(machine: Machine, cpus: Sequence[int], level: str) -> tuple[CpuSet, ...]:
    own = restrict(machine, cpus)
    return (own.socket_cpus or (own.cpus,)) if level == "L3" else own.core_cpus
