import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from carmtui.model.display import number, printable
from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.plot import paper, terminal
from carmtui.plot.catalogue import figures
from carmtui.plot.view import View
from tests.factories import AWKWARD_NAMES, analyze_run, bench_run, point

rates = st.floats(-1, 4).map(lambda power: 10**power)


def drawn(run, width=100, height=30):
    (figure,) = figures([run], View())
    return ["".join(piece.text for piece in row) for row in terminal.draw(figure, width, height)]


def svg_texts(path):
    return [node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


@given(st.lists(rates, min_size=4, max_size=4), rates, st.integers(80, 200), st.integers(17, 60))
def test_every_roof_is_labelled_in_the_terminal(bandwidths, peak, width, height):
    levels = zip(("L1", "L2", "L3", "DRAM"), bandwidths, strict=True)
    roofs = [Roof(kind="memory", level=level, gbps=rate) for level, rate in levels]
    roofs += [
        Roof(kind="compute", op=op, gflops=peak * n) for n, op in enumerate(("add", "fma"), 1)
    ]
    text = "\n".join(drawn(bench_run(roofs=tuple(roofs)), width, height))
    for roof in roofs:
        assert re.search(rf" {roof.label} ", text), text


@given(
    st.integers(1, 120), st.integers(1, 40), st.sampled_from(["矩阵 乘法", "x" * 300, "e\u0301"])
)
def test_a_plot_fits_any_size(width, height, name):
    rows = drawn(analyze_run(name, [point(name)]), width, height)
    assert len(rows) <= height
    assert max(map(cell_len, rows)) <= width
    assert len({cell_len(row) for row in rows if row.endswith(("│", "╮", "╯"))}) <= 1


def test_a_point_stands_where_the_ticks_say():
    rows = drawn(analyze_run(points=[point(ai=1, gflops=10)]))
    (row,) = [row for row in rows[:-1] if "■" in row]
    assert row.lstrip().startswith("10┤")
    column = row.index("■")
    assert (rows[-3][column], rows[-2][column - 1 : column + 2]) == ("┬", " 1 ")


def test_paper_labels_do_not_overlap():
    cloud = [point(f"function {i}", 0.05 * 1.1**i, 3 * 1.05**i) for i in range(40)]
    sheet = paper.draw(figures([analyze_run(points=cloud)], View()))
    sheet.draw_without_rendering()
    level = [text for text in sheet.axes[0].texts if not text.get_rotation()]
    assert len(level) > 15
    for one, other in combinations(level, 2):
        boxes = [text.get_window_extent().padded(-2.5) for text in (one, other)]
        assert not boxes[0].overlaps(boxes[1]), (one, other)


def test_names_stay_text_in_both_renderers(tmp_path):
    names = [*AWKWARD_NAMES, r"$\frac{$", "_hidden"]
    points = [point(name, 10 - index / 2, 0.1 * 1.7**index) for index, name in enumerate(names)]
    run = analyze_run("$x$ <b>", points)
    paper.save(figures([run], View()), tmp_path / "plot.svg")
    text = "\n".join(drawn(run, 160, 50))
    assert "\x1b" not in text
    assert "$x$ <b> on node" in svg_texts(tmp_path / "plot.svg")
    for name in map(printable, names):
        assert name in text
        assert name in svg_texts(tmp_path / "plot.svg")


@pytest.mark.parametrize(("ending", "magic"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG")])
def test_the_ending_chooses_the_format(tmp_path, ending, magic):
    paper.save(figures([bench_run()], View()), tmp_path / f"plot.{ending}")
    assert (tmp_path / f"plot.{ending}").read_bytes().startswith(magic)


def test_the_command_draws_the_newest_run_and_in_ascii_where_it_must(carmtui, store):
    store.save(bench_run("old"))
    store.save(bench_run("new"))
    rich, plain = (carmtui("plot", env={"LC_ALL": name}).stdout for name in ("C.UTF-8", "C"))
    assert not rich.isascii()
    assert plain.isascii()
    for text in (rich, plain):
        assert " new " in text
        assert f"FMA {number(128)} GFLOP/s" in text


def test_the_command_overwrites_only_with_force(carmtui, store, tmp_path):
    store.save(bench_run())
    (target := tmp_path / "plot.svg").write_text("mine")
    refused = carmtui("plot", "-o", target)
    assert (refused.returncode, target.read_text()) == (2, "mine")
    assert carmtui("plot", "--isa", "SSE", "-o", target, "--force").returncode == 0
    assert "FMA 32.0 GFLOP/s" in svg_texts(target)


def test_a_run_with_nothing_to_draw_is_refused(carmtui, store):
    store.save(analyze_run(points=[point(flops=0)], roofs=()))
    refused = carmtui("plot")
    assert refused.returncode == 2
    assert "Nothing to draw" in refused.stderr


def test_the_lean_import_of_plotext_leaves_pillow_usable():
    code = "import carmtui.plot.terminal, PIL.Image"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


extremes = st.floats(-30, 30).map(lambda power: 10**power)


@settings(max_examples=15)
@given(extremes, extremes, extremes, extremes)
def test_absurd_figures_still_draw(ai, gflops, gbps, peak):
    roofs = (Roof(kind="memory", level="L1", gbps=gbps), Roof(kind="compute", gflops=peak))
    points = [Point(scope="loop", name="odd", ai=ai, gflops=gflops)]
    run = analyze_run(points=points, roofs=roofs)
    assert ("◆" in "".join(drawn(run))) == (points[0].why_not_plotted is None)
    paper.draw(figures([run], View())).draw_without_rendering()
