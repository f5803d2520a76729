import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from carmtui.errors import InputError
from carmtui.model.roof import Roof
from carmtui.model.traffic import LevelTraffic
from carmtui.model.verdict import judge
from carmtui.plot.catalogue import figures, suitable_kinds
from carmtui.plot.figure import abridged
from carmtui.plot.population import Population
from carmtui.plot.roofline import Roofline
from carmtui.plot.view import View
from tests import factories
from tests.factories import analyze_run, bench_run, point


def only(runs, kind=None, **view):
    (figure,) = figures(runs, View(**view), kind)
    return figure


def labels(figure):
    return [line.labels[0] for line in figure.lines if line.labels]


def judged(*points, **fields):
    run = analyze_run(points=points, **fields)
    return replace(run, points=tuple(judge(p, run.roofs, run.machine) for p in run.points))


def simulated_copy():
    """One FLOP for each double copied: 16 bytes at the core and 24 beyond."""
    counts = dict.fromkeys(LevelTraffic.__struct_fields__, 0)
    cache = {
        "L1": LevelTraffic(**counts | {"bytes": 16}),
        "L2": LevelTraffic(**counts | {"bytes": 24}),
    }
    copy = point("copy", flops=1, bytes=16, time_s=1e-9, cache=cache, dram_bytes=24)
    roofs = [replace(r, traffic_gbps=r.gbps and r.gbps * 1.5) for r in factories.roofs()]
    return analyze_run(points=[copy], roofs=tuple(roofs))


def test_the_default_is_the_widest_isa_at_two_loads_a_store():
    figure = only([bench_run()])
    assert figure.subtitle == "avx512, dp, 1 thread, 2:1"
    assert labels(figure) == [
        *("FMA+ADD 192 GFLOP/s", "FMA 128 GFLOP/s", "ADD 64.0 GFLOP/s"),
        *("L1 640 GB/s", "L2 320 GB/s", "L3 160 GB/s", "DRAM 40.0 GB/s"),
    ]
    assert [(mark.x, mark.y) for mark in figure.marks] == [(x, 192) for x in (0.3, 0.6, 1.2, 4.8)]


def test_every_line_lies_on_its_roof():
    for line, rate in zip(
        only([bench_run()]).lines, (192, 128, 64, 640, 320, 160, 40), strict=True
    ):
        is_memory = "GB/s" in line.labels[0]
        for x, y in line.vertices:
            assert y == pytest.approx(rate * x if is_memory else rate)


def test_a_view_chooses_other_roofs():
    run = bench_run(roofs=factories.all_roofs() + factories.all_roofs(threads=2))
    figure = only([run], isa="sse", threads=2, mix="store-only")
    assert figure.subtitle == "sse, dp, 2 threads, store-only"
    assert {"FMA 64.0 GFLOP/s", "DRAM 40.0 GB/s"} <= set(labels(figure))


def test_a_choice_that_the_run_lacks_is_refused_with_those_that_it_has():
    with pytest.raises(InputError, match=r"ISA neon\.\nIt has: scalar, sse, avx2, avx512"):
        only([bench_run()], isa="neon")


def test_a_point_in_focus_gets_the_roofs_of_its_verdict():
    run = judged(point("wide", 2, 100), point("narrow", 4, 15, isa="scalar"))
    roofline, narrow = Roofline(Population([run]), View()), run.points[1]
    assert "scalar FMA+ADD 24.0 GFLOP/s" in labels(roofline.figure())
    figure = roofline.figure(narrow, narrow)
    assert [line.labels[0] for line in figure.lines if line.highlighted] == ["FMA 16.0 GFLOP/s"]
    assert [mark.label for mark in figure.marks if mark.highlighted] == ["narrow"]
    assert (figure.x, figure.y) == (roofline.figure().x, roofline.figure().y)


def test_a_speck_does_not_stretch_the_axes_and_is_counted():
    run = analyze_run(points=[point(), point("speck", flops=10**6, bytes=10**8, time_s=1.0)])
    assert only([run]).caution == "1 point off the plot"
    figure = Roofline(Population([run]), View()).figure(run.points[1])
    assert all(map(figure.holds, figure.marks))


def test_machines_differ_by_tag_and_stroke_and_share_only_what_is_true_of_all():
    vague = (Roof(kind="compute", gflops=50), Roof(kind="memory", level="STREAM HBM", gbps=800))
    figure = only([bench_run("one"), bench_run("two", roofs=vague)])
    assert figure.subtitle == ""
    assert {"A L1 640 GB/s", "B STREAM HBM 800 GB/s", "B PEAK 50.0 GFLOP/s"} <= set(labels(figure))
    assert {(line.labels[0][0], line.stroke) for line in figure.lines} == {
        ("A", "solid"),
        ("B", "dashed"),
    }


def test_imported_roofs_take_the_best_repeat_and_never_mix_one_core_with_all():
    roofs = (
        Roof(kind="compute", op="fma", threads=2, gflops=90),
        Roof(kind="compute", op="fma", threads=2, gflops=99),
        Roof(kind="memory", level="L1", threads=1, gbps=400),
        Roof(kind="memory", level="L1", gbps=9000),
    )
    assert labels(only([bench_run(roofs=roofs[:3])])) == ["FMA 99.0 GFLOP/s", "L1 400 GB/s"]
    single = tuple(replace(roof, threads=roof.threads and 1) for roof in roofs)
    assert labels(only([bench_run(roofs=single)])) == ["FMA 99.0 GFLOP/s", "L1 400 GB/s"]


def test_versions_form_a_numbered_path():
    runs = [judged(point(gflops=rate), name=f"v{rate}") for rate in (1, 2, 3)]
    figure = only(runs, path=True)
    steps = [(mark.step, mark.label, mark.y) for mark in figure.marks if mark.step]
    assert steps == [(1, "v1", 1), (2, "v2", 2), (3, "v3", 3)]
    assert [y for _, y in figure.lines[0].vertices] == [1, 2, 3]


@pytest.mark.parametrize(
    ("model", "sizes", "memory"),
    [
        ("carm", [16], ["L1 640 GB/s", "L2 320 GB/s", "L3 160 GB/s", "DRAM 40.0 GB/s"]),
        ("classical", [24], ["DRAM 60.0 GB/s"]),
        (
            "hierarchical",
            [16, 24, 24],
            ["L1 640 GB/s", "L2 480 GB/s", "L3 240 GB/s", "DRAM 60.0 GB/s"],
        ),
    ],
)
def test_roofs_count_bytes_as_the_points_of_their_model_do(model, sizes, memory):
    figure = only([simulated_copy()], model=model)
    assert [1 / mark.x for mark in figure.marks if mark.shape != "ridge"] == pytest.approx(sizes)
    assert [label for label in labels(figure) if "GB/s" in label] == memory
    assert ("at the core" if model == "carm" else "write-allocate") in figure.x.label


def test_the_plots_show_the_limit_that_a_verdict_takes_from_traffic():
    """It only loads, but its traffic may use the DRAM roof of a faster mix."""
    counts = dict.fromkeys(LevelTraffic.__struct_fields__, 0)
    cache = {"L1": LevelTraffic(**counts | {"bytes": 8})}
    sizes = {"bytes": 8, "load_bytes": 8, "store_bytes": 0, "dram_bytes": 64}
    walk = point("walk", flops=1, time_s=4e-9, cache=cache, **sizes)
    roofs = (
        Roof(kind="compute", op="fma", gflops=100),
        Roof(kind="memory", level="L1", loads=1, stores=0, gbps=400),
        Roof(kind="memory", level="DRAM", loads=1, stores=0, gbps=32, traffic_gbps=32),
        Roof(kind="memory", level="DRAM", loads=1, stores=1, gbps=30, traffic_gbps=48),
    )
    run = judged(walk, roofs=tuple(replace(r, isa=walk.isa, threads=1) for r in roofs))
    (walk,) = run.points
    assert walk.diagnosis.above.gflops == 48 / 64
    for model in ("carm", "classical", "hierarchical"):
        figure = Roofline(Population([run]), View(model=model)).figure(walk, walk)
        (guide,) = (line for line in figure.lines if line.vertices[0][0] == line.vertices[1][0])
        assert guide.vertices[1][1] == 48 / 64
        assert guide.labels == ("0.750 by DRAM traffic",) * (model == "carm")
    assert [mark.label for mark in figure.marks if mark.highlighted] == ["L1", "DRAM"]


def test_points_without_roofs_say_so():
    assert only([analyze_run(roofs=())]).caution == "no roofs"


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("md::Pair::compute(int, void (*)(int)) const", "md::Pair::compute"),
        ("md::Pair::compute(int, int) loop at pair.cpp:7", "md::Pair::compute:7"),
        ("md::Pair::compute(int, int) loop at +0x3c0", "md::Pair::compute +0x3c0"),
        ("(anonymous namespace)::Grid::operator()(int)", "(anonymous namespace)::Grid::operator()"),
        ("scale(float*)", "scale(float*)"),
    ],
)
def test_a_long_symbol_is_labelled_without_its_parameters(name, label):
    assert only([analyze_run(points=[point(name, scope="function")])]).marks[-1].label == label


def test_a_name_is_cut_in_the_middle():
    assert abridged("libgromacs.so.7.0.0+0x4e8470", 20) == "libgromacs.…0x4e8470"
    assert {cell_len(abridged("行列" * 9, cells)) - cells for cells in range(30)} == {0}


def test_a_model_without_traffic_names_the_remedy():
    with pytest.raises(InputError, match="--cache-sim"):
        only([analyze_run()], model="classical")


def test_only_the_ranks_of_one_point_are_drawn():
    whole = [point("a"), point("b")]
    ranks = [replace(p, rank=rank) for p in whole for rank in range(3)]
    marks = only([analyze_run(points=whole + ranks)]).marks
    assert [mark.shape for mark in marks if mark.shape != "ridge"] == ["square"] * 2 + ["dot"] * 3


def test_the_curve_shows_the_cache_boundaries():
    sizes = [1 << power for power in range(12, 29)]
    curve = tuple(Roof(kind="memory", working_set_bytes=size, gbps=9e6 / size) for size in sizes)
    figure = only([bench_run(roofs=(), curve=curve)])
    assert labels(figure) == ["L1 32 KiB", "L2 1 MiB", "L3 32 MiB"]
    assert figure.lines[-1].vertices == tuple((size, 9e6 / size) for size in sizes)


def test_several_thread_counts_give_a_scaling_plot():
    run = bench_run(roofs=factories.roofs() + factories.roofs(threads=4))
    assert suitable_kinds([run]) == ["roofline", "scaling"]
    compute, memory = figures([run], View(), "scaling")
    assert compute.lines[1].vertices == ((1, 128), (4, 512))
    assert labels(memory) == ["L1 4.0x", "L2 4.0x", "L3 4.0x", "DRAM 4.0x"]


def test_scaling_takes_the_best_repeat_and_admits_noise():
    rates = ((1, 8), (1, 10), (4, 40), (4, 20))
    roofs = (Roof(kind="compute", op="fma", threads=n, gflops=g, noisy=True) for n, g in rates)
    figure = only([bench_run(roofs=tuple(roofs))], "scaling")
    assert figure.lines[0].vertices == ((1, 10), (4, 40))
    assert (labels(figure), figure.caution) == (["FMA 4.0x"], "noisy")


def test_an_unknown_window_is_a_gap_in_the_timeline():
    windows = [point(start_s=float(start), time_s=1.0) for start in range(3)]
    windows[1] = point(start_s=1.0, time_s=1.0, flops=None)
    rate, _ = figures([analyze_run(points=windows)], View(), "timeline")
    assert [line.vertices for line in rate.lines] == [((0, 3), (1, 3)), ((2, 3), (3, 3))]
