"""The cache simulator beside cachegrind: L1 misses, speed, threads and memory.

Cachegrind has two levels, so both tools get this machine's first and last. The simulator is also
timed with all levels, as it runs by default. Times are those of the simulated run, from the
program's start to its finished points.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from common import ROOT, heading, row, run

from carmtui.analyzers.cachesim.build import build_library
from carmtui.analyzers.launch import launching
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.analyzers.steps import count_program
from carmtui.events import ignore
from carmtui.machine.detect import detect_machine
from carmtui.toolchain import choose_compiler

SCALAR = ("-O2", "-fno-tree-vectorize")
FMA = ("-O3", "-mavx2", "-mfma")  # Valgrind cannot run AVX-512


class Workload(NamedTuple):
    title: str
    arguments: tuple
    flags: tuple
    speed_up: float  # the target


WORKLOADS = (
    Workload("stencil", ("stencil", 1000, 300), SCALAR, 2),
    Workload("matrix product", ("product", 300, 16), SCALAR, 2),
    Workload("matrix product with FMA", ("row_product", 256, 40), FMA, 10),
    Workload("random gather", ("gather", 4000, 3), SCALAR, 1),
    Workload("column walk", ("columns", 2000, 60), SCALAR, 1),
    Workload("column walk, 32 KiB stride", ("columns", 4096, 8), SCALAR, 1),
)


class Result(NamedTuple):
    seconds: float
    l1_misses: int


def build(folder: Path, *flags: str) -> Path:
    program = folder / "".join(("work", *flags))
    if not program.exists():
        run("cc", "-g", *flags, ROOT / "benchmarks" / "simulator.c", "-o", program)
    return program


def simulate(config: str, *command: object) -> Result:
    options = AnalyzeOptions(command=tuple(map(str, command)), cache_sim=config)
    start = time.perf_counter()
    with launching(options.command) as launcher:
        with launcher():  # the first launch is the timed run's, and shows its output
            pass
        points = count_program(options, "builtin", launcher, None, ignore).points
    return Result(time.perf_counter() - start, points[0].cache["L1"].misses)


def cachegrind(caches: tuple, *command: object) -> Result:
    first, last = (f"{c.size_bytes},{c.ways},{c.line_bytes}" for c in caches)
    usage = run(
        *("valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null"),
        *(f"--D1={first}", f"--LL={last}", *command),
        stderr=subprocess.STDOUT,
    )
    misses = re.search(r"D1  misses: +([\d,]+)", usage.stdout)[1]
    return Result(usage.seconds, int(misses.replace(",", "")))


def two_levels(folder: Path) -> tuple[tuple, str]:
    """The caches for both tools, and a file that describes them."""
    first, *_, last = detect_machine().caches
    sets = 1 << (last.size_bytes // (last.ways * last.line_bytes)).bit_length() - 1
    last = type(last)(
        level="L2",
        size_bytes=min(sets, 1 << 16) * last.ways * last.line_bytes,  # as cachegrind needs it
        ways=last.ways,
        line_bytes=last.line_bytes,
    )
    config = folder / "two-levels.toml"
    config.write_text(
        "cores = 2\n"
        + "".join(
            f'[{c.level}]\nsize = "{c.size_bytes >> 10} KiB"\nways = {c.ways}\n'
            f"line_size = {c.line_bytes}\nshared_by = {cores}\n"
            for cores, c in enumerate((first, last), 1)
        )
    )
    return (first, last), str(config)


def against_cachegrind(folder: Path) -> None:
    caches, config = two_levels(folder)
    results = []
    for workload in WORKLOADS:
        command = (build(folder, *workload.flags), *workload.arguments)
        peer = cachegrind(caches, *command)
        results.append((workload, peer, simulate(config, *command), simulate("", *command)))
    heading("L1 misses against cachegrind")
    for workload, peer, ours, _ in results:
        row(workload.title, ours.l1_misses, peer.l1_misses, at_least=0.98, at_most=1.02)
    heading("Time against cachegrind, misses classified")
    for workload, peer, ours, whole in results:
        target = 1 / workload.speed_up
        row(f"{workload.title}, same two levels", ours.seconds, peer.seconds, "s", at_most=target)
        row(f"{workload.title}, all levels", whole.seconds, peer.seconds, "s")


def threads(folder: Path) -> None:
    heading("Time of two threads against one, on the same work")
    program = build(folder, *SCALAR, "-fopenmp")
    for workload in WORKLOADS:
        if workload.flags == SCALAR:
            seconds = {}
            for count in (1, 2):
                os.environ["OMP_NUM_THREADS"] = str(count)
                seconds[count] = simulate("", program, *workload.arguments).seconds
            row(workload.title, seconds[2], seconds[1], "s", at_most=round(1 / 1.7, 3))


def memory(folder: Path) -> None:
    heading("Peak memory of a run 20 times as long")
    program = build(folder, *SCALAR)
    short, long = (
        run(sys.executable, __file__, program, "gather", 2500, passes).peak_mib
        for passes in (1, 20)
    )
    row("random gather over 48 MiB", long, short, "MiB", at_most=1.05)


def main() -> None:
    build_library(choose_compiler())
    with tempfile.TemporaryDirectory() as name:
        against_cachegrind(Path(name))
        if len(os.sched_getaffinity(0)) > 1:
            threads(Path(name))
        memory(Path(name))


if __name__ == "__main__":
    simulate("", *sys.argv[1:]) if sys.argv[1:] else main()
