"""`benchmarks.jsonl` and `applications.jsonl` of carm-roofline."""

from collections.abc import Iterator
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from carmtui.formats import names
from carmtui.formats.carm_tables import is_counter_method, machine_named, seconds
from carmtui.formats.found import imported_run
from carmtui.formats.source import Source
from carmtui.model.machine import Cache, Machine
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.model.run import Run

T = TypeVar("T")
# In these files 0 stands for a figure that was not measured.
_Figure = Annotated[float, Meta(ge=0, lt=1e19)] | None
_Count = Annotated[int, Meta(ge=0, lt=1 << 62)] | None


class _MixedPoint(Struct):
    arithmetic_intensity: _Figure
    performance_gops: _Figure
    time_seconds: _Figure = None


class _Kernel(Struct):
    type: Literal["arithmetic", "memory", "mixed"]
    machine: str = ""
    isa: str | None = None
    data_type: str | None = None
    num_threads: _Count = None
    operation: str | None = None
    performance_gops: _Figure = None
    cache_level: str | None = None
    memory_level_name: str | None = None
    num_loads: _Count = None
    num_stores: _Count = None
    working_set_bytes: _Count = None  # of all threads
    bandwidth_gbps: _Figure = None
    points: list[_MixedPoint] = []


class _Metadata(Struct):
    name: str | None = None
    method: str | None = None
    isa: str | None = None
    precision: str | None = None


class _Measured(Struct):
    label: str
    total_flops: _Figure = None
    total_bytes: _Figure = None
    runtime_s: _Figure = None
    num_threads: _Count = None
    arithmetic_intensity: _Figure = None
    flops_per_second: _Figure = None


class _Application(Struct):
    metadata: _Metadata
    points: list[_Measured]


class _Level(Struct):
    name: str
    size_bytes: _Count = None
    instances: _Count = None


class _MachineFile(Struct):
    memory_levels: list[_Level]
    arch: str | None = None
    model_name: str | None = None


def recognises_benchmarks(source: Source) -> bool:
    return source.is_json_with(r'"type"\s*:\s*"(arithmetic|memory|mixed)"')


def recognises_applications(source: Source) -> bool:
    return source.is_json_with(r'"total_flops"\s*:')


def recognises_machine(source: Source) -> bool:
    return source.is_json_with(r'"memory_levels"\s*:')


def read_benchmarks(source: Source) -> list[Run]:
    kernels = list(_records(source, _Kernel))
    machines = dict.fromkeys(kernel.machine for kernel in kernels)
    return [_benchmark_run(source, [k for k in kernels if k.machine == name]) for name in machines]


def _benchmark_run(source: Source, kernels: list[_Kernel]) -> Run:
    roofs: list[Roof] = []
    curve: list[Roof] = []
    for kernel in kernels:
        if roof := _roof(kernel):
            (curve if (kernel.memory_level_name or "").startswith("sweep") else roofs).append(roof)
    points = names.numbered([point for kernel in kernels for point in _mixed_points(kernel)])
    if not (roofs or curve or points):
        raise source.refusal("it holds no measured figures")
    machine = _machine(source, kernels[0].machine)
    return imported_run("carm-jsonl", machine=machine, roofs=roofs, curve=curve, points=points)


def _roof(kernel: _Kernel) -> Roof | None:
    threads = kernel.num_threads or None
    isa, precision = names.isa(kernel.isa), names.precision(kernel.data_type)
    setting = Roof(kind="compute", isa=isa, precision=precision, threads=threads)
    if kernel.type == "arithmetic" and kernel.performance_gops:
        return replace(setting, op=kernel.operation, gflops=kernel.performance_gops)
    if kernel.type == "memory" and kernel.bandwidth_gbps:
        return replace(
            setting,
            kind="memory",
            level=kernel.cache_level,
            loads=kernel.num_loads,
            stores=kernel.num_stores,
            working_set_bytes=(kernel.working_set_bytes or 0) // (threads or 1) or None,
            gbps=kernel.bandwidth_gbps,
        )
    return None


def _mixed_points(kernel: _Kernel) -> Iterator[Point]:
    for point in kernel.points:
        if point.arithmetic_intensity and point.performance_gops:
            intensity = f"{point.arithmetic_intensity:.3g}"
            yield Point(
                scope="loop",
                name=f"mixed {kernel.cache_level} {kernel.operation} at {intensity} FLOP/byte",
                ai=point.arithmetic_intensity,
                gflops=point.performance_gops,
                time_s=point.time_seconds or None,
                isa=names.isa(kernel.isa),
                precision=names.precision(kernel.data_type),
                threads=kernel.num_threads or None,
            )


def read_applications(source: Source) -> list[Run]:
    """A run for each line, so that importing a file that has grown stores only what is new."""
    machine = _machine(source, source.folder_name)
    runs = []
    for application in _records(source, _Application):
        counted = [p for p in application.points if p.total_flops or p.flops_per_second]
        points = names.numbered([_point(application, measured) for measured in counted])
        if points:
            name = application.metadata.name or points[0].name
            runs.append(imported_run("carm-jsonl", name=name, machine=machine, points=points))
    if not runs:
        raise source.refusal("it has no FLOP counts")
    return runs


def _point(application: _Application, measured: _Measured) -> Point:
    metadata = application.metadata
    return Point(
        scope="program" if len(application.points) == 1 else "region",
        name=measured.label,
        flops=round(measured.total_flops or 0) or None,
        bytes=round(measured.total_bytes or 0) or None,
        time_s=seconds(measured.runtime_s, metadata.method or ""),
        ai=measured.arithmetic_intensity or None,
        gflops=(measured.flops_per_second or 0) / 1e9 or None,
        estimated=is_counter_method(metadata.method or ""),
        isa=names.isa(metadata.isa),
        precision=names.precision(metadata.precision),
        threads=measured.num_threads or None,
    )


def _records(source: Source, shape: type[T]) -> Iterator[T]:
    decoder = msgspec.json.Decoder(shape, strict=False)
    for number, line in enumerate(source.text().split("\n"), 1):
        if line.strip():
            try:
                yield decoder.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise source.refusal(f"line {number} is cut off or damaged: {error}") from error


def _machine(source: Source, name: str) -> Machine:
    """With the caches from the `machine.json` beside the file."""
    beside = Source(source.path.with_name("machine.json"))
    if not beside.path.is_file() or not recognises_machine(beside):
        return machine_named(name)
    file = beside.json(_MachineFile)
    caches = tuple(
        Cache(level=level.name, size_bytes=level.size_bytes or None, instances=level.instances)
        for level in file.memory_levels
        if level.name != "DRAM"
    )
    return replace(machine_named(name), arch=file.arch, cpu_model=file.model_name, caches=caches)
