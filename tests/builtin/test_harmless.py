"""A counted program prints what a bare one does, and its FLOPs are exact."""

import lzma
import os
import random
import shutil
import sys

import pytest

from tests.analyzers.programs import build
from tests.builtin.counting import PROGRAMS, Counted, bare_output

CASES = {
    "signals": {
        "edit_context": 200,
        "retry": 4096,
        "traps": 0,
        "bad_instructions": 0,
        "stack_overflow": 0,
        "unwind_from_handler": 0,
        "interrupted_calls": 0,
        "ignored_signal": 0,
        "queued_in_order": 0,
        "stop_and_continue": None,
        "fast_timer": 30_000_000,
    },
    "processes": {
        "short_threads": 40_000,
        "openmp": 100_000,
        "children": 2021,
        "exec_in_thread": 1010,
        "main_ends_first": 500,
        "exit_while_busy": 0,
        "cancel": 0,
        "killed_child": 700,
        "orphan": 300,
        "jumps": 50,
        "no_descriptors": 200,
    },
    "changing": {
        "rewritten_in_place": 900,
        "rewrites_its_next_instruction": 0,
        "added_through_proc": 20,
        "mapped_twice": 10,
        "protected_while_others_run": 100,
        "fills_the_cache": 3 * 4900,
        "spans_windows": 40_000,
    },
}
ALSO_SIMULATED = ("edit_context", "retry", "fast_timer", "children", "rewritten_in_place", "openmp")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    flags = ("-O1", "-fopenmp", "-ldl")
    return {name: build(folder, PROGRAMS / f"{name}.c", *flags) for name in CASES}


def run_both(*command, **options):
    counted = Counted(*command, **options)
    assert counted.output == bare_output(*command)
    return counted


@pytest.mark.parametrize(
    ("name", "case", "simulate"),
    [
        (name, case, simulate)
        for name, cases in CASES.items()
        for case in cases
        for simulate in {False, case in ALSO_SIMULATED}
    ],
)
def test_case(programs, name, case, simulate):
    counted = run_both(programs[name], case, simulate=simulate)
    if CASES[name][case] is not None:
        module = None if name == "changing" else programs[name]
        assert counted.flops(module=module) == CASES[name][case]


def test_a_string_instruction_that_faults_half_way_counts_each_byte_once(programs):
    _, elements = Counted(programs["signals"], "retry").by_offset(programs["signals"])
    assert max(elements.values()) == 5 * 4096


def test_thread_numbers_stop_growing(programs):
    counted = Counted(programs["processes"], "short_threads")
    assert len(counted.counts.tallies) < 300


def test_arguments_environment_directory_and_affinity(programs):
    run_both(programs["processes"], "surroundings", "a b", "", "$HOME", "--help")


@pytest.mark.parametrize("flags", [("-static",), ("-static-pie", "-s"), ("-no-pie", "-fno-pie")])
def test_kinds_of_binary(tmp_path, flags):
    program = build(tmp_path, PROGRAMS / "processes.c", "-O1", "-w", *flags)
    assert run_both(program, "children").flops(module=program) == 2021


def test_exceptions(tmp_path):
    program = build(tmp_path, PROGRAMS / "exceptions.cpp", compiler="c++")
    assert run_both(program).output.count(b"bottom") == 20


def test_libraries(programs, tmp_path):
    source = "int value = %d; int answer(void) { ADD(%d); return value; }"
    one, two = (
        build(tmp_path, source % (n, n), "-shared", "-fPIC", name=f"lib{n}.c") for n in (10, 200)
    )
    counted = run_both(programs["changing"], "libraries", one, two)
    assert (counted.flops(module=one), counted.flops(module=two)) == (50, 1000)
    assert run_both(programs["changing"], "library_among_large_arrays", one).flops() == 10


def test_a_wrapper_script_counts_with_its_children(programs, tmp_path):
    script, program = tmp_path / "wrapper", programs["processes"]
    script.write_text(f"#!/bin/sh\nfor i in 1 2 3; do {program} thousand | cat; done\nexec $@\n")
    script.chmod(0o755)
    assert run_both(script, program, "thousand").flops(module=program) == 4000


def test_a_daemon_is_left_running_by_itself(programs, tmp_path):
    question, answer = tmp_path / "question", tmp_path / "answer"
    os.mkfifo(question), os.mkfifo(answer)
    counted = Counted(programs["processes"], "leave_daemon", question, answer)
    assert "daemon" in counted.counts.notes[0]
    question.write_text("?")
    assert answer.read_text() == "?"


def need(tool):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")


def test_perl():
    need("perl")
    run_both(
        "perl", "-e", 'my %h = map { $_, sqrt } 1..999; eval { die "x" }; print $h{$_} for 1..999'
    )


def test_xz_with_two_threads(tmp_path):
    need("xz")
    data = random.Random(1).randbytes(1000) * 2000
    (tmp_path / "data").write_bytes(data)
    counted = Counted("xz", "-T2", "-1", "--block-size=300000", "-c", tmp_path / "data")
    assert lzma.decompress(counted.output) == data


def test_the_compiler(tmp_path):
    (tmp_path / "f.c").write_text("int f(int n) { return n ? n * f(n - 1) : 1; }")
    run_both("cc", "-S", "-o-", tmp_path / "f.c")


def test_numpy_matrix_product():
    script = "import numpy; a = numpy.ones((500, 500)); print((a @ a)[0, 0])"
    assert run_both(sys.executable, "-c", script).flops() == pytest.approx(2 * 500**3, rel=0.01)
