"""Made-up runs with round figures."""

from carmtui.model.machine import Cache, Machine
from carmtui.model.point import FlopGroup, Point
from carmtui.model.roof import Roof
from carmtui.model.run import Run

AWKWARD_NAMES = ["node[/x]", "a/b", "$x$", "<b>", "=1+1", "node[01-04]", "operator[]", "\x1b[31m"]
LANES = {"scalar": 1, "sse": 2, "avx2": 4, "avx512": 8}
MIXES = [(2, 1), (1, 1), (1, 0), (0, 1)]


def machine(name="node"):
    caches = (
        Cache(level="L1", size_bytes=32 << 10, instances=2),
        Cache(level="L2", size_bytes=1 << 20, instances=2),
        Cache(level="L3", size_bytes=32 << 20, instances=1),
    )
    return Machine(name=name, arch="x86_64", cpus=(0, 1), cores=2, isas=tuple(LANES), caches=caches)


def roofs(isa="avx512", precision="dp", threads=1):
    """With AVX-512 on one thread: 64, 128 and 192 GFLOP/s; 640, 320, 160 and 40 GB/s."""
    lanes = LANES[isa]
    common = {"isa": isa, "precision": precision, "threads": threads, "spread": 0.01}
    peak = 8.0 * lanes * threads * (2 if precision == "sp" else 1)
    compute = [
        Roof(kind="compute", op=op, gflops=peak * factor, samples=(peak * factor,), **common)
        for op, factor in (("add", 1), ("fma", 2), ("fma+add", 3))
    ]
    levels = {
        "L1": (80.0 * lanes, 16 << 10),
        "L2": (min(60.0 * lanes, 320.0), 256 << 10),
        "L3": (min(50.0 * lanes, 160.0), 8 << 20),
        "DRAM": (40.0, 512 << 20),
    }
    memory = [
        Roof(
            kind="memory",
            level=level,
            loads=loads,
            stores=stores,
            working_set_bytes=size,
            gbps=gbps * threads * (1 if loads else 0.5),
            samples=(gbps, gbps * 0.99),
            **common,
        )
        for level, (gbps, size) in levels.items()
        for loads, stores in MIXES
    ]
    return (*compute, *memory)


def point(name="triad", ai=1 / 12, gflops=3.0, isa="avx512", op="fma", **fields):
    flops = 3_000_000_000
    size = round(flops / ai)
    defaults = {
        "scope": "region",
        "flops": flops,
        "bytes": size,
        "load_bytes": size - size // 3,
        "store_bytes": size // 3,
        "time_s": flops / gflops / 1e9,
        "isa": isa,
        "precision": "dp",
        "threads": 1,
        "flop_groups": (FlopGroup(precision="dp", isa=isa, op=op, flops=flops),),
    }
    return Point(name=name, **defaults | fields)


def all_roofs(threads=1):
    return tuple(roof for isa in LANES for roof in roofs(isa, threads=threads))


def bench_run(name="node", **fields):
    return Run(
        **{"kind": "bench", "name": name, "machine": machine(name), "roofs": all_roofs()} | fields
    )


def analyze_run(name="app", points=None, **fields):
    points = tuple(points or (point(name, scope="program", gflops=2.0), point()))
    defaults = {"machine": machine(), "roofs": all_roofs(), "command": (f"./{name}",)}
    return Run(kind="analyze", name=name, backend="builtin", points=points, **defaults | fields)
