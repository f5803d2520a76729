"""PAPI and perf files."""

import json

import pytest

from carmtui.events import ignore
from carmtui.formats import counters, papi, perf
from carmtui.formats.importer import import_paths
from carmtui.formats.source import Source


def named(run, name, rank=None):
    return next(point for point in run.points if (point.name, point.rank) == (name, rank))


def readings(path):
    return perf.readings(Source(path), path.read_text())


def csv_of(counts):
    return "".join(f"{count},,{event},1000,100.00,,\n" for event, count in counts.items())


def papi_file(regions):
    entries = {
        str(number): {"name": name, "parent_region_id": str(parent), "real_time_nsec": "1000"}
        | events
        for number, (name, parent, events) in enumerate(regions)
    }
    return json.dumps({"papi_version": "7.0.0.0", "threads": {"0": {"regions": entries}}})


def test_old_papi_layout_from_two_runs(run_of, samples):
    run = run_of(*(samples / f"papi/v6-heat-original-{part}" for part in ("lds", "ops")))
    region = named(run, "6200")
    assert (region.flops, region.precision, region.estimated) == (16935425289, "dp", True)
    assert region.time_s == pytest.approx(5.3991, abs=1e-4)
    assert region.load_bytes == pytest.approx(1930677954 * 64)
    assert region.store_bytes == pytest.approx(386880872 * 64)
    assert run.points[0].flops == 43938057023


def test_without_loads_the_bytes_are_unknown(run_of, samples):
    region = named(run_of(samples / "papi/v6-heat-original-ops"), "6200")
    assert (region.bytes, region.ai) == (None, None)


def test_papi_ranks_add_counts_but_not_times(run_of, samples):
    run = run_of(samples / "papi/v6dev-mpi-omp")
    total, *ranks = [point for point in run.points if point.scope == "program"]
    assert [point.flops for point in ranks] == [105, 90, 109, 96]
    assert (total.flops, total.threads) == (400, 8)
    assert total.time_s == max(point.time_s for point in ranks)
    regions = [point for point in run.points if point.scope == "region"]
    entries = [sum(p.entries for p in regions if p.rank == rank) for rank in range(4)]
    assert entries == [9, 10, 9, 9]


def test_nested_papi_regions_count_once(run_of, samples):
    run = run_of(samples / "papi/v6dev-nested-matmul")
    assert run.points[0].flops == 16022725709
    assert run.points[0].time_s == pytest.approx(65.048297658)
    assert sum(point.flops for point in run.points[1:]) == 48068176321


def test_repeated_calls_are_one_region(samples):
    recording = papi.read_recording([Source(samples / "papi/v7-epyc-no-flops/rank_000000.json")])
    entries = {name: tally.entries for (_, name), tally in recording.tallies.items() if name}
    assert entries == {"blas": 20}


def test_a_recursive_papi_region_counts_once(run_of, write):
    regions = [("f", -1, {"PAPI_FP_OPS": "10"}), ("f", 0, {"PAPI_FP_OPS": "4"})]
    region = named(run_of(write("rank_000000.json", papi_file(regions))), "f")
    assert (region.flops, region.entries, region.time_s) == (10, 2, 1e-6)


def test_runs_that_could_pair_in_two_ways_are_refused(store, write):
    for folder, event in (("a", "PAPI_FP_OPS"), ("b", "PAPI_FP_OPS"), ("c", "PAPI_LST_INS")):
        path = write(f"{folder}/rank_000000.json", papi_file([("f", -1, {event: "8"})]))
    imported = import_paths([path.parent.parent], store, ignore)
    assert "any of 2" in str(imported.refused[0])
    assert all(point.bytes is None for run in imported.runs for point in run.points)


def test_intel_sample_is_a_lower_bound(run_of, samples):
    run = run_of(samples / "perf/intel-avx512-multiplexed.csv")
    point = run.points[0]
    assert (point.flops, point.isa, point.time_s) == (356561992, "avx512", None)
    width = (41530462 * 64 + 6079574 * 32) / (41530462 + 6079574)
    assert point.load_bytes == pytest.approx(39070248 * width)
    assert point.store_bytes == pytest.approx(27126553 * width)
    assert all(text in " ".join(run.notes) for text in ("lower bound", "38 %", "--time"))
    assert run_of(samples / "perf/intel-avx512-multiplexed.csv", time_s=2.0).points[0].time_s == 2


def test_interval_sample_with_a_cgroup(run_of, samples):
    (point,) = run_of(samples / "perf/intel-interval-cgroup.csv").points
    assert (point.flops, point.precision, point.time_s) == (6335375, "dp", 1.002481419)
    assert (point.load_bytes, point.store_bytes) == (2623043026 * 8, 1236976338 * 8)


def test_amd_sample(run_of, samples):
    (point,) = run_of(samples / "perf/amd-zen3-sgemm.txt").points
    assert (point.flops, point.time_s, point.bytes) == (189842679235, 1.424528639, None)
    assert point.gflops == pytest.approx(133.27, abs=0.005)


def test_german_hybrid_sample(run_of, write, samples):
    path = samples / "perf/intel-hybrid-de-locale.txt"
    values = {reading.event: reading.value for reading in readings(path)}
    assert (values["cpu_core/cycles/"], values["task-clock"]) == (4963414681, 1101.01)
    assert 3642649330 < perf.totals(readings(path))["cycles"] < 4963414681
    with_flops = path.read_text().replace("cpu_core/branches/", "fp_ret_sse_avx_ops.all")
    point = run_of(write("perf.txt", with_flops)).points[0]
    assert (point.flops, point.time_s) == (570870091, 1.101976138)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("comma-in-event.csv", {"config=2,period=1000": 48, "task-clock": 1.38}),
        ("interval.csv", {"task-clock": 1.52}),
        ("interval.json", {"task-clock": 1.498416}),
        ("plain.csv", {"task-clock": 1.51, "duration_time": 2668783, "page-faults": 50}),
        ("plain.json", {"task-clock": 1.003757, "duration_time": 1283716, "page-faults": 49}),
        ("repeat.csv", {"task-clock": 0.7, "duration_time": 868436, "page-faults": 49}),
    ],
)
def test_layouts_and_uncounted_events(samples, name, expected):
    assert perf.totals(readings(samples / f"perf/perf6.1-{name}")) == pytest.approx(expected)


@pytest.mark.parametrize(
    "name",
    [
        "papi/v7-epyc-no-flops",
        "papi/v6-heat-original-lds",
        "perf/intel-hybrid-de-locale.txt",
        "perf/perf6.1-plain.csv",
        "perf/perf6.1-plain.json",
        "paraver/lulesh.prv.gz",
    ],
)
def test_samples_without_flops_are_refused(refusal_of, samples, name):
    assert "no FLOP counts" in refusal_of(samples / name)


@pytest.mark.parametrize(
    ("counts", "flops"),
    [
        ({"r01c7:u": 3, "cpu/event=0xc7,umask=0x40/": 2}, 19),
        ({"fp_arith_inst_retired.4_flops": 5, "fp_arith_inst_retired.256b_packed_double": 5}, 20),
        (dict.fromkeys(counters.INTEL_EVENTS, 1) | {"fp_arith_inst_retired.8_flops": 2}, 44),
        ({"fp_ret_sse_avx_ops.mac_flops": 7, "fp_ret_sse_avx_ops.add_sub_flops": 2}, 9),
        ({"fp_ret_sse_avx_ops.all:u": 7, "fp_ret_sse_avx_ops.all:k": 2}, 9),
        ({"fp_ret_sse_avx_ops.all": 9, "fp_ret_sse_avx_ops.packed_double_flops": 7}, 9),
        ({"fp_fixed_ops_spec": 9, "fp_scale_ops_spec": 0}, 9),
    ],
)
def test_weights(run_of, write, counts, flops):
    assert run_of(write("perf.csv", csv_of(counts))).points[0].flops == flops


def test_sve_counts_need_the_vector_length(run_of, refusal_of, write):
    counts = {"fp_fixed_ops_spec": 10, "fp_scale_ops_spec": 100, "sve_inst_spec": 50}
    path = write("perf.csv", csv_of(counts | {"ld_spec": 20, "st_spec": 10}))
    assert "--sve-bits" in refusal_of(path)
    point = run_of(path, sve_bits=512).points[0]
    assert (point.flops, point.bytes) == (410, 30 * 64)


def test_an_amd_load_and_store_is_one_of_each(run_of, write):
    accesses = {"ld_dispatch": 10, "store_dispatch": 5, "ld_st_dispatch": 1}
    counts = {f"ls_dispatch.{kind}": count for kind, count in accesses.items()}
    point = run_of(write("perf.csv", csv_of(counts | {"fp_ret_sse_avx_ops.all": 4}))).points[0]
    assert (point.load_bytes, point.store_bytes) == (88, 48)


@pytest.mark.parametrize(
    "row",
    [
        "{end:16.9f},{count},,fp_ret_sse_avx_ops.all,1000,100,00,1,5,G/sec",
        "{end:16.9f};S0-D0-C1;2;{count};;fp_ret_sse_avx_ops.all;1000;100.00;;",
        '{{"interval" : {end}, "counter-value" : "{count}.000000", "event" : "r01c7"}}',
        "#           time    counts unit events\n{end:16.9f}  {count:,}  fp_ret_sse_avx_ops.all",
    ],
)
def test_intervals_become_windows(run_of, write, row):
    text = "".join(row.format(end=end, count=n) + "\n" for end, n in ((1, 4000), (1.5, 1000)))
    points = run_of(write("perf.out", text)).points
    assert [(p.start_s, p.time_s, p.flops) for p in points] == [
        (None, 1.5, 5000),
        (0, 1, 4000),
        (1, 0.5, 1000),
    ]


def test_appended_runs_stay_apart(runs_of, write):
    text = "".join(f"# started on Mon\n\n{csv_of({'r01c7': count})}" for count in (3, 5))
    assert [run.points[0].flops for run in runs_of(write("perf.csv", text))] == [3, 5]


@pytest.mark.parametrize(
    ("name", "lost"), [("intel-avx512-multiplexed.csv", 30), ("amd-zen3-sgemm.txt", 200)]
)
def test_cut_off_perf_output_is_refused(refusal_of, write, samples, name, lost):
    assert "cut off" in refusal_of(write(name, (samples / "perf" / name).read_bytes()[:-lost]))
