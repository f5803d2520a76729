"""Programs with known answers, through the builtin back end."""

import sys

import pytest

from carmtui.analyzers import builtin, steps
from carmtui.analyzers.agreement import reconciled
from carmtui.analyzers.backend import Settings
from carmtui.analyzers.execution import Execution
from carmtui.analyzers.launch import launching
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.analyzers.points import parts_of
from carmtui.events import ignore
from carmtui.machine.detect import detect_machine
from tests.analyzers.programs import EXAMPLES, Analysis, build, needs_builtin, needs_two_cpus

pytestmark = needs_builtin
ISA_FLAGS = {
    "scalar": [],
    "sse": ["-DVECTOR_BYTES=16"],
    "avx2": ["-DVECTOR_BYTES=32", "-mavx2", "-mfma"],
    "avx512": ["-DVECTOR_BYTES=64", "-mavx512f"],
}


@pytest.mark.parametrize("precision, real", [("dp", "double"), ("sp", "float")])
@pytest.mark.parametrize("isa", ISA_FLAGS)
def test_known_answers(tmp_path, capfd, isa, precision, real):
    if isa not in detect_machine().isas:
        pytest.skip(f"needs a CPU with {isa}")
    flags = [*ISA_FLAGS[isa], f"-DREAL={real}", "-fno-tree-vectorize"]
    found = Analysis(build(tmp_path, EXAMPLES / "known_answers.c", *flags), 20)
    lines = capfd.readouterr().out.splitlines()
    assert len(lines) == 4
    for name, flops, size in map(str.split, lines):
        loop = next(loop for loop in found.loops.values() if loop.name.startswith(f"{name} loop"))
        assert (loop.flops, loop.bytes) == (int(flops), int(size))
        for point in (found.regions[name], found.functions[name]):
            assert point.flops == int(flops)
            assert point.bytes == pytest.approx(int(size), rel=0.01)
            assert (point.isa, point.precision, point.threads) == (isa, precision, 1)
    assert found.regions["triad"].ai == pytest.approx(1 / 12 * (1 + (real == "float")), rel=0.001)
    assert found.loops["triad loop at known_answers.c:29"].store_bytes * 3 == int(
        lines[0].split()[2]
    )


def test_markers_add_nothing_but_their_call(tmp_path):
    source = """int main() {
        for (int i = 0; i < 10000; i++) { carm_region_begin("empty"); carm_region_end("empty"); }
    }"""
    found = Analysis(build(tmp_path, source))
    empty = found.regions["empty"]
    assert (empty.entries, empty.flops, empty.bytes) == (10000, 0, 8 * 10000)
    assert found.program.why_not_plotted == "no floating-point operations"


NESTS = """namespace physics {
template <class T> APART T nest(T *x, int n) {
    T sum = 0;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            sum += x[j];
        for (int j = 0; j < n; j++) {
            if (__builtin_expect(x[j] < 0, 0)) puts("rare");
            sum *= x[j];
        }
    }
    return sum;
}
}
APART void slow() { ADD(60000000); }
APART void brief() { ADD(400000); }
double x[1000];
int main(int argc, char **) {
    x[0] = -1;
    slow();
    brief();
    return physics::nest(x, 999 + argc);
}"""


def test_functions_and_loops_have_names_lines_and_estimated_times(tmp_path):
    flags = ["-fno-tree-vectorize"]
    found = Analysis(build(tmp_path, NESTS, *flags, name="app.cpp", compiler="g++"))
    name = "double physics::nest<double>(double*, int)"
    nest = found.functions[name]
    assert (nest.flops, nest.file, nest.line) == (2_000_000, str(tmp_path / "app.cpp"), 2)
    loops = [loop for loop in found.loops.values() if loop.name.startswith(name)]
    assert sorted((loop.line, loop.end_line, loop.flops) for loop in loops) == [
        (4, 9, 2_000_000),
        (5, 6, 1_000_000),
        (7, 9, 1_000_000),
    ]
    slow = found.functions["slow()"]
    assert slow.estimated and not found.program.estimated
    assert 0 < slow.time_s <= found.program.time_s
    assert found.functions["brief()"].why_not_plotted == "no time measured"


@pytest.mark.parametrize("flags", [["-s"], ["-s", "-static"], ["-no-pie", "-g0"]])
def test_functions_are_found_without_symbols_or_lines(tmp_path, flags):
    source = """APART void one() { ADD(1000000); } APART void two() { ADD(2000000); }
    int main() { one(); two(); }"""
    found = Analysis(build(tmp_path, source, *flags))
    hot = [point for point in found.functions.values() if point.flops]
    assert [point.flops for point in hot] == [2_000_000, 1_000_000]
    assert hot[0].name.startswith("app+0x" if "-s" in flags else "two")
    assert hot[0].file is None


def test_spin_waits_are_kept_apart(tmp_path):
    source = """
    static volatile int turn, rounds;
    static void *wait_for_main(void *unused) {
        carm_region_begin("waiting");
        for (turn = 1; turn == 1; rounds++) __builtin_ia32_pause();
        for (turn = 3; turn == 3; rounds++) sched_yield();
        carm_region_end("waiting");
        return 0;
    }
    int main() {
        pthread_t thread;
        sched_yield();
        pthread_create(&thread, 0, wait_for_main, 0);
        while (rounds < 20000) usleep(100);
        turn = 2;
        while (turn != 3) usleep(100);
        for (int start = rounds; rounds < start + 200;) usleep(100);
        turn = 4;
        pthread_join(thread, 0);
    }"""
    waiting = Analysis(build(tmp_path, source)).regions["waiting"]
    assert waiting.spin_bytes > 20000 * 12
    assert waiting.bytes < 200


@needs_two_cpus
def test_threads_that_worked(tmp_path, monkeypatch):
    source = """APART void serial() { ADD(1000000); }
    APART void share() { ADD(40000000); }
    int main() {
        carm_region_begin("parallel");
        #pragma omp parallel num_threads(2)
        share();
        carm_region_end("parallel");
        carm_region_begin("serial"); serial(); carm_region_end("serial");
    }"""
    found = Analysis(build(tmp_path, source, "-fopenmp"))
    parallel = found.regions["parallel"]
    assert (parallel.flops, parallel.threads) == (80_000_000, 2)
    assert parallel.bytes == pytest.approx(80_000_000 * 16, rel=0.01)
    assert found.program.threads == found.functions["share"].threads == 2
    assert found.regions["serial"].threads == found.functions["serial"].threads == 1


def test_programs_that_follow_one_another_are_one_thread(tmp_path):
    program = build(tmp_path, "int main() { ADD(50000000); }")
    found = Analysis("sh", "-c", f"{program}; {program}; {program}; true")
    assert found.functions["main"].flops == 150_000_000
    assert found.program.threads == found.functions["main"].threads == 1


def test_threads_too_brief_to_be_sampled_give_no_time_rather_than_a_wrong_one(tmp_path, capfd):
    source = """static double spent;
    APART void work(long additions) { ADD(additions); }
    static void *timed_work(void *additions) {
        double start = seconds(CLOCK_THREAD_CPUTIME_ID);
        work((long)additions);
        spent += seconds(CLOCK_THREAD_CPUTIME_ID) - start;
        return 0;
    }
    int main() {
        pthread_t thread;
        timed_work((void *)30000000);
        for (int i = 0; i < 600; i++)
            pthread_create(&thread, 0, timed_work, (void *)100000), pthread_join(thread, 0);
        printf("%f", spent);
    }"""
    work = Analysis(build(tmp_path, source)).functions["work"]
    assert work.flops == 90_000_000
    assert work.time_s is None or work.time_s > 0.7 * float(capfd.readouterr().out)


def test_what_is_doubtful_is_noted(tmp_path):
    source = """APART void first() { ADD(100000000); }
    int main(int argc, char **argv) {
        long double x = argc;
        if (access(argv[1], F_OK)) { fclose(fopen(argv[1], "w")); first(); }
        carm_region_end("never begun");
        carm_region_begin("left open");
        __asm__ volatile("fsin" : "+t"(x));
    }"""
    found = Analysis(build(tmp_path, source), tmp_path / "cache")
    for text in ("fsin", "two runs differed", "Unclosed region 'left open'", "'never begun'"):
        assert any(text in note for note in found.notes)
    assert found.regions["left open"].time_s is None


# It does a tenth of the work when it finds its own file, as a timed loop does when it is slowed.
LESS_THE_SECOND_TIME = """int main(int argc, char **argv) {
    int turns = access(argv[1], F_OK) ? 100 : 10;
    fclose(fopen(argv[1], "w"));
    carm_region_begin("same");
    ADD(atol(argv[2]));
    carm_region_end("same");
    for (int i = 0; i < turns; i++) {
        carm_region_begin("turn");
        ADD(1000);
        carm_region_end("turn");
    }
}"""


@pytest.mark.parametrize(("other_flops", "timed"), [(10, set()), (10**7, {"app", "same"})])
def test_a_region_that_ran_less_often_when_counted_gets_no_rate(tmp_path, other_flops, timed):
    found = Analysis(build(tmp_path, LESS_THE_SECOND_TIME), tmp_path / "ran", other_flops)
    assert {
        point.name for point in (found.program, *found.regions.values()) if point.gflops
    } == timed
    assert found.regions["turn"].flops == 10_000
    assert any("'turn' was entered 100 times" in note for note in found.notes)


def test_a_simulated_run_that_ends_too_soon_gets_no_rate(tmp_path):
    source = "APART void work() { ADD(100000000); } int main() { work(); }"
    options = AnalyzeOptions(command=(str(build(tmp_path, source)),))
    with launching(options.command) as launcher:
        timing = steps.time_program(launcher, ignore)
        execution = Execution(builtin.count(launcher, Settings("cc"), ignore), timing)
    program, time_s = parts_of(execution, "app")[0].point, timing.time_s
    assert reconciled([program], execution, 2 * time_s, time_s) == ([program], [])
    [hasty], [note] = reconciled([program], execution, time_s / 2, time_s / 2)
    assert (hasty.flops, hasty.time_s, hasty.gflops) == (program.flops, None, None)
    assert "ended too soon" in note


def test_numpy_matrix_product():
    command = [sys.executable, EXAMPLES / "matrix_product.py", "400"]
    found = Analysis(*command)
    assert found.regions["product"].flops == pytest.approx(2 * 400**3, rel=0.01)
    assert not [point for point in found.functions.values() if "thread_server" in point.name]
