"""Roofs against likwid-bench, carm-roofline and ordinary loops, on x86-64.

    python benchmarks/roofs.py [SECTION...] [--carm PATH] [--isa ISA...]

It needs likwid-bench, OpenBLAS with its headers, and carm-roofline's `carm` command.
"""

import argparse
import functools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from common import CARMTUI, heading, row, run

LEVELS = ("L1", "L2", "L3", "DRAM")
CARM_ISAS = {isa: f"x86_{isa}" for isa in ("sse", "avx", "avx2", "avx512")} | {"scalar": "x86"}
LIKWID_SUFFIXES = {"scalar": "", "sse": "_sse", "avx": "_avx", "avx2": "_avx", "avx512": "_avx512"}
LIKWID_KERNELS = {(2, 1): "daxpy", (1, 1): "update", (1, 0): "load", (0, 1): "store"}
LIKWID_SECONDS = 0.1
OVER_CARM = {"L2": 1.5, "L3": 2, "DRAM": 1.3}
VECTOR_LANES = {"scalar": 1, "sse": 2, "avx2": 4, "avx512": 8}


def bench(*arguments):
    return json.loads(run(CARMTUI, "bench", *arguments, "--json").stdout)


@functools.cache
def machine():
    return json.loads(run(CARMTUI, "machine", "--json").stdout)


def rate(roof):
    return roof["gflops"] or roof["gbps"]


def unit(roof):
    return "GFLOP/s" if roof["gflops"] else "GB/s"


def title(roof):
    what = roof["op"] or f"{roof['level']} {roof['loads']}:{roof['stores']}"
    return f"{roof['isa']} {roof['precision']} x{roof['threads']} {what}"


def usual_roofs(roofs):
    return [roof for roof in roofs if roof["op"] or (roof["loads"], roof["stores"]) == (2, 1)]


def carm(settings, *arguments):
    """The peer's time and its results."""
    with tempfile.TemporaryDirectory() as folder:
        output = ("--output-dir", folder, "--output-fmt", "jsonl")
        usage = run(settings.carm, "benchmark", "--test-time", 1, "-d", "f64", *output, *arguments)
        lines = next(Path(folder).glob("*/benchmarks.jsonl")).read_text().splitlines()
    return usage.seconds, list(map(json.loads, lines))


@functools.cache
def likwid_kernels():
    names = {line.split()[0] for line in run("likwid-bench", "-a").stdout.splitlines() if line}
    return names - {"daxpy_sp_sse_fma"}  # it skips every other vector, and counts them all


def likwid_kernel(roof):
    """The one of the same width, precision and mix. Loads and stores have no sp form."""
    if roof["op"] in ("add", "fma+add"):  # without FMA, peakflops both multiplies and adds
        return None
    stem = "peakflops" if roof["op"] else LIKWID_KERNELS[roof["loads"], roof["stores"]]
    wants_fma = roof["op"] != "mul+add" and roof["isa"] != "avx"
    precisions = ["_sp"] * (roof["precision"] == "sp")
    precisions += [""] * (roof["precision"] == "dp" or roof["isa"] != "scalar")
    names = [
        stem + precision + LIKWID_SUFFIXES[roof["isa"]] + fma
        for precision in precisions
        for fma in ["_fma"] * wants_fma + [""]
    ]
    return next((name for name in names if name in likwid_kernels()), None)


@functools.cache
def likwid_rate(kernel, set_bytes, threads, iterations):
    group = f"N:{set_bytes * threads}B:{threads}"
    text = run("likwid-bench", "-t", kernel, "-w", group, "-i", iterations).stdout
    label = "MFlops/s" if kernel.startswith("peakflops") else "MByte/s"
    return float(re.search(rf"{label}:\s+([\d.]+)", text)[1]) / 1000


def likwid(roof):
    """On the working set that gave our roof, and for about LIKWID_SECONDS."""
    kernel = likwid_kernel(roof)
    if kernel is None:
        return None
    set_bytes = roof["working_set_bytes"] or 16 << 10
    work_a_pass = set_bytes * (4 if roof["op"] else 1.5)
    iterations = max(3, round(LIKWID_SECONDS * rate(roof) / roof["threads"] * 1e9 / work_a_pass))
    # likwid-bench reads a size as a 32-bit number.
    return likwid_rate(
        kernel, min(set_bytes, (1 << 30) // roof["threads"]), roof["threads"], iterations
    )


def carm_rate(results, roof):
    for result in results:
        if result["isa"] == CARM_ISAS[roof["isa"]]:
            if roof["op"] and result.get("operation") == roof["op"]:
                return result["performance_gops"]
            if roof["level"] and result.get("cache_level") == roof["level"]:
                return result["bandwidth_gbps"]
    return None


def peers(settings):
    """The default run against both peers."""
    seconds = run(CARMTUI, "bench").seconds
    roofs = usual_roofs(json.loads(run(CARMTUI, "show", "--json").stdout)["roofs"])
    carm_seconds, results = carm(settings)
    heading("The default run against carm benchmark --test-time 1")
    row("time", seconds, carm_seconds, "s", at_most=0.2)
    for roof in roofs:
        if roof["isa"] == machine()["isas"][-1] and roof["level"] in OVER_CARM:
            peer = carm_rate(results, roof)
            row(title(roof), rate(roof), peer, "GB/s", at_least=OVER_CARM[roof["level"]])
    heading("Each roof against the better of likwid-bench and carm-roofline")
    for roof in roofs:
        if rates := list(filter(None, (likwid(roof), carm_rate(results, roof)))):
            row(title(roof), rate(roof), max(rates), unit(roof), at_least=0.97)


def fma(settings):
    """FMA against the core's FLOP/cycle."""
    heading("FMA a cycle against whole FMA units (half a unit is a double-pumped one)")
    for roof in bench("--test", "FP", "--inst", "fma")["roofs"]:
        one_unit = 2 * VECTOR_LANES[roof["isa"]]
        peak = one_unit * max(0.5, round(roof["per_cycle"] / one_unit))
        row(title(roof), roof["per_cycle"], peak, "FLOP/cycle", at_least=0.98, at_most=1.01)


def ordinary(settings):
    """OpenBLAS and a STREAM triad against the roofs."""
    heading("Ordinary loops (first column) against their roof (second)")
    roofs = usual_roofs(bench("--isa", machine()["isas"][-1])["roofs"])
    peak = next(roof for roof in roofs if roof["op"] == "fma")
    half_caches = {cache["level"]: cache["size_bytes"] // 2 for cache in machine()["caches"]}
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "loops"), Path(__file__).with_name("roofs_ordinary.c")
        flags = ("-O3", "-march=native", "-mprefer-vector-width=512", "-lopenblas", "-lm")
        run("cc", source, "-o", program, *flags)
        for roof in (roof for roof in roofs if roof["level"]):
            for size in sorted(
                {roof["working_set_bytes"], half_caches.get(roof["level"], 1 << 30)}
            ):
                for loop, limit in (("daxpy", roof), ("triad", roof), ("dgemm", peak)):
                    measured = float(run(program, loop, size, env=environment).stdout)
                    name = f"{loop} on {size >> 10} KiB, {title(limit)}"
                    row(name, measured, rate(limit), unit(limit), at_most=1.03)


def variation(settings):
    """Five default runs against each other."""
    heading("The worst roof of each kind over five runs: standard deviation against the mean")
    runs = [bench()["roofs"] for _ in range(5)]
    for level in (None, *LEVELS):
        groups = [same for same in zip(*runs, strict=True) if same[0]["level"] == level]
        figures = {title(same[0]): list(map(rate, same)) for same in groups}
        name = max(
            figures, key=lambda n: statistics.stdev(figures[n]) / statistics.mean(figures[n])
        )
        rates = figures[name]
        limit = 0.1 if level in ("L3", "DRAM") else 0.03
        label = f"{name} ({min(rates):.4g} to {max(rates):.4g})"
        row(label, statistics.stdev(rates), statistics.mean(rates), at_most=limit)


def memory(settings):
    """The peak of all processes together."""
    heading("Memory against the DRAM working set plus 200 MiB")
    peak = 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([CARMTUI, "bench"], **quiet) as process:
        while process.poll() is None:
            try:
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in tree))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
    roofs = json.loads(run(CARMTUI, "show", "--json").stdout)["roofs"]
    largest = max(roof["working_set_bytes"] or 0 for roof in roofs)
    row("default run", peak / 2**20, largest / 2**20 + 200, "MiB", at_most=1)


def matrix(settings):
    """Both precisions, every mix, and 1 and 2 threads against likwid-bench."""
    heading("Each roof against its likwid-bench counterpart")
    for isa in settings.isa or machine()["isas"][-1:]:
        options = ("--inst", "mul+add", "--precision", "dp", "sp", "--threads", 1, 2)
        for roof in bench("--isa", isa, *options)["roofs"]:
            if peer := likwid(roof):
                row(title(roof), rate(roof), peer, unit(roof), at_least=0.97)


def sweeps(settings):
    """The time of the curve and of a mixed sweep against carm-roofline."""
    heading("Time against carm benchmark --test-time 1")
    isa = machine()["isas"][-1]
    for test, theirs in (("MEM", ["memory_sweep"]), ("mixedL2", ["mixed", "-m", "L2"])):
        ours = run(CARMTUI, "bench", "--test", test, "--isa", isa).seconds
        row(
            f"{test}, {isa}",
            ours,
            carm(settings, "-i", CARM_ISAS[isa], "-t", *theirs)[0],
            "s",
            at_most=0.2,
        )


def against(points, roofs):
    return [(p["gflops"], min(r["gflops"] or r["gbps"] * p["ai"] for r in roofs)) for p in points]


def mixed(settings):
    """Mixed points against their roofs."""
    heading("Mixed points (first column) against their roof (second)")
    for isa in settings.isa or machine()["isas"][-1:]:
        # A mixed run raises its own roofs to any point that outruns them, so they prove nothing.
        apart = usual_roofs(bench("--isa", isa)["roofs"])
        for level in LEVELS:
            result = bench("--test", f"mixed{level}", "--isa", isa)
            roofs = [roof for roof in apart if roof["op"] == "add" or roof["level"] == level]
            highest = max(against(result["points"], roofs), key=lambda pair: pair[0] / pair[1])
            row(
                f"{isa} {level}, highest, on another run's roofs", *highest, "GFLOP/s", at_most=1.03
            )
            first, *_, last = against(result["points"], result["roofs"])
            row(f"{isa} {level}, the memory end", *first, "GFLOP/s", at_least=0.9)
            row(f"{isa} {level}, the compute end", *last, "GFLOP/s", at_least=0.9)


SECTIONS = {f.__name__: f for f in (peers, fma, ordinary, variation, memory, matrix, sweeps, mixed)}


def main():
    listed = "\n".join(f"  {name:10} {section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listed, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    parser.add_argument("--carm", default=shutil.which("carm"), help="carm-roofline's command")
    parser.add_argument("--isa", nargs="+", help="for matrix and mixed; default: the widest")
    settings = parser.parse_args()
    chosen = settings.sections or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        sys.exit(f"No such section: {', '.join(unknown)}")
    if not settings.carm and {"peers", "sweeps"} & set(chosen):
        sys.exit("Install carm-roofline, or name its command with --carm.")
    with tempfile.TemporaryDirectory() as store:
        os.environ["CARMTUI_STORE"] = store
        for name in chosen:
            SECTIONS[name](settings)


if __name__ == "__main__":
    main()
