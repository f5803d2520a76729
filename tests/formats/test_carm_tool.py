"""Only the roofline CSV has real samples; the other files follow the tool's source."""

import json
import shutil
import subprocess

import pytest
from msgspec.structs import replace

from carmtui.errors import InputError
from carmtui.formats.export import export
from tests import factories

MACHINE = "Name:,box,L1 Size:,32,L2 Size:,1024,L3 Size:,0"
SETTING = "Date,ISA,Precision,Threads,Loads,Stores,Interleaved"
ROOFLINE = f"""\
{MACHINE},,L1,L1,L2,L2,L3,L3,DRAM,DRAM,FP,FP,FP FMA,FP_FMA
{SETTING},DRAM Bytes,FP Inst.{",GB/s,I/Cycle" * 4}{",Gflop/s,I/Cycle" * 2}
2024-01-01 10:00:00,sve_vl8,dp,2,2,1,No,524288,fma,300,1,100,1,0,0,20,1,64,2,0,0
"""
APPLICATIONS = """\
Date,Method,Name,ISA,Precision,Threads,AI,Gflops,Bandwidth,Time
2024-01-01 10:00:00,DBI,solver,,,0,0.25,2.5,10,1.5
2024-01-01 10:05:00,MIX,mixedL1_2FP,sve_vl8,dp,2,0.5,40,80,1500
2024-01-01 10:06:00,PMU,solver,,dp,2,0.2,2.5,12.5,1.5
2024-01-01 10:07:00,DBI,sorter,,,0,0,0,10,1.5
"""
CURVE = (
    f"{MACHINE},2,2,4096,4096\n{SETTING},,Gbps,I/Cycle,Gbps,I/Cycle\nx,avx2,sp,4,1,0,No,,90,1,9,1\n"
)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def essentials(roofs):
    return {(r.isa, r.precision, r.threads, r.label, r.mix, r.rate) for r in roofs}


@pytest.mark.parametrize(
    ("name", "kib", "isa", "threads", "first_row", "settings"),
    [
        (
            "MN5",
            [32, 2048, 107520],
            "avx512",
            56,
            [2575.6945, 4025.5646, 25104.2235, 4866.8644, 6084.7754, 190.6498],
            36,  # of 37 rows, one is a repeat
        ),
        (
            "zen5-legacy",
            [48, 1024, 393216],
            "avx512",
            1,
            [59.9442, 118.9874, 634.228, 224.5633, 25.8186, 28.7515],
            1,
        ),
        (
            "zen5-1.5.1",
            [48, 1024, 32768],
            "scalar",
            1,
            [7.264, 14.529, 86.802, 73.314, 26.407, 26.199],
            4,
        ),
    ],
)
def test_roofline_samples(run_of, samples, name, kib, isa, threads, first_row, settings):
    run = run_of(samples / f"carm/{name}_roofline.csv")
    first = run.roofs[:6]
    assert [cache.size_bytes // 1024 for cache in run.machine.caches] == kib
    assert [roof.rate for roof in first] == first_row
    assert [roof.label for roof in first] == ["ADD", "FMA", "L1", "L2", "L3", "DRAM"]
    assert {(roof.isa, roof.precision, roof.threads) for roof in first} == {(isa, "dp", threads)}
    assert first[-1].working_set_bytes * threads == pytest.approx(512 << 20, rel=1e-3)
    assert sum(roof.level == "L1" for roof in run.roofs) == settings


def test_zero_is_not_measured_and_fma_can_stand_in_the_first_pair(run_of, write):
    run = run_of(write("a.csv", ROOFLINE))
    assert {r.label: r.rate for r in run.roofs} == {"FMA": 64, "L1": 300, "L2": 100, "DRAM": 20}
    assert (run.name, run.roofs[0].isa, len(run.machine.caches)) == ("box", "sve", 2)


def test_a_results_folder(runs_of, write):
    write("results/roofline/box_roofline.csv", ROOFLINE)
    write("results/roofline/other_roofline.csv", ROOFLINE.replace("box", "other"))
    write("results/memory_curve/box_memory_curve.csv", CURVE)
    write("results/memory_curve/box.svg", "<svg/>")
    path = write("results/applications/box_applications.csv", APPLICATIONS)
    runs = runs_of(path.parent.parent)
    (curve,), (applications,) = [r for r in runs if r.curve], [r for r in runs if r.points]
    assert [(r.working_set_bytes, r.gbps) for r in curve.curve] == [(2048, 90), (4 << 20, 9)]
    assert [(p.name, p.time_s, p.threads, p.estimated) for p in applications.points] == [
        ("solver", 1.5, None, False),
        ("mixedL1_2FP", 1.5, 2, False),
        ("solver #2", 1.5, 2, True),
    ]
    assert applications.machine.name == "box"
    assert all(point.verdict for point in applications.points)


def test_jsonl(runs_of, write):
    kernel = {"machine": "box", "isa": "x86_avx2", "data_type": "f64", "num_threads": 2}
    memory = kernel | {"type": "memory", "cache_level": "L1", "num_loads": 2, "num_stores": 1}
    mixed = {"points": [{"arithmetic_intensity": 0.5, "performance_gops": 20}]}
    benchmarks = lines(
        kernel | {"type": "arithmetic", "operation": "fma", "performance_gops": 50},
        memory | {"bandwidth_gbps": 300, "working_set_bytes": 4096},
        memory | {"bandwidth_gbps": 290, "working_set_bytes": 8192, "memory_level_name": "sweep00"},
        memory | {"type": "mixed", "operation": "add"} | mixed,
    )
    point = {"label": "app", "total_flops": 4e9, "total_bytes": 16e9, "runtime_s": 2}
    levels = [{"name": "L1", "size_bytes": 32768}, {"name": "DRAM", "size_bytes": 1 << 30}]
    write("box/benchmarks.jsonl", benchmarks)
    write("box/machine.json", json.dumps({"memory_levels": levels}))
    path = write("box/applications.jsonl", lines({"metadata": {"name": "app"}, "points": [point]}))
    application, run = runs_of(path.parent)
    assert essentials(run.roofs) == {
        ("avx2", "dp", 2, "FMA", None, 50),
        ("avx2", "dp", 2, "L1", "2:1", 300),
    }
    assert [(roof.working_set_bytes, roof.gbps) for roof in run.curve] == [(4096, 290)]
    assert [(p.ai, p.gflops) for p in (*run.points, *application.points)] == [(0.5, 20), (0.25, 2)]
    assert [cache.size_bytes for cache in run.machine.caches] == [32768]


@pytest.mark.parametrize("text", [ROOFLINE[:-20], '{"type": "memory", "bandwidth_gbps": 3}\n{"ty'])
def test_cut_off_files_are_refused(refusal_of, write, text):
    assert "cut off" in refusal_of(write("results", text))


@pytest.mark.parametrize("text", [ROOFLINE, APPLICATIONS, CURVE], ids=["roofs", "points", "curve"])
def test_a_cut_anywhere_in_the_last_row_is_refused(refusal_of, write, text):
    start = text.rstrip().rindex("\n") + 1
    for end in range(start + 1, len(text) - 1):
        assert "cut off" in refusal_of(write("results.csv", text[:end]))


def test_a_last_figure_with_all_its_decimals_needs_no_line_break(run_of, write):
    text = APPLICATIONS + "2024-01-01 10:08:00,DBI,last,,,0,0.25,2.5,10,12.75"
    assert run_of(write("results.csv", text)).points[-1].time_s == 12.75


def test_a_converted_mixed_result_is_still_in_milliseconds(run_of, write):
    point = {"label": "mix", "total_flops": None, "flops_per_second": 4e10, "runtime_s": 1500}
    text = lines({"metadata": {"method": "MIX"}, "points": [point]})
    assert run_of(write("applications.jsonl", text)).points[0].time_s == 1.5


@pytest.mark.skipif(not shutil.which("carm"), reason="carm-roofline is not installed")
def test_the_carm_tool_converts_our_csv_to_the_same_figures(runs_of, tmp_path):
    def converted(run, name):
        export([run], "carm-csv", tmp_path / f"{name}.csv")
        formats = ["--from", "legacy-csv", "--to", "jsonl", "--output-dir", tmp_path / name]
        subprocess.run(["carm", "convert", tmp_path / f"{name}.csv", *formats], check=True)
        return runs_of(tmp_path / name)

    bench, analysis = factories.bench_run(), factories.analyze_run()
    expected = essentials(roof for roof in bench.roofs if roof.op != "fma+add")
    assert essentials(converted(bench, "roofs")[0].roofs) == expected
    points = [point for run in converted(analysis, "points") for point in run.points]
    assert [(p.name, p.ai, p.gflops, p.time_s) for p in points] == [
        (p.name, p.ai, pytest.approx(p.gflops), p.time_s) for p in analysis.points
    ]


def test_roofs_points_and_curves_come_back_from_our_csv(run_of, tmp_path):
    bench, analysis = factories.bench_run(), factories.analyze_run("=app")
    sizes = [replace(bench.roofs[-1], level=None, working_set_bytes=n) for n in (1536, 1 << 20)]
    curve = replace(bench, roofs=(), curve=tuple(sizes))
    for name, run in {"roofs": bench, "points": analysis, "curve": curve}.items():
        export([run], "carm-csv", tmp_path / name)
    expected = essentials(roof for roof in bench.roofs if roof.op != "fma+add")
    assert essentials(run_of(tmp_path / "roofs").roofs) == expected
    assert [(p.name, p.ai, p.gflops, p.time_s) for p in run_of(tmp_path / "points").points] == [
        (p.name, p.ai, p.gflops, p.time_s) for p in analysis.points
    ]
    assert "'=app" in (tmp_path / "points").read_text()
    assert [roof.working_set_bytes for roof in run_of(tmp_path / "curve").curve] == [1536, 1 << 20]


@pytest.mark.parametrize("other", [factories.analyze_run(), factories.bench_run("elsewhere")])
def test_one_csv_holds_one_kind_and_one_machine(tmp_path, other):
    with pytest.raises(InputError, match="CARM Tool CSV holds"):
        export([factories.bench_run(), other], "carm-csv", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
