"""The real libpapi, told to take this CPU for a Skylake, on counters that count page faults."""

import platform
import shutil

import pytest

from carmtui.analyzers.backend import Settings
from carmtui.analyzers.papi.planning import plan_runs
from carmtui.errors import MeasurementError
from carmtui.events import Notice

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="libpfm knows Skylake on x86 CPUs"),
    pytest.mark.skipif(not shutil.which("papi_avail"), reason="papi-tools is not installed"),
]

PAGES = 300
PROGRAM = f"""
#include <papi.h>
#include <sys/mman.h>
static void touch(void) {{
    for (int i = 0; i < {PAGES}; i++)
        *(char *)mmap(0, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}}
int main(void) {{ BODY }}
"""
MARKED = """
    PAPI_hl_region_begin("outer");
    for (int i = 0; i < 2; i++) {
        PAPI_hl_region_begin("inner"); touch(); PAPI_hl_region_end("inner");
    }
    touch();
    PAPI_hl_region_end("outer");
"""


@pytest.fixture(autouse=True)
def skylake(fake_counters, monkeypatch, tmp_path):
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "skx")
    monkeypatch.chdir(tmp_path)  # the timed run writes PAPI's folder, as a bare run does


def single_flops(point):
    """Each of the four single-precision events counts every page fault: 1 + 4 + 8 + 16 lanes."""
    return next(group.flops for group in point.flop_groups if group.precision == "sp") / 29


def test_events_that_do_not_fit_take_several_runs():
    assert plan_runs(Settings("cc")) == [
        ["PAPI_DP_OPS", "PAPI_VEC_DP"],
        ["PAPI_SP_OPS", "PAPI_VEC_SP"],
        ["PAPI_LD_INS", "PAPI_SR_INS"],
    ]


def test_zen_takes_native_events_where_presets_are_missing(monkeypatch):
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "amd64_fam17h_zen2")
    events = [event for run in plan_runs(Settings("cc")) for event in run]
    assert events[:2] == ["PAPI_FP_OPS", "LS_DISPATCH:LD_DISPATCH"]


@pytest.mark.parametrize("wrapper", [(), ("env",)])
def test_a_marked_program_works_unchanged(analyze, compile_c, wrapper):
    events = []
    program = compile_c(PROGRAM.replace("BODY", MARKED), "-lpapi")
    total, outer, inner = analyze("papi", *wrapper, program, report=events.append).points
    assert (outer.name, inner.name, inner.entries) == ("outer", "inner", 2)
    assert single_flops(inner) == pytest.approx(2 * PAGES, rel=0.1)
    assert single_flops(outer) == single_flops(total) == pytest.approx(3 * PAGES, rel=0.1)
    assert all(point.estimated and point.bytes and point.time_s for point in (total, outer, inner))
    assert any(isinstance(event, Notice) and "3 counting runs" in event.text for event in events)


def test_an_unmarked_program_is_counted_whole_with_its_children(analyze, compile_c):
    program = compile_c(PROGRAM.replace("BODY", "for (int i = 0; i < 10; i++) touch();"))
    (point,) = analyze("papi", "sh", "-c", '"$0"; "$0"', program).points
    assert 20 * PAGES < single_flops(point) < 24 * PAGES


def test_an_unclosed_region_is_a_failed_measurement(analyze, compile_c):
    program = compile_c(PROGRAM.replace("BODY", 'PAPI_hl_region_begin("a");'), "-lpapi")
    with pytest.raises(MeasurementError, match="PAPI_hl_region_end"):
        analyze("papi", program)


def test_a_failing_counting_run_gives_no_point(analyze):
    with pytest.raises(MeasurementError, match="status 3"):
        analyze("papi", "sh", "-c", "[ -e ran ] && exit 3; touch ran")


def test_a_wrong_papi_dir_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PAPI_DIR", str(tmp_path))
    with pytest.raises(MeasurementError, match=r"no include/papi\.h"):
        plan_runs(Settings("cc"))
