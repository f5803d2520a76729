"""Clusters: merging thousands of ranks, and what counting costs each rank."""

import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from common import CARMTUI, heading, row, run
from msgspec.structs import replace

from carmtui.analyzers.judging import judge_run
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.bench.measure import measure
from carmtui.bench.options import BenchOptions
from carmtui.cluster.meeting import Board, Start
from carmtui.cluster.merge import RankResult
from carmtui.cluster.mpi import merge_run
from carmtui.events import ignore
from carmtui.machine.detect import detect_machine
from carmtui.model.point import FlopGroup, Point
from carmtui.store import Store

REGIONS = 50
RANKS_PER_NODE = 64


def generate(folder, ranks):
    """What the ranks of a launch leave behind."""
    board = Board(folder)
    folder.mkdir()
    machine = detect_machine()
    leaders = tuple(range(0, ranks, RANKS_PER_NODE))
    board.post("signals", "round-0", Start(ranks=ranks, wall_clock_s=0, leaders=leaders, cpus=()))
    for leader in leaders:
        board.post("machines", leader, machine)
    for rank in range(ranks):
        points = [point(machine, rank, region) for region in range(REGIONS + 1)]
        board.post("results", rank, RankResult(backend="builtin", points=tuple(points)))


def point(machine, rank, region):
    flops = 10**9 + 7919 * rank + 104729 * region
    isas = machine.isas[0], machine.isas[-1]
    return Point(
        scope="region" if region else "program",
        name=f"solver::phase_{region}",
        rank=rank,
        node=f"node{rank // RANKS_PER_NODE:04}",
        flops=flops,
        bytes=12 * flops,
        load_bytes=8 * flops,
        store_bytes=4 * flops,
        spin_bytes=rank * 4099,
        instructions=3 * flops,
        time_s=1 + (rank * 31 + region) % 97 / 100,
        flop_groups=tuple(
            FlopGroup(precision="dp", isa=isa, op="fma", flops=part, instructions=part // 2)
            for isa, part in zip(isas, (1000, flops - 1000), strict=True)
        ),
        isa=isas[1],
        precision="dp",
        threads=1,
        entries=1000 + rank,
    )


def merge(folder, store):
    """What `analyze` does once the ranks have ended."""
    board = Board(folder)
    merged = merge_run(AnalyzeOptions(command=("mpirun", "app")), "app", board, board)
    store.save(judge_run(merged, store, "cc", ignore))


def store_roofs(store):
    """Even on a busy machine, no roofs are to be measured inside the timed parts."""
    machine = detect_machine()
    threads = tuple({1, min(2, len(machine.cpus)), min(RANKS_PER_NODE, len(machine.cpus))})
    roofs = measure(BenchOptions(precision=("dp",), threads=threads), ignore)
    store.save(replace(roofs, roofs=tuple(replace(roof, noisy=False) for roof in roofs.roofs)))


def merging(scratch):
    heading(f"Merging, judging and storing ranks of {REGIONS} regions, in a new process")
    usage = {}
    for ranks in (1024, 4096):
        generate(scratch / str(ranks), ranks)
        usage[ranks] = run(sys.executable, __file__, scratch / str(ranks), scratch / "store")
    row("4,096 ranks against the limit", usage[4096].seconds, 5, "s", at_most=1)
    row("Their memory against the limit", usage[4096].peak_mib, 500, "MiB", at_most=1)
    row("4,096 ranks against 1,024", usage[4096].seconds, usage[1024].seconds, "s", at_most=4.4)


def counting(scratch):
    heading("Two ranks under mpirun, one with twice the work of the other")
    program = scratch / "ranks"
    flags = run(CARMTUI, "roi", "--cflags").stdout.split()
    run("mpicc", "-O2", "-march=native", *flags, Path(__file__).with_name("ranks.c"), "-o", program)
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    for transport in ("vader", "tcp"):
        launcher = ["mpirun", "--oversubscribe", "-n", "2", "--mca", "pml", "ob1"]
        launcher += ["--mca", "oob_tcp_if_include", "lo"]
        launcher += ["--mca", "btl", f"self,{transport}", "--mca", "btl_tcp_if_include", "lo"]
        analyze = [CARMTUI, "analyze", "--json", "--store", scratch / "store", "--", *launcher]
        rounds = [compare(launcher, analyze, program, scratch / "times") for _ in range(3)]
        bare, counted, reported, size, formula = map(statistics.median, zip(*rounds, strict=True))
        row(f"{transport}: counted loop against bare", counted, bare, "s", at_most=1.5)
        row(f"{transport}: reported time against bare", reported, bare, "s", 0.95, 1.05)
        row(f"{transport}: waiting rank's bytes against formula", size, formula, "GB", 0.99, 1.01)


def compare(launcher, analyze, program, log):
    (bare,), _ = own_times(launcher, program, log)
    (_, counted), printed = own_times(analyze, program, log)
    regions = {p["rank"]: p for p in json.loads(printed)["points"] if p["name"] == "solve"}
    waiter = regions[0]
    return bare, counted, regions[None]["time_s"], waiter["bytes"] / 1e9, 12 * waiter["flops"] / 1e9


def own_times(prefix, program, log):
    """The program writes down its own time in every run, the counted one too."""
    log.unlink(missing_ok=True)
    printed = run(*prefix, program, log).stdout
    return list(map(float, log.read_text().split())), printed


if __name__ == "__main__":
    if len(sys.argv) == 3:
        merge(Path(sys.argv[1]), Store(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as directory:
            store_roofs(Store(Path(directory, "store")))
            merging(Path(directory))
            if shutil.which("mpicc"):
                counting(Path(directory))
