"""Ranks with unequal, known work, under Open MPI's mpirun and under srun."""

import os
import re
import shlex

import pytest
from msgspec.structs import replace

from tests.cluster.conftest import printed

pytestmark = pytest.mark.usefixtures("known_roofs")

ELEMENTS = 100_000 * 20  # of rank 0; rank r has r + 1 times as many
MPIRUN = ["mpirun", "-n", "2"]
SRUN = ["srun", "--overcommit", "-N", "2", "-n", "3"]


def by_rank(run, name):
    return {point["rank"]: point for point in run["points"] if point["name"] == name}


def check_work(run, shares):
    work = by_rank(run, "work")
    assert work.keys() == {None, *range(len(shares))}
    total = work.pop(None)
    for rank, share in enumerate(shares):
        assert work[rank]["flops"] == 2 * ELEMENTS * share
        assert work[rank]["bytes"] == pytest.approx(24 * ELEMENTS * share, rel=0.01)
    assert total["flops"] == 2 * ELEMENTS * sum(shares)
    assert total["bytes"] == sum(point["bytes"] for point in work.values())
    assert total["time_s"] == max(point["time_s"] for point in work.values())
    assert total["flop_imbalance"] == pytest.approx(max(shares) * len(shares) / sum(shares))
    assert total["verdict"]
    return total


@pytest.mark.parametrize("carmtui_first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize(("launcher", "nodes"), [(MPIRUN, 1), (SRUN, 2)], ids=["mpirun", "srun"])
def test_each_rank_and_all_together(on_cluster, store, unequal, launcher, nodes, carmtui_first):
    before, after = ([], launcher) if carmtui_first else (launcher, [])
    result = on_cluster("analyze", "--json", "--", *after, unequal, prefix=before)
    run, ranks = printed(result), int(launcher[-1])

    total = check_work(run, range(1, ranks + 1))
    assert (total["ranks"], total["nodes"], total["threads"]) == (ranks, nodes, ranks)
    assert by_rank(run, "unequal").keys() == {None, *range(ranks)}
    assert len(re.findall(r"rank \d of", result.stderr)) == ranks
    assert [entry.id for entry in store.listing().entries if entry.kind == "analyze"] == [run["id"]]
    assert not [path for path in (store.path / "ranks").rglob("*") if path.is_file()]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_missing_roofs_are_measured_where_the_ranks_ran(on_cluster, store, unequal):
    known = store.newest()
    missing = (known.machine.isas[0], 2)
    store.remove(known.id)
    store.save(replace(known, roofs=tuple(r for r in known.roofs if (r.isa, r.threads) != missing)))
    login_node = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    run = printed(on_cluster("analyze", "--json", "--", "srun", "-n2", unequal, prefix=login_node))
    assert len(run["machine"]["cpus"]) >= 2
    assert missing in {(roof["isa"], roof["threads"]) for roof in run["roofs"]}
    assert check_work(run, [1, 2])["threads"] == 2


def test_a_hybrid_program_in_a_slurm_job_with_its_input(on_cluster, unequal):
    command = ["mpirun", "--bind-to", "none", "-n", "2", unequal, "read"]
    threads = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    result = on_cluster("analyze", "--slurm", "--json", "--", *command, env=threads, input="5\n")
    assert check_work(printed(result), [5, 2])["threads"] == 4


@pytest.mark.parametrize("setting", [("mpi_yield_when_idle", "0"), ("btl", "self,tcp")])
def test_busy_waiting_is_not_in_the_bytes(on_cluster, unequal, setting):
    command = [*MPIRUN, "--mca", *setting, unequal, "sleep", "500"]
    run = printed(on_cluster("analyze", "--json", "--", *command))
    waiter = by_rank(run, "step")[1]
    assert waiter["bytes"] == pytest.approx(24 * ELEMENTS * 2, rel=0.01)
    assert waiter["spin_bytes"] > 0
    assert waiter["time_s"] > by_rank(run, "work")[1]["time_s"]


def test_cache_traffic_is_simulated_for_each_rank(on_cluster, unequal):
    run = printed(on_cluster("analyze", "--json", "--cache-sim", "a64fx", "--", *MPIRUN, unequal))
    misses = {rank: p["cache"]["L1"]["misses"] for rank, p in by_rank(run, "work").items()}
    assert misses[None] == misses[0] + misses[1]
    assert misses[1] == pytest.approx(2 * misses[0], rel=0.02)


@pytest.mark.parametrize(
    ("before", "after", "mode", "cause"),
    [
        ([], MPIRUN, "exit", "status 7"),
        ([], SRUN, "crash", "SIGSEGV"),
        ([], MPIRUN, "abort", ""),
        (MPIRUN, [], "crash", "SIGSEGV"),
    ],
)
def test_a_failed_rank_is_named_and_no_total_is_made(
    on_cluster, store, unequal, before, after, mode, cause
):
    result = on_cluster("analyze", "--json", "--", *after, unequal, mode, prefix=before)
    assert result.returncode != 0 and result.stdout == ""
    # Open MPI may complain too, with an indented "Error:" of its own.
    message = result.stderr[re.search("^Error: ", result.stderr, re.MULTILINE).start() :]
    assert message.startswith("Error: Rank 1 ") and cause in message
    assert [entry.kind for entry in store.listing().entries] == ["bench"]


def test_a_rank_loads_no_plotting_or_table_library(on_cluster, unequal, tmp_path):
    # Each launch of a rank lists its imports, and the process before the launcher does not.
    listing = tmp_path / "imports"
    logging = f'PYTHONPROFILEIMPORTTIME=1 "$@" 2>> {shlex.quote(str(listing))}'
    launcher = tmp_path / "mpiexec"
    launcher.write_text(f'#!/bin/sh\nexec mpirun -n 2 sh -c {shlex.quote(logging)} sh "$@"\n')
    launcher.chmod(0o755)
    printed(on_cluster("analyze", "--json", "--", launcher, unequal))
    imported = set(re.findall(r"\| +(\w+)", listing.read_text()))
    assert "carmtui" in imported
    assert not imported & {"pyarrow", "pandas", "matplotlib", "plotext", "rich", "textual", "typer"}
