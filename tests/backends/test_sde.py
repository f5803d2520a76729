"""SDE cannot be installed here: a stand-in runs the program and replays real output."""

import platform

import pytest

from carmtui.analyzers import markers, sde
from carmtui.analyzers.backend import Settings
from carmtui.errors import MeasurementError

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="SDE needs an x86-64 CPU")

BARE_MARK = (
    'int main(void) {{ __asm__ volatile("mov ${}, %%ebx; .byte 0x64,0x67,0x90" ::: "ebx"); }}'
)
MARKED = """
#include <unistd.h>
#include "carm_roi.h"
int main(int nested, char **argv) {
    carm_region_begin("outer");
    if (nested > 1) { carm_region_begin("inner"); usleep(20000); carm_region_end("inner"); }
    carm_region_end("outer");
}
"""


@pytest.fixture
def calls(stand_in, samples):
    sample = samples / "sde/scale_shift-avxfma.mix.txt.gz"
    return stand_in("sde64", f"open(value('-omix'), 'wb').write(gzip.open('{sample}').read())")


def test_the_counts_are_sdes_and_the_time_is_the_bare_runs(analyze, calls):
    program, function, *_ = analyze("sde", "sh", "-c", "sleep 0.05", "a b", "").points
    assert (program.name, program.flops, program.bytes) == ("sh", 21511, 612233)
    assert program.time_s >= 0.05
    assert (function.name, function.flops) == ("scale_shift", 20481)
    trial, counting = calls()
    assert trial[-1] == "/bin/true"
    assert {"-mix", "-iform", "-i", "-dyn_mask_profile"} <= set(counting)
    assert counting[-4:] == ["-c", "sleep 0.05", "a b", ""]


@pytest.mark.parametrize(("start", "stop"), [("FACE", "DEAD"), ("111", "222")])
def test_other_tools_marks(analyze, calls, compile_c, start, stop):
    region = analyze("sde", compile_c(BARE_MARK.format(f"0x{start}"))).points[1]
    assert (region.scope, region.name, region.flops) == ("region", "roi", 21511)
    marks = f"-global_region -start_ssc_mark {start}:repeat -stop_ssc_mark {stop}:repeat"
    assert marks in " ".join(calls()[-1])


def test_our_regions_are_counted_unless_they_nest(analyze, calls, compile_c):
    program = compile_c(MARKED, f"-I{markers.DIRECTORY}")
    region = analyze("sde", program).points[1]
    assert (region.name, bool(region.time_s)) == ("outer", True)
    assert "4A1:repeat" in calls()[-1]
    nested = analyze("sde", program, "nested")
    assert all(point.scope != "region" for point in nested.points)
    assert any("nest" in note for note in nested.notes)


def test_cut_off_output_is_a_failed_measurement(analyze, stand_in):
    stand_in("sde64", "open(value('-omix'), 'w').write('# Mix output version 10\\n')")
    with pytest.raises(MeasurementError, match="cut off"):
        analyze("sde", "true")


def test_an_sde_that_cannot_attach_says_why(stand_in):
    stand_in("sde64", "sys.exit('E: Attach to pid 7 failed')")
    with pytest.raises(MeasurementError, match=r"(?s)Attach to pid 7.*ptrace"):
        sde.check(Settings("cc"))


def test_a_missing_sde_has_a_remedy(tmp_path):
    with pytest.raises(MeasurementError, match="--tool-home"):
        sde.check(Settings("cc", tool_home=tmp_path))
