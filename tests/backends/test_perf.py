import os
import platform
import subprocess

import pytest

from carmtui.analyzers import perf
from carmtui.analyzers.backend import Settings
from carmtui.analyzers.perf import events
from carmtui.errors import MeasurementError
from carmtui.formats import counters
from carmtui.machine.cpuinfo import CpuInfo

DEVICES = "sys/bus/event_source/devices"
INTEL = CpuInfo("x86_64", "Xeon", "GenuineIntel 6 85", frozenset())
FLOPS = counters.AMD + "all"


def amd(family, *features):
    return CpuInfo("x86_64", "EPYC", f"AuthenticAMD {family} 1", frozenset(features))


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.fixture
def intel_events(monkeypatch):
    monkeypatch.setattr(events, "read_cpuinfo", lambda root: {0: INTEL})
    monkeypatch.setattr(events, "counting_unit", lambda root: "cpu")


@pytest.fixture
def real_perf(fake_counters, intel_events, tmp_path, monkeypatch):
    lay_out(tmp_path, {f"{DEVICES}/cpu/type": "4\n"})
    monkeypatch.setenv("SYSFS_PATH", str(tmp_path / "sys"))


@pytest.mark.parametrize(
    ("cpu", "event", "code"),
    [
        (INTEL, counters.INTEL + "scalar_double", 0x01C7),
        (INTEL, counters.INTEL + "512b_packed_single", 0x80C7),
        (amd(23), FLOPS, 0xFF03),
        (amd(25), FLOPS, 0x0F03),
        (amd(25, "avx512f"), FLOPS, 0x1F03),
        (amd(26, "avx512f"), FLOPS, 0x0F03),
        (amd(26, "avx512f"), "fp_ops_retired_by_width.pack_512_uops_retired", 0x2008),
        (CpuInfo("aarch64", "A64FX", "0x46 0x001", frozenset()), "fp_scale_ops_spec", 0x80C0),
    ],
)
def test_event_codes(cpu, event, code):
    codes = events.event_codes(cpu)
    assert codes[event] == code
    assert codes.keys() <= counters.USED_EVENTS


def test_a_cpu_without_flop_events_is_refused():
    with pytest.raises(MeasurementError, match="builtin"):
        events.event_codes(amd(21))


def test_a_hybrid_cpu_needs_one_kind_of_core(tmp_path, monkeypatch):
    lay_out(tmp_path, {f"{DEVICES}/cpu_core/cpus": "0-3", f"{DEVICES}/cpu_atom/cpus": "4-7"})
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {1, 2})
    assert events.counting_unit(tmp_path) == "cpu_core"
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {3, 4})
    with pytest.raises(MeasurementError, match="taskset -c 0-3"):
        events.counting_unit(tmp_path)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no hardware counters"),
        ({f"{DEVICES}/cpu/type": "4", "proc/sys/kernel/perf_event_paranoid": "3"}, "paranoid is 3"),
        ({f"{DEVICES}/cpu/type": "4", "proc/sys/kernel/perf_event_paranoid": "2"}, "container"),
    ],
)
def test_the_cause_is_named(tmp_path, files, cause):
    error = events.no_counters("perf", "it failed", lay_out(tmp_path, files))
    assert cause in error.cause
    assert "builtin" in error.remedy


def test_real_perf_counts_what_the_program_does(analyze, real_perf, compile_c):
    touching = compile_c(
        "#include <sys/mman.h>\nint main(void) { for (int i = 0; i < 1000; i++)\n"
        "*(char *)mmap(0, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1; }"
    )
    (point,) = analyze("perf", touching).points
    (idle,) = analyze("perf", "true").points
    assert point.load_bytes > idle.load_bytes > 0
    assert (point.estimated, point.time_s > 0) == (True, True)


def test_real_perf_leaves_the_program_its_environment(analyze, real_perf, tmp_path):
    analyze("perf", "sh", "-c", 'env | sort | cksum >> "$0"; echo "$1" >> "$0"', tmp_path / "o", "")
    lines = (tmp_path / "o").read_text().splitlines()
    assert lines[:2] == lines[2:]
    assert len(lines) == 4


def test_real_perf_does_not_hide_a_crash(analyze, real_perf, tmp_path):
    script = '[ -e "$0" ] && kill -KILL $$; touch "$0"'
    with pytest.raises(MeasurementError, match="SIGKILL"):
        analyze("perf", "sh", "-c", script, tmp_path / "ran")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="an Intel event on another CPU")
def test_without_counters_the_program_never_starts(carmtui, tmp_path):
    if subprocess.run(["sh", "-c", "ls /sys/bus/event_source/devices/cpu*"]).returncode == 0:
        pytest.skip("this machine has hardware counters")
    for backend in ("perf", "papi"):
        result = carmtui("analyze", "--backend", backend, "--", "touch", tmp_path / "ran")
        assert (result.returncode, "--backend builtin" in result.stderr) == (1, True)
    assert not (tmp_path / "ran").exists()


def test_a_replayed_sample(analyze, stand_in, intel_events, samples):
    sample = samples / "perf/intel-avx512-multiplexed.csv"
    calls = stand_in("perf", f"open(value('-o'), 'w').write(open('{sample}').read())")
    counted = analyze("perf", "true")
    assert counted.points[0].flops == 356561992
    assert any("38 %" in note for note in counted.notes)
    assert calls()[-1][:3] == ["stat", "-x", ";"]
    assert "cpu/config=0x81d0,name=mem_inst_retired.all_loads/u" in calls()[-1]


def test_a_short_run_is_repeated_rather_than_scaled(analyze, stand_in, intel_events):
    calls = stand_in(
        "perf",
        "names = [w.split('name=')[1][:-2] for w in words if 'name=' in w]\n"
        "share = '100.00' if len(names) <= 3 else '40.00'\n"
        "rows = [f'{10 if len(names) <= 3 else 99};;{name};1;{share};;\\n' for name in names]\n"
        "open(value('-o'), 'w').writelines([*rows, '5000;ns;duration_time;1;100.00;;\\n'])",
    )
    assert analyze("perf", "true").points[0].flops == 440
    assert len(calls()) == 1 + 1 + 4


@pytest.mark.parametrize(("value", "cause"), [("<not supported>", "not supported"), ("0", "at 0")])
def test_the_trial_must_count_something(stand_in, intel_events, value, cause):
    stand_in("perf", f"open(value('-o'), 'w').write('{value};;r01c7;0;100.00;;\\n')")
    with pytest.raises(MeasurementError, match=cause):
        perf.check(Settings("cc"))
