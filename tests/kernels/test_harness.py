import os
from pathlib import Path

import psutil
import pytest

from carmtui.errors import MeasurementError
from carmtui.kernels.harness import Harness, IllegalInstruction, Job, Program, Tools, build_program
from carmtui.kernels.outline import function

CPUS = sorted(os.sched_getaffinity(0))[:2]
ILLEGAL = "ud2" if os.uname().machine == "x86_64" else ".word 0"


@pytest.fixture(scope="module")
def program():
    source = function("nothing", "", ["ret"]) + function("trap", "", [ILLEGAL])
    return build_program(Tools("cc"), {"a.s": source}, ["nothing", "trap"])


def child():
    (found,) = (c for c in psutil.Process().children() if "harness" in " ".join(c.cmdline()))
    return found


def test_each_thread_is_pinned_and_has_touched_its_buffer(program):
    with Harness(program, CPUS, 32 << 20, measure_clock=True) as harness:
        (timing,) = harness.run([Job("nothing")])
        tasks = sorted(int(task.name) for task in Path(f"/proc/{child().pid}/task").iterdir())
        assert sorted(map(tuple, map(os.sched_getaffinity, tasks))) == [(cpu,) for cpu in CPUS]
        assert child().memory_info().rss >= len(CPUS) * (32 << 20)
    assert timing.seconds >= 0 and timing.clock_ghz > 0


def test_no_clock_is_unknown(program):
    with Harness(program, CPUS[:1], 4096) as harness:
        assert harness.run([Job("nothing")])[0].clock_ghz is None


def test_a_trap_is_told_apart(program):
    with Harness(program, CPUS[:1], 4096) as harness, pytest.raises(IllegalInstruction):
        harness.run([Job("trap")])


def test_a_killed_harness_is_an_error(program):
    with Harness(program, CPUS[:1], 4096) as harness:
        child().kill()
        with pytest.raises(MeasurementError, match="signal 9"):
            harness.run([Job("nothing")])


def test_its_own_message_is_passed_on(program):
    with pytest.raises(MeasurementError, match="cannot pin"):
        Harness(program, [60_000], 4096)


def test_a_file_that_cannot_be_run_names_the_remedy(tmp_path):
    (tmp_path / "harness").touch()
    with pytest.raises(MeasurementError, match="XDG_CACHE_HOME"):
        Harness(Program((str(tmp_path / "harness"),), ()), CPUS[:1], 4096)
