"""Real programs, traced by the built-in back end."""

import signal
import subprocess
import sys

import pytest

from carmtui.analyzers import steps
from carmtui.analyzers.launch import launching
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.events import ignore
from tests.analyzers.programs import EXAMPLES, build, needs_builtin

pytestmark = needs_builtin

CONFIG = """
cores = 2
[L1]
size = "32 KiB"
ways = 8
line_size = 64
[L2]
size = "1 MiB"
ways = 16
line_size = 64
shared_by = 2
"""
ELEMENTS = 1 << 19
ARRAYS = f"""
enum {{ N = {ELEMENTS} }};
_Alignas(4096) double a[N], b[N];
APART void fill(void) {{ for (long i = 0; i < N; i++) a[i] = b[i] = i; }}
APART void copy(long from, long to) {{
    for (long i = from; i < to; i++) ((volatile double *)a)[i] = b[i];
}}
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "caches.toml").write_text(CONFIG)
    return str(tmp_path / "caches.toml")


def simulate(config, program):
    options = AnalyzeOptions(command=(str(program),), cache_sim=config)
    with launching(options.command) as launcher:
        timing = steps.time_program(launcher, ignore)
        points = steps.count_program(options, "builtin", launcher, timing, ignore).points
    return {(point.scope, point.name): point for point in points}


def per_element(size_bytes):
    return pytest.approx(size_bytes * ELEMENTS, rel=0.002)


@pytest.mark.parametrize(
    ("statement", "at_core", "at_dram"),
    [
        ("copy(0, N)", 16, 24),
        ("for (long i = 0; i < N; i += 2) _mm_stream_pd(a + i, _mm_load_pd(b + i))", 16, 16),
        ('long n = N; double *p = a, *q = b; asm volatile("rep movsq"'
         ' : "+D"(p), "+S"(q), "+c"(n) :: "memory")', 16, 24),
        ('long n = N; double *p = a; asm volatile("rep stosq"'
         ' : "+D"(p), "+c"(n) : "a"(0) : "memory")', 8, 16),
        ("if (fork()) wait(0); else copy(0, N), _exit(0)", None, 24),
    ],
)  # fmt: skip
def test_traffic_of_a_copy(tmp_path, config, statement, at_core, at_dram):
    main = f'fill(); carm_region_begin("r"); {statement}; carm_region_end("r"); return 0;'
    source = f"#include <emmintrin.h>\n{ARRAYS} int main(void) {{ {main} }}"
    points = simulate(config, build(tmp_path, source))
    if at_core:
        region = points["region", "r"]
        assert (region.bytes, region.dram_bytes) == (per_element(at_core), per_element(at_dram))
    filling = 32
    assert points["program", "app"].dram_bytes == pytest.approx(
        (filling + at_dram) * ELEMENTS, rel=0.03
    )


def test_threads_add_up_to_the_program(tmp_path, config):
    source = f"""{ARRAYS}
    void *half(void *n) {{ copy((long)n * N / 2, ((long)n + 1) * N / 2); return 0; }}
    int main(void) {{
        pthread_t threads[2];
        for (long n = 0; n < 2; n++) pthread_create(threads + n, 0, half, (void *)n);
        for (long n = 0; n < 2; n++) pthread_join(threads[n], 0);
    }}"""
    points = simulate(config, build(tmp_path, source))
    threads = [point for point in points.values() if point.scope == "thread"]
    assert [point.dram_bytes for point in threads[1:]] == [pytest.approx(12 * ELEMENTS, 0.01)] * 2
    for level in ("L1", "L2"):
        misses = sum(point.cache[level].misses for point in threads)
        assert misses == points["program", "app"].cache[level].misses


@pytest.mark.parametrize(("machine", "padding_bytes"), [(None, 64), ("a64fx", 256)])
def test_the_examples_advice_removes_its_conflicts(tmp_path, config, machine, padding_bytes):
    source = EXAMPLES / "padding" / "columns.c"
    flags = ("-DPASSES=3", "-DROWS=200", "-fno-tree-vectorize")
    before = simulate(machine or config, build(tmp_path, source, *flags))["region", "norms"]
    conflict = before.conflict
    assert (conflict.array, conflict.stride_bytes) == ("grid", 4096)
    assert conflict.padding_bytes == padding_bytes
    assert "sum += grid" in source.read_text().splitlines()[conflict.line - 1]
    padded = build(tmp_path, source, *flags, f"-DPAD={padding_bytes // 8}")
    after = simulate(machine or config, padded)["region", "norms"]
    assert after.conflict is None
    assert after.cache["L1"].conflict_misses < before.cache["L1"].conflict_misses / 100


def test_a_long_simulation_shows_progress_and_can_be_stopped(tmp_path, config):
    source = """int main(void) {
        if (access("timed", F_OK)) return fclose(fopen("timed", "w"));
        for (;;) ADD(1000000);
    }"""
    command = ["analyze", "--cache-sim", config, "--", build(tmp_path, source)]
    with subprocess.Popen(
        [sys.executable, "-m", "carmtui", *command], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("Simulating the caches" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130


def test_an_impossible_geometry_is_refused_before_the_program_runs(tmp_path, carmtui):
    (tmp_path / "odd.toml").write_text(CONFIG.replace("ways = 8", "ways = 7"))
    result = carmtui("analyze", "--cache-sim", tmp_path / "odd.toml", "--", "touch", tmp_path / "x")
    assert result.returncode == 2 and "not a multiple of its ways" in result.stderr
    assert not (tmp_path / "x").exists()
