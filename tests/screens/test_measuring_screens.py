"""The Machine, Benchmark, Analyze and Jobs screens, with real jobs."""

import os
import shlex
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from carmtui.bench.options import OPTIONS
from carmtui.cluster.jobs import list_jobs, start_job
from carmtui.cluster.slow_nodes import mark_slow_nodes
from carmtui.doctor import check_backends
from carmtui.events import RunStored
from carmtui.machine.config_file import load_config
from carmtui.machine.detect import detect_machine
from tests.factories import analyze_run, bench_run, roofs
from tests.screens.driving import LARGE, SMALL, in_event_loop, opened, wait_for

ISA = detect_machine().isas[0]
# It prints, and then waits for the test. The counted second run finds the file and ends at once.
WAITER = r"printf '\033[2J[/x] begun\n'; while [ ! -e go ]; do sleep 0.1; done"


@pytest.fixture(autouse=True)
def no_job_is_left(store):
    yield
    for job in list_jobs(store):
        job.cancel()


@pytest.fixture(scope="module")
def backend():
    if not any(check.works for check in check_backends()):
        pytest.skip("no back end counts programs on this CPU")


async def fill(user, **values):
    user.app.screen.form.fill({name.replace("__", "-"): text for name, text in values.items()})
    user.app.screen.on_form_changed()
    await user.settle()


@in_event_loop
async def test_the_configuration_is_edited_saved_loaded_and_used_by_the_benchmark(store):
    async with opened(store) as user:
        await user.press("2")
        await user.sees(ISA, "builtin", "perf")
        await user.press("enter")
        await user.paste("node[01]")
        await user.press("down")
        await user.paste("99999999")
        await user.sees("impossible")
        await user.paste("12")
        await user.press("ctrl+s", "enter")
        saved = load_config("machine.toml")
        assert (saved.name, saved.caches[0].size_bytes) == ("node[01]", 12 << 10)
        await user.press("escape", "3")
        await user.sees("bench --name 'node[01]' --l1-size 12")
        await user.press("2", "ctrl+o")
        await user.paste("a64fx")
        await user.press("enter")
        await user.sees("256 B")


@in_event_loop
async def test_the_form_has_every_option_and_checks_as_the_user_types(store):
    async with opened(store) as user:
        await user.press("3")
        assert set(user.app.screen.form.editors) >= {option.name for option in OPTIONS}
        await user.sees("about", "$ carmtui bench")
        await user.press("right", "down", "down", "down", "down", "x")
        await user.sees("--threads cannot be 'x'")
        await user.press("enter")
        await user.sees("Bad input")
        assert not list_jobs(store)
        await user.press("escape")
        await fill(user, threads="", isa=ISA, only_ld="yes")
        await user.sees(f"$ carmtui bench --test FP --isa {ISA} ")
        await user.press("ctrl+g")
        await user.sees("Generated assembly", ".globl", f"{ISA}_dp_add:")


@in_event_loop
async def test_the_first_benchmark_starts_itself_survives_resizing_and_can_be_stopped(store):
    async with opened(store, benchmark_if_empty=True) as user:
        await user.until(lambda: user.app.current_mode == "Benchmark" and user.app.screen.job)
        benchmark = user.app.screen
        for size in ((20, 5), LARGE, SMALL):
            await user.pilot.resize_terminal(*size)
        await user.until(lambda: benchmark.plot.figure or user.app.home.runs)
        if user.app.screen is benchmark:
            benchmark.action_stop()
        await user.until(lambda: user.app.home.runs)
        assert user.app.current_mode == "Roofline"
        assert benchmark.plot.figure.lines
        assert store.newest().roofs == user.app.home.runs[0].roofs


@in_event_loop
async def test_a_failed_measurement_gives_a_message_and_the_app_goes_on(store):
    async with opened(store) as user:
        await user.press("3")
        await fill(user, isa=ISA, cc="/bin/false")
        await user.press("enter")
        await user.until(lambda: user.app.screen.has_class("error"))
        await user.sees("/bin/false")
        await user.press("escape", "6")
        await user.sees("failed", "Error:")
        await user.press("d", "y")
        await user.sees("No jobs")


@in_event_loop
async def test_commands_are_completed_recalled_and_checked(store):
    Path("my programs").mkdir()
    Path("my programs/solver").touch(0o755)
    async with opened(store, analyze_run(command=("./old", "a b"))) as user:
        await user.press("4", "up")
        assert user.app.focused.value == "./old 'a b'"
        await user.sees("There is no program ./old")
        await user.paste("./my")
        await user.press("tab", "tab")
        assert user.app.focused.value == r"./my\ programs/solver"
        await fill(user, simulate="yes", cache__sim="a64fx")
        await user.sees("--cache-sim=a64fx -- './my programs/solver'")
        await user.paste("true | cat")
        await user.sees("No shell reads this line")


@in_event_loop
async def test_a_program_shows_its_output_as_text_and_can_be_stopped(store, backend):
    async with opened(store) as user:
        await user.press("4")
        unflushed = r"import time; print('\033[2J[/x] begun'); time.sleep(600)"
        await user.paste(shlex.join([sys.executable, "-E", "-c", unflushed]))
        await user.press("enter")
        await user.sees(r"\x1b[2J[/x] begun", "running")
        await user.press("ctrl+c")
        await user.sees("cancelled")
        assert user.app.current_mode == "Analyze"
        assert not store.listing().entries


@in_event_loop
async def test_a_running_job_is_picked_up_and_leads_to_its_points(store, backend):
    job = start_job(store, ["analyze", "--app-name=waiter", "--", "sh", "-c", WAITER])
    wait_for(lambda: job.status().state == "running")
    async with opened(store) as user:
        await user.sees("[/x] begun")
        assert user.app.screen.job.id == job.id
        Path("go").touch()
        await user.until(lambda: user.app.current_mode == "Roofline" and user.app.home.runs)
        assert user.app.home.table.current.name == "waiter"
        await user.press("6")
        await user.sees("done", "begun")
        await user.press("enter")
        assert user.app.current_mode == "Roofline"


@in_event_loop
async def test_the_cursor_goes_to_a_new_job_and_several_nodes_are_compared(store):
    slow = tuple(replace(roof, gbps=roof.gbps and roof.gbps / 2) for roof in roofs())
    nodes = {"a": bench_run(id="a"), "b": bench_run(id="b", roofs=slow), "c": bench_run(id="c")}
    runs = mark_slow_nodes(nodes)
    async with opened(store, *runs) as user:
        earlier = start_job(store, ["bench", "--help"])
        await user.until(lambda: earlier.status().finished)
        await user.press("6", "1")
        job = start_job(store, ["bench", "--help"])
        for run in runs:
            job._folder.report(RunStored(run.id))
        await user.until(lambda: job.status().finished)
        await user.press("6")
        assert user.app.screen.table.current[0].id == job.id
        await user.press("enter")
        await user.sees("Node b is slow", "50 %")
        assert user.app.home.runs[0].id == "c"


@in_event_loop
async def test_the_slurm_fields_reach_sbatch_and_a_refusal_is_shown(store, monkeypatch, tmp_path):
    for name in ("sbatch", "squeue", "scancel"):
        Path(name).write_text(
            '#!/bin/sh\necho "$@" > asked; echo "no such partition" >&2; exit 1\n'
        )
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    async with opened(store) as user:
        await user.press("3")
        await fill(user, place="Slurm", partition="gpp", nodes="2", time_limit="soon")
        await user.sees("'soon' is not a time limit")
        await fill(user, time_limit="10")
        await user.sees("--slurm --partition=gpp --nodes=2 --time-limit=10")
        await user.press("enter")
        await user.sees("Job rejected", "no such partition")
        assert {"--partition=gpp", "--nodes=2", "--time=10"} <= set(
            Path("asked").read_text().split()
        )
