"""A real DynamoRIO, against formulas and against the builtin back end."""

import os
import re
import sys

import pytest

from carmtui.errors import MeasurementError
from tests.dynamorio.counting import KNOWN_ANSWERS, compiled, points_of

pytestmark = pytest.mark.usefixtures("installation")
on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="builtin needs an x86-64 CPU")


def regions(points, *fields):
    return {
        name: tuple(getattr(point, field) for field in fields)
        for (scope, name), point in points.items()
        if scope == "region"
    }


def both(command, **options):
    return (points_of(backend, command, **options) for backend in ("dynamorio", "builtin"))


def test_regions_over_threads_processes_and_signals():
    points = points_of("dynamorio", [compiled("family.c", "-fopenmp", "-pthread")])
    thousands = {
        "outer": 3,
        "inner": 2,
        "recursive": 10,
        "many threads": 300,
        "left": 12,
        "right": 15,
        "signal": 3,
        "fork": 5,
        "vfork": 7,
        "spawn": 7,
        "killed": 9,
        "around a team": 9,
        "in a team": 3,
    }
    assert regions(points, "flops") == {name: (1000 * n,) for name, n in thousands.items()}
    nested, after_exec = thousands["inner"] + thousands["in a team"], 7
    assert points["function", "work"].flops == 1000 * (
        sum(thousands.values()) - nested + after_exec
    )


@on_x86
@pytest.mark.parametrize("flags", [(), ("-static", "-DREAL=float", "-DVECTOR_BYTES=16")])
def test_known_answers_are_the_same(flags):
    ours, builtin = both([compiled(KNOWN_ANSWERS, "-fno-tree-vectorize", *flags)])
    fields = ("flop_groups", "load_bytes", "store_bytes", "instructions")
    assert len(regions(ours)) >= 4
    assert regions(ours, *fields) == regions(builtin, *fields)


@on_x86
def test_masks_gathers_and_repeats_are_the_same():
    ours, builtin = both([compiled("lanes.c")])
    fields = ("flops", "load_bytes", "store_bytes")
    assert regions(ours, *fields) == regions(builtin, *fields)
    assert ours["region", "rep movs"].store_bytes == pytest.approx(8 * sum(range(500)), abs=16)


@on_x86
def test_the_simulator_sees_the_same_addresses():
    def misses(points):
        return {name: cache["L1"].misses for name, (cache,) in regions(points, "cache").items()}

    ours, builtin = both([compiled("lanes.c", "-no-pie")], cache_sim="epyc-7451")
    # The stack lies elsewhere, so it displaces other lines.
    assert misses(ours) == pytest.approx(misses(builtin), rel=0.02, abs=8)


@on_x86
def test_a_script_that_runs_numpy(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    script = tmp_path / "a script"
    product = "import numpy; a = numpy.ones((900, 900)); a @ a"
    script.write_text(f"#!/bin/sh\n'{sys.executable}' -c '{product}' && echo done\n")
    script.chmod(0o755)
    ours, builtin = (points["program", "all"] for points in both([script]))
    assert ours.flops == pytest.approx(builtin.flops, rel=0.001)
    assert ours.bytes == pytest.approx(builtin.bytes, rel=0.001)


@on_x86
@pytest.mark.parametrize(("begin", "end"), [("0xFACE", "0xDEAD"), ("0x111", "0x222")])
def test_bare_marks_make_a_region(begin, end):
    program = compiled("bare_marks.c", f"-DBEGIN={begin}", f"-DEND={end}")
    assert regions(points_of("dynamorio", [program]), "flops") == {"roi": (2,)}


def test_the_program_gets_its_arguments(capfd):
    arguments = ["a b", "", "$HOME", "--help", "-c", "--", "'\"`;"]
    points_of("dynamorio", ["sh", "-c", 'printf "[%s]" "$0" "$@"', *arguments])
    assert capfd.readouterr().out == "".join(f"[{argument}]" for argument in arguments)


def test_a_file_here_does_not_stand_in_for_a_program_on_the_path(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "echo").symlink_to("/bin/false")
    points_of("dynamorio", ["echo", "the real one"])
    assert capfd.readouterr().out == "the real one\n"


def test_a_failing_program_gives_no_result():
    with pytest.raises(MeasurementError, match="exited with status 3"):
        points_of("dynamorio", ["sh", "-c", "exit 3"])


def test_a_core_dump_leaves_out_the_counters(capfd):
    points_of("dynamorio", ["cat", "/proc/self/smaps"])
    flags = re.search(r"carmtui-journal(?:.*\n)+?VmFlags:(.*)", capfd.readouterr().out)[1]
    assert "dd" in flags.split()


@on_x86
def test_spawning_does_the_same_work(installation):
    if not installation.can_set_signal_masks:
        pytest.skip("DynamoRIO 11.3 and older start a child with no signal blocked")
    points_of("dynamorio", [compiled("blocked_signals.c")])  # raises unless it exits with 0
    ours, builtin = both([compiled("family.c", "-fopenmp", "-pthread")])
    # The rest is the child's look at DynamoRIO's environment variables.
    assert ours["region", "spawn"].bytes == pytest.approx(
        builtin["region", "spawn"].bytes, rel=0.03
    )
