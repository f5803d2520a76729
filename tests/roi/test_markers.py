"""The markers in every language, and the times that they report."""

import shutil
import subprocess
import sys

import pytest

from carmtui.analyzers.markers import DIRECTORY, provide_python_markers
from tests.analyzers.programs import EXAMPLES, build, timed

PLAIN = '#include "carm_roi.h"\nint main(void) { carm_region_begin("a"); carm_region_end("a"); return 0; }\n'  # noqa: E501


@pytest.mark.parametrize(
    "flags",
    ["cc -O0 -std=c89 -pedantic", "cc -O3 -static -s", "cc -O2 -flto", "g++ -x c++ -O2 -fopenmp"],
)
def test_header_builds_without_warnings_and_times(tmp_path, flags):
    (tmp_path / "plain.c").write_text(PLAIN)
    strict = ["-Wall", "-Wextra", "-Wconversion", "-Werror", f"-I{DIRECTORY}"]
    subprocess.run([*flags.split(), *strict, "plain.c"], cwd=tmp_path, check=True)
    alone = subprocess.run(tmp_path / "a.out", cwd=tmp_path, capture_output=True, check=True)
    assert alone.stdout == alone.stderr == b""
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.out", "plain.c"]
    assert timed(tmp_path / "a.out").regions["a"].entries == 1


@pytest.mark.parametrize("arch", ["aarch64", "riscv64"])
def test_other_architectures_time_regions(tmp_path, arch):
    if shutil.which(f"qemu-{arch}") is None:
        pytest.skip("needs qemu-user")
    source = 'int main() { carm_region_begin("nap"); usleep(20000); carm_region_end("nap"); }'
    program = build(tmp_path, source, "-static", compiler=f"{arch}-linux-gnu-gcc")
    timing = timed(f"qemu-{arch}", program)
    assert 0.0195 < timing.regions["nap"].time_s < timing.time_s


def test_nested_repeated_and_generated_names(tmp_path):
    source = """
    static void descend(int depth) {
        carm_region_begin("recursive");
        usleep(2000);
        if (depth) descend(depth - 1);
        carm_region_end("recursive");
    }
    int main() {
        char name[32];
        carm_region_begin("all");
        for (int i = 0; i < 6; i++) {
            sprintf(name, "step %d \\xff", i % 2);
            carm_region_begin(name); usleep(3000); carm_region_end(name);
        }
        descend(4);
        carm_region_end("all");
        carm_region_end("stray");
        carm_region_begin("open");
    }"""
    timing = timed(build(tmp_path, source))
    regions = timing.regions
    assert {name: region.entries for name, region in regions.items()} == {
        "all": 1, "step 0 \\xff": 3, "step 1 \\xff": 3, "recursive": 5, "stray": 0, "open": 1,
    }  # fmt: skip
    inner = [regions[name].time_s for name in ("step 0 \\xff", "step 1 \\xff", "recursive")]
    assert min(inner) > 0.0089
    assert sum(inner) <= regions["all"].time_s <= timing.time_s
    assert regions["open"].is_unclosed
    assert regions["open"].time_s is None


def test_a_literal_and_a_built_name_are_one_region(tmp_path):
    names = ["x" * length for length in (0, 1, 7, 8, 9, 16, 17, 254, 300)] + ["y" + "x" * 16]
    calls = "".join(
        f'carm_region_begin("{name}"); carm_region_end(copy("{name}"));' for name in names
    )
    source = f"char *(*volatile copy)(const char *) = strdup; int main() {{ {calls} }}"
    regions = timed(build(tmp_path, source)).regions
    assert sorted(regions) == sorted(name[:255] for name in names)
    assert not any(region.is_unclosed for region in regions.values())


def test_time_agrees_with_the_programs_own_clock(tmp_path, capfd):
    source = """int main() {
        carm_region_begin("warm"); carm_region_end("warm");
        double outside = seconds(CLOCK_MONOTONIC);
        carm_region_begin("work");
        double inside = seconds(CLOCK_MONOTONIC);
        usleep(50000);
        inside = seconds(CLOCK_MONOTONIC) - inside;
        carm_region_end("work");
        printf("%.9f %.9f", inside, seconds(CLOCK_MONOTONIC) - outside);
    }"""
    time_s = timed(build(tmp_path, source)).regions["work"].time_s
    inside, outside = map(float, capfd.readouterr().out.split())
    assert 0.999 * inside < time_s < 1.001 * outside


def test_a_region_spans_source_files_and_libraries(tmp_path):
    library = build(
        tmp_path, 'void finish(void) { carm_region_end("a"); }', "-shared", "-fPIC", name="lib.c"
    )
    (tmp_path / "other.c").write_text(
        '#include "dbi_carm_roi.h"\nvoid start(void) { carm_region_begin("a"); CARM_roi_begin(); }'
    )
    source = """#include "dbi_carm_roi.h"
    void start(void), finish(void);
    int main() { start(); usleep(5000); CARM_roi_end(); finish(); }"""
    regions = timed(build(tmp_path, source, "other.c", library)).regions
    assert 0.0049 < regions["roi"].time_s <= regions["a"].time_s


def test_threads_and_forks_give_wall_time(tmp_path):
    source = """
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_barrier_t barrier;
    static void *work(void *unused) {
        carm_region_begin("together");
        pthread_barrier_wait(&barrier);
        usleep(30000);
        carm_region_end("together");
        for (int i = 0; i < 3000; i++) {
            pthread_mutex_lock(&lock);
            carm_region_begin("in turns");
            for (double end = seconds(CLOCK_MONOTONIC) + 5e-6; seconds(CLOCK_MONOTONIC) < end;) {}
            carm_region_end("in turns");
            pthread_mutex_unlock(&lock);
        }
        return 0;
    }
    int main() {
        pthread_t threads[4];
        pthread_barrier_init(&barrier, 0, 4);
        carm_region_begin("threads");
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, 0);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
        carm_region_end("threads");
        carm_region_begin("forks");
        int child = fork();
        carm_region_begin("both"); usleep(30000); carm_region_end("both");
        if (child) wait(0);
        carm_region_end("forks");
    }"""
    regions = timed(build(tmp_path, source)).regions
    assert 0.029 < regions["together"].time_s <= regions["threads"].time_s
    assert 4 * 3000 * 5e-6 * 0.99 < regions["in turns"].time_s <= regions["threads"].time_s
    assert 0.029 < regions["both"].time_s <= regions["forks"].time_s
    assert (regions["both"].entries, regions["forks"].entries) == (2, 1)


def test_too_many_names_give_no_times_rather_than_wrong_ones(tmp_path):
    source = """int main() {
        char name[32];
        for (int i = 0; i < 40000; i++) {
            sprintf(name, "%d", i);
            carm_region_begin(name); carm_region_end(name);
        }
    }"""
    timing = timed(build(tmp_path, source))
    assert not timing.regions
    assert "too many" in timing.notes[0]


def test_fortran(tmp_path, carmtui):
    if shutil.which("gfortran") is None:
        pytest.skip("needs gfortran")
    files = carmtui("roi", "--fortran").stdout.split()
    (tmp_path / "app.f90").write_text(
        "use carm_roi\ncharacter(20) :: name = 'a b'\n"
        "call carm_region_begin(name)\ncall carm_region_end('a b')\nend\n"
    )
    subprocess.run(["gfortran", "-std=f2003", *files, "app.f90"], cwd=tmp_path, check=True)
    assert timed(tmp_path / "a.out").regions["a b"].time_s > 0
    subprocess.run(["gfortran", *files, EXAMPLES / "axpy.f90"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("module", ["carmtui.roi", "carm_roi"])
def test_python(module, monkeypatch, carmtui):
    script = f"""
import time
from {module} import region
@region("call")
def nap(): time.sleep(0.005)
try:
    with region("fails"):
        nap(), nap(), 1 / 0
except ZeroDivisionError: pass
"""
    monkeypatch.setenv("PYTHONPATH", carmtui("roi", "--dir").stdout.strip())
    command = [sys.executable, *["-S"] * (module == "carm_roi"), "-c", script]
    subprocess.run(command, check=True)
    assert provide_python_markers("cc")
    regions = timed(*command).regions
    assert regions["call"].entries == 2
    assert 0.0099 < regions["call"].time_s <= regions["fails"].time_s


def test_flags(carmtui):
    assert carmtui("roi", "--cflags").stdout == f"-I{DIRECTORY}\n"
    assert carmtui("roi").returncode == 2
