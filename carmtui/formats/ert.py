"""`roofline.json` of the Empirical Roofline Toolkit."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from carmtui.formats import names
from carmtui.formats.found import UNKNOWN_MACHINE, UNNAMED, imported_run
from carmtui.formats.source import Source
from carmtui.model.machine import Machine
from carmtui.model.roof import Roof
from carmtui.model.run import Run

_Count = Annotated[int, Meta(ge=1, le=1 << 15)]


class _Metadata(Struct, rename=str.upper):
    hostname: str | list[Any] | None = None
    mpi_procs: _Count | None = None
    openmp_threads: _Count | None = None
    config: dict[str, list[Any]] = {}


class _Figures(Struct):
    data: list[tuple[str, Annotated[float, Meta(ge=0, lt=1e15)]]] = []
    metadata: _Metadata = field(default_factory=_Metadata)


class _Section(Struct):
    gbytes: _Figures = field(default_factory=_Figures)
    gflops: _Figures = field(default_factory=_Figures)
    metadata: _Metadata = field(default_factory=_Metadata)


class _File(Struct):
    empirical: _Section
    spec: _Section = field(default_factory=_Section)


def recognises(source: Source) -> bool:
    return source.is_json_with(r'"empirical"\s*:')


def read(source: Source) -> list[Run]:
    file = source.json(_File)
    measured, shared = file.empirical, file.empirical.metadata
    # The kernel loads and stores each element once.
    memory = [
        replace(r, loads=1, stores=1) for r in _roofs(measured.gbytes, shared, names.memory_roof)
    ]
    roofs = [*_roofs(measured.gflops, shared, names.compute_roof), *memory]
    if not roofs:
        raise source.refusal("it holds no measured roofs")
    hostname = shared.hostname[0] if isinstance(shared.hostname, list) and shared.hostname else None
    name = str(hostname or shared.hostname or UNNAMED)
    machine = Machine(name=name, hostname=name) if name else UNKNOWN_MACHINE
    return [imported_run("ert", name=name, machine=machine, roofs=roofs, notes=_notes(file))]


def _roofs(
    figures: _Figures, shared: _Metadata, make: Callable[[str, float], Roof]
) -> Iterator[Roof]:
    ranks = figures.metadata.mpi_procs or shared.mpi_procs
    each = figures.metadata.openmp_threads or shared.openmp_threads
    threads = (ranks or 1) * (each or 1) if ranks or each else None
    precisions = shared.config.get("ERT_PRECISION", [])
    built_for = names.precision(str(precisions[0])) if len(precisions) == 1 else None
    for label, rate in figures.data:
        if rate:
            roof = make(label, rate)
            yield replace(roof, threads=threads, precision=roof.precision or built_for)


def _notes(file: _File) -> Iterator[str]:
    if str(file.empirical.metadata.config.get("ERT_GPU")) in ("['True']", "[True]"):
        yield "These are the roofs of a GPU."
    typed = [f"{label} {rate:g} GB/s" for label, rate in file.spec.gbytes.data]
    typed += [f"{rate:g} GFLOP/s" for _, rate in file.spec.gflops.data]
    if typed:
        yield f"The file's specified figures, which are not measured: {', '.join(typed)}."
