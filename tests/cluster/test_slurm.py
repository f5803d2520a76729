"""Jobs on a real, private Slurm."""

import os

from carmtui.cluster.jobs import list_jobs
from carmtui.store import Store
from tests.cluster.conftest import printed
from tests.cluster.private_slurm import NODES, wait_for

ONE_ROOF = ["--test", "FP", "--precision", "dp", "--threads", "1"]
AWKWARD = ["a b", "", "$HOME", "--help", "it's", '"', "`id`", "%j", "\\", "two\nlines", "#SBATCH"]
RECORD = 'printf "%s\\0" "$PWD" "$SLURM_CPU_BIND" "$SLURM_NTASKS" "$SLURMD_NODENAME" "$@" > "$0"'


def test_the_daemons_use_loopback_only(slurm):
    assert slurm.addresses() == {"127.0.0.1"}


def test_arguments_and_names_arrive_unchanged_and_bindings_do_not(on_cluster, tmp_path):
    directory = tmp_path / "a %j 'dir' $x"
    directory.mkdir()
    store = Store(directory / "store")
    arguments = [*AWKWARD, os.fsdecode(b"\xff")]
    name = "node[01-04] $(id) 'x' %N"
    shell = {"SLURM_CPU_BIND": "mask_cpu:0x1", "SLURM_NTASKS": "7", "SLURM_JOB_ID": "999"}
    options = ["--slurm", "--json", "--store", store.path, "--app-name", name]
    options += ["--partition", "main", "--time-limit", "5", "--sbatch", "--nodelist node2"]
    program = ["sh", "-c", RECORD, "record", *arguments]
    run = printed(on_cluster("analyze", *options, "--", *program, env=shell, cwd=directory))

    recorded = os.fsdecode((directory / "record").read_bytes()).split("\0")[:-1]
    assert recorded == [str(directory), "", "", "node2", *arguments]
    assert store.load(run["id"]).name == name
    (job,) = list_jobs(store)
    assert job.status().state == "done"
    assert run["id"] in job.output().read()


def test_a_benchmark_over_two_nodes_gives_each_nodes_roofs(on_cluster, store):
    result = printed(on_cluster("bench", *ONE_ROOF, "--slurm", "--nodes", "2", "--json"))
    assert sorted(run["conditions"]["node"] for run in result["nodes"]) == list(NODES)
    assert all(store.load(run["id"]).roofs[0].gflops > 0 for run in result["nodes"])
    assert result["roofs"] == result["nodes"][-1]["roofs"]
    shown = on_cluster("jobs", list_jobs(store)[0].id).stdout
    assert all(node in shown for node in NODES) and "typical node" in shown


def test_a_rejected_job_gives_slurms_reason(on_cluster):
    result = on_cluster("bench", "--slurm", "--partition", "nowhere")
    assert result.returncode == 2
    assert "rejected" in result.stderr and "nvalid partition" in result.stderr
    assert [job["state"] for job in printed(on_cluster("jobs", "--json"))] == ["rejected"]


def test_a_waiting_job_can_be_cancelled(on_cluster):
    job = printed(on_cluster("bench", "--slurm", "--detach", "--json", "--partition", "closed"))
    assert job["state"] == "pending"
    assert (
        printed(on_cluster("jobs", job["slurm_id"], "--cancel", "--json"))["state"] == "cancelled"
    )


def test_a_job_that_someone_else_cancels_says_so(on_cluster, slurm, store):
    program = ["sh", "-c", "echo started; exec sleep 600"]
    job = printed(on_cluster("analyze", "--slurm", "--detach", "--json", "--", *program))
    wait_for(lambda: "started" in list_jobs(store)[0].output().read())
    slurm.run("scancel", job["slurm_id"])
    result = on_cluster("jobs", job["id"], "--follow")
    assert result.returncode == 1
    assert f"Job {job['id']} did not finish. It was cancelled." in result.stderr
