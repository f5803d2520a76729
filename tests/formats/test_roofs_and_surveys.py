"""Advisor and ERT."""

import gzip

import pytest


def rates(run, **setting):
    chosen = [r for r in run.roofs if all(getattr(r, key) == v for key, v in setting.items())]
    return {roof.label: roof.rate for roof in chosen}


def figures(point):
    return point.gflops, point.ai, point.flops / 1e9, point.bytes / 1e9, point.time_s


def test_2019_survey_leaves_out_the_children_of_a_summed_loop(run_of, samples):
    points = run_of(samples / "advisor/survey-2019.csv.gz").points
    largest = max(points, key=lambda point: point.flops or 0)
    assert figures(largest) == pytest.approx((16.499, 0.625, 477.986, 764.777, 28.970))
    assert (largest.scope, largest.file, largest.line) == ("loop", "DLMUSN.f90", 7505)
    assert (largest.isa, largest.precision, largest.threads) == ("avx2", "dp", 1)
    assert sum(bool(point.gflops) for point in points) == 42 - 3
    assert sum(point.line == 5463 for point in points) == 1
    tiny = next(point for point in points if point.line == 785)
    assert (tiny.flops, tiny.gflops) == (None, 0.012)


def test_2016_survey_takes_the_children(run_of, samples):
    points = run_of(samples / "advisor/survey-2016-xgc.csv.gz").points
    largest = max(points, key=lambda point: point.flops or 0)
    assert figures(largest) == pytest.approx((18.2923, 0.1637, 2.34, 14.292, 0.1279))
    assert (largest.isa, largest.rank) == ("avx512", 0)
    assert sum(bool(point.gflops) for point in points) == 77
    assert len({point.name for point in points}) == len(points)


def test_a_survey_without_flops_is_refused(refusal_of, write):
    text = '"ID","Function Call Sites and Loops","Self Elapsed Time"\n"1","main","2.0s"\n'
    assert "no FLOP counts" in refusal_of(write("survey.csv", text))


def test_a_function_row_and_another_delimiter(run_of, write):
    text = "sep=;\nID;Function Call Sites and Loops;Self GFLOPS;Self AI\n1;f(int, int);2.5;0.125\n"
    (point,) = run_of(write("survey.csv", text)).points
    assert (point.scope, point.name, point.gflops) == ("function", "f(int, int)", 2.5)


@pytest.mark.parametrize("end", [20_000, 100_003])
def test_a_cut_off_survey_is_refused(refusal_of, write, samples, end):
    text = gzip.decompress((samples / "advisor/survey-2019.csv.gz").read_bytes())
    assert "cut off" in refusal_of(write("survey.csv", text[:end]))


def test_advisor_roofs(run_of, samples):
    run = run_of(samples / "advisor/roofs-2019.csv")
    assert len(run.roofs) == 23 - 2 - 3  # two are 0, and three are of integers
    assert rates(run, threads=1, isa=None, kind="memory") == pytest.approx(
        {"L1": 454.739657814, "L2": 213.238206956, "L3": 26.830470782, "DRAM": 14.099486481}
    )
    assert rates(run, threads=40, isa=None)["L1"] == pytest.approx(18189.58631256)
    assert rates(run, precision="dp")["FMA"] == pytest.approx(98.605464754)
    assert rates(run, isa="scalar", threads=1)["ADD"] == pytest.approx(6.951059199)


def test_a_survey_with_its_roofs_gets_verdicts(runs_of, samples):
    _, survey = runs_of(*sorted(samples.glob("advisor/*2019*")))
    vector, scalar = (survey.points[index].diagnosis.above for index in (0, 3))
    assert (vector.label, vector.gflops) == ("L3", pytest.approx(26.830470782 * 0.625))
    assert (scalar.label, scalar.gflops) == ("L3", pytest.approx(22.371554477 * 0.055))
    assert all(point.verdict for point in survey.points if not point.why_not_plotted)


@pytest.mark.parametrize(
    ("name", "memory", "compute", "threads"),
    [
        ("edison", {"L1": 1723.23, "L2": 1075.56, "L3": 669.08, "DRAM": 83}, [355.79], {24}),
        ("titan-02", {"L1": 559.14, "DRAM": 160.66}, [1225.48], {None}),
        ("a64fx", {"L1": 5802.6, "L2": 2597.6, "STREAM HBM": 840.6}, [2761.3], {96}),
        (
            "cascadelake",
            {"L1": 13932.9, "L2": 3608.6, "L3": 1361.2, "DRAM": 203.2},
            [3499.9, 1749.95, 218.75, 109.375],
            {44, 88},
        ),
    ],
)
def test_ert(run_of, samples, name, memory, compute, threads):
    run = run_of(samples / f"ert/{name}.json")
    assert rates(run, kind="memory") == pytest.approx(memory)
    assert [roof.gflops for roof in run.roofs if roof.gflops] == pytest.approx(compute)
    assert {roof.threads for roof in run.roofs} == threads
    assert any("GPU" in note for note in run.notes) == (name == "titan-02")


def test_ert_labels_become_our_settings(run_of, samples):
    roofs = run_of(samples / "ert/cascadelake.json").roofs[:4]
    assert [(roof.isa, roof.precision, roof.op) for roof in roofs] == [
        (None, "dp", "fma"),
        (None, "dp", None),
        ("scalar", "dp", "fma"),
        ("scalar", "dp", None),
    ]
