"""Detached jobs, as a user starts and finds them."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from msgspec.structs import replace

from carmtui.cluster.folder import JobFolder, Supervisor
from carmtui.cluster.jobs import find_job, list_jobs, start_job
from carmtui.cluster.tail import EventTail, TextTail
from carmtui.errors import InputError
from carmtui.events import Notice
from tests.cluster.conftest import printed
from tests.cluster.private_slurm import wait_for

WAITS = ["analyze", "--", "sh", "-c", "echo started; exec sleep 600"]


def ended(job):
    return wait_for(lambda: (status := job.status()).finished and status)


@pytest.fixture
def waiting(store):
    job = start_job(store, WAITS)
    wait_for(lambda: "started" in job.output().read())
    folder = JobFolder(job.log_path.parent)
    supervisor = psutil.Process(folder.read(Supervisor).pid)
    processes = [supervisor, *supervisor.children(recursive=True)]
    yield job, folder, processes
    for process in processes:
        if process.is_running():
            process.kill()


def test_a_detached_job_outlives_its_session_and_the_next_command_has_its_result(
    carmtui, store, known_roofs, tmp_path
):
    gate = tmp_path / "gate"
    program = f"until [ -e {gate} ]; do sleep 0.1; done; cat"
    command = [sys.executable, "-m", "carmtui", "analyze", "--detach", "--json", "--"]
    (tmp_path / "input").write_text("from the input\n")
    with (tmp_path / "input").open() as stdin:
        shell = subprocess.Popen(
            ["sh", "-c", '"$@"; kill -HUP 0', "sh", *command, "sh", "-c", program],
            env=os.environ | {"CARMTUI_STORE": str(store.path)},
            stdin=stdin,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
    job = json.loads(shell.communicate()[0])
    assert shell.returncode == -signal.SIGHUP
    assert [row["state"] for row in printed(carmtui("jobs", "--json"))] == ["running"]

    gate.touch()
    run = printed(carmtui("jobs", job["id"], "--follow", "--json"))
    assert store.load(run["id"]).points[0].bytes > 0
    assert "from the input" in carmtui("jobs", job["id"][:5], "--log").stdout
    shown = carmtui("jobs", job["id"]).stdout
    assert "done" in shown and run["id"] in shown

    assert carmtui("jobs", job["id"], "--remove").returncode == 0
    assert list_jobs(store) == [] and run["id"] in store


def test_cancelling_ends_every_process(carmtui, waiting):
    job, _, processes = waiting
    with pytest.raises(InputError, match="has not ended"):
        job.remove()
    status = printed(carmtui("jobs", job.id, "--cancel", "--json"))
    assert (status["state"], status["run_ids"]) == ("cancelled", [])
    wait_for(lambda: all(not p.is_running() or p.status() == "zombie" for p in processes))


def test_a_job_on_another_login_node_is_running_while_its_heart_beats(waiting):
    job, folder, _ = waiting
    folder.write(replace(folder.read(Supervisor), host="login2", pid=1))
    assert (job.status().state, job.status().host) == ("running", "login2")
    job.cancel()
    assert ended(job).state == "cancelled"


@pytest.mark.parametrize("host", ["this one", "login2"])
def test_a_killed_job_is_lost_even_if_its_process_id_is_in_use_again(waiting, host):
    job, folder, processes = waiting
    processes[0].kill()
    record = replace(folder.read(Supervisor), pid=os.getpid())
    folder.write(replace(record, host=host) if host == "login2" else record)
    os.utime(folder.file(Supervisor), (0, 0) if host == "login2" else None)
    assert job.status().state == "lost"
    job.cancel()  # and this process gets no signal


def test_a_live_job_shows_output_that_the_program_has_not_flushed(store):
    program = [sys.executable, "-E", "-c", "import time; print('step'); time.sleep(600)"]
    job = start_job(store, ["analyze", "--", *program], live=True)
    try:
        wait_for(lambda: "step\n" in job.output().read())
    finally:
        job.cancel()
    assert ended(job).state == "cancelled"


def test_a_mistake_shows_at_once(carmtui, store):
    result = carmtui("--store", store.path, "analyze", "--detach", "--", "no-such-program")
    assert result.returncode == 2
    assert "'no-such-program' was not found" in result.stderr
    assert list_jobs(store)[0].status().state == "failed"


def test_a_module_in_the_users_directory_is_not_imported(store, tmp_path, monkeypatch):
    (tmp_path / "typer.py").write_text("raise SystemExit(42)")
    monkeypatch.chdir(tmp_path)
    assert ended(start_job(store, ["analyze", "--", "./missing"])).exit_code == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["jobs", "nothing"], "No job matches"),
        (["jobs", "--cancel"], "Name the job"),
        (["bench", "--partition", "x"], "need --slurm"),
        (["bench", "--slurm", "--time-limit", "soon"], "not a time limit"),
        (["bench", "--slurm", "--nodes", "0"], "at least one node"),
        (["bench", "--slurm", "--sbatch", "--output=x"], "--output=x"),
        (["bench", "--slurm", "--sbatch", "'open"], "Cannot read the sbatch options"),
        (["bench", "--slurm", "--precision", "triple"], "triple"),
        (["analyze", "--slurm", "--", "srun", "-n", "2", "./missing"], "'./missing' was not found"),
        (["bench", "--slurm"], "sbatch was not found"),
    ],
)
def test_bad_usage_starts_nothing(carmtui, store, arguments, message):
    result = carmtui(*arguments, env={"PATH": "/nowhere"})
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert list_jobs(store) == []


def test_a_damaged_folder_is_no_job(store):
    (store.path / "jobs" / "abc").mkdir(parents=True)
    (store.path / "jobs" / "abc" / "request.json").write_bytes(b"\xff{")
    with pytest.raises(InputError):
        find_job(store, "abc")


def test_tails_wait_for_whole_characters_and_lines(tmp_path):
    path = tmp_path / "growing"
    text, events = TextTail(path), EventTail(path)
    content = '{"type":"Noti\n{"type":"Notice","text":"é"}\n'.encode()
    seen_text, seen_events = text.read(), events.read()
    for end in range(len(content) + 1):
        path.write_bytes(content[:end])
        seen_text += text.read()
        seen_events += events.read()
    assert (seen_text, seen_events) == (content.decode(), [Notice("é")])
    assert TextTail(path, limit_bytes=3).read() == '"}\n'
