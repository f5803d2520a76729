"""States that are slow or hard to cause, with stand-ins for Slurm's commands."""

import os

import pytest
from msgspec.structs import replace

from carmtui.cluster.folder import Exit, JobFolder, Submission, Supervisor
from carmtui.cluster.jobs import find_job, start_job
from carmtui.cluster.slurm import SlurmOptions
from carmtui.events import RoofMeasured, RunStarted
from tests import factories

FORGOTTEN = "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1"
TIME_LIMIT = "slurmstepd: error: *** JOB 77 ON n1 CANCELLED AT 2026-01-01 DUE TO TIME LIMIT ***"
OLD_OOM = "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=77.batch. Some of your"
NEW_OOM = "slurmstepd: error: Detected 2 oom_kill events in StepId=77.0. Some of the step tasks"
CANCELLED = "slurmstepd: error: *** JOB 77 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def define(name, script):
        (folder / name).write_text(f'#!/bin/sh\necho "$@" >> {folder}/{name}.calls\n{script}\n')
        (folder / name).chmod(0o755)
        return folder / f"{name}.calls"

    return define


@pytest.fixture
def queued(store, stand_in):
    stand_in("sbatch", "echo 'Welcome to 2 clusters'; echo '77;big'")
    job = start_job(store, ["bench"], SlurmOptions())
    return job, JobFolder(job.log_path.parent)


def make_query_due(folder):
    os.utime(folder.file(Submission), (0, 0))


@pytest.mark.parametrize(
    ("squeue", "log", "exit_code", "state"),
    [
        ("echo 'TIMEOUT|TimeLimit'", "", None, "timed-out"),
        ("echo 'OUT_OF_MEMORY|None'", "", 1, "out-of-memory"),
        ("echo 'NODE_FAIL|None'", "", None, "failed"),
        ("echo 'PREEMPTED|None'", "", 130, "cancelled"),
        ("echo 'FAILED|NonZeroExitCode'", OLD_OOM, -9, "out-of-memory"),
        (FORGOTTEN, TIME_LIMIT, 130, "timed-out"),
        (FORGOTTEN, NEW_OOM, None, "out-of-memory"),
        (FORGOTTEN, CANCELLED, 130, "cancelled"),
        (FORGOTTEN, TIME_LIMIT.replace("77", "771"), 1, "failed"),
        ("true", "", None, "lost"),
    ],
)
def test_a_job_says_how_it_ended_and_keeps_its_roofs(
    store, stand_in, queued, squeue, log, exit_code, state
):
    job, folder = queued
    run = factories.bench_run()
    folder.write(Supervisor(host="n1", pid=1, identity=None))
    folder.report(RunStarted(replace(run, roofs=())))
    for roof in run.roofs[:3]:
        folder.report(RoofMeasured(roof))
    folder.log.write_text(log)
    if exit_code is not None:
        folder.write(Exit(code=exit_code))
    stand_in("squeue", squeue)
    make_query_due(folder)

    status = job.status()
    assert (status.state, status.run_ids) == (state, (run.id,))
    assert status.detail
    kept = store.load(run.id)
    assert (kept.roofs, kept.complete) == (run.roofs[:3], False)

    store.remove(run.id)
    assert find_job(store, "77").status() == status
    assert run.id not in store


def test_all_who_watch_share_one_query(store, stand_in, queued):
    _, folder = queued
    calls = stand_in("squeue", "echo 'PENDING|Priority'")
    for path in folder.path.iterdir():
        os.utime(path, (0, 0))
    statuses = [find_job(store, "77").status() for _ in range(20)]
    assert {(status.state, status.detail) for status in statuses} == {("pending", "Priority")}
    (call,) = calls.read_text().splitlines()
    assert "--clusters=big" in call


def test_a_controller_that_is_away_ends_no_job(stand_in, queued):
    job, folder = queued
    stand_in("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    make_query_due(folder)
    assert job.status().state == "pending"
    assert "Unable to contact" in job.status().detail


def test_a_job_that_could_not_reach_the_store_says_so(stand_in, queued):
    job, folder = queued
    stand_in("squeue", "echo 'FAILED|JobLaunchFailure'")
    make_query_due(folder)
    assert job.status().state == "failed"
    assert "reach the store" in job.status().detail
