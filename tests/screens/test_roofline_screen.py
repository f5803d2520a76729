import csv
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from carmtui.model.display import number, printable
from carmtui.model.roof import Roof
from carmtui.model.traffic import LevelTraffic
from carmtui.screens.keys import working_actions
from tests import factories
from tests.factories import analyze_run, bench_run, point
from tests.screens.driving import LARGE, SMALL, in_event_loop, opened, solver


def highlighted(user):
    lines = [line.labels[0] for line in user.figure.lines if line.highlighted]
    return lines + [mark.label for mark in user.figure.marks if mark.highlighted]


def names(user):
    return [row.name for row in user.app.home.table.rows]


@in_event_loop
async def test_an_empty_store_says_what_to_press(store):
    async with opened(store) as user:
        await user.sees("No runs yet", "Press 3 and enter")
        await user.press("e", "i", "plus", "enter", "down")
        assert user.app.screen is user.app.home


@pytest.mark.parametrize("size", [SMALL, LARGE])
@in_event_loop
async def test_moving_through_the_table_highlights_a_point_and_its_roof(store, size):
    async with opened(store, bench_run(), solver(), size=size) as user:
        assert highlighted(user) == ["DRAM 40.0 GB/s", "solver"]
        await user.press("down")
        assert highlighted(user) == ["L3 160 GB/s", "stencil"]
        await user.matches_snapshot("roofline_{}x{}".format(*size))
        await user.press("j")
        assert highlighted(user) == ["FMA 128 GFLOP/s", "dgemm"]


@in_event_loop
async def test_details_hold_the_mix_the_traffic_and_the_source(store):
    Path("k.c").write_text("int i;\n\tfor (i = 0; i < n; i++)\n\t\ta[i] = b[i];\n")
    traffic = LevelTraffic(**dict.fromkeys(LevelTraffic.__struct_fields__, 7000))
    fields = {"file": "k.c", "line": 2, "end_line": 3, "cache": {"L1": traffic}, "dram_bytes": 24}
    async with opened(store, analyze_run(points=[point(**fields)]), size=(80, 50)) as user:
        await user.press("enter")
        await user.sees("avx512 dp fma", "100 % of FLOPs", "Conflict     7.00 k", "24 at DRAM")
        await user.sees("k.c:2-3", "2  for (i = 0", "3      a[i] = b[i];")
        await user.press("escape", "M")
        assert "DRAM" in user.figure.x.label
        await user.press("M")
        assert [key.text for key in user.figure.legend][:2] == ["L1", "DRAM"]
        await user.press("M")
        assert "core" in user.figure.x.label


@in_event_loop
async def test_keys_choose_the_roofs_and_the_kind_of_plot(store):
    roofs = factories.all_roofs() + factories.all_roofs(2) + factories.roofs(precision="sp")
    async with opened(store, bench_run(roofs=roofs)) as user:
        assert "FMA 256 GFLOP/s" in user.roof_labels
        await user.press("t")
        assert "FMA 128 GFLOP/s" in user.roof_labels
        await user.press("i", "x", "x", "x")
        assert {"FMA 16.0 GFLOP/s", "DRAM 20.0 GB/s"} <= set(user.roof_labels)
        await user.sees("i scalar", "x store-only")
        await user.press("0", "p")
        await user.sees("p sp", "1 thread")
        await user.press("0", "minus", "g")
        assert (user.figure.x.label, user.figure.x.high) == ("Threads", pytest.approx(2.2))
        await user.sees("L1 2.0x", "FMA 2.0x")


@in_event_loop
async def test_the_curve_points_at_the_size_in_focus(store):
    curve = tuple(
        Roof(kind="memory", working_set_bytes=1 << n, gbps=900 - 30 * n) for n in range(12, 28)
    )
    async with opened(store, bench_run(roofs=(), curve=curve)) as user:
        await user.press("down")
        assert highlighted(user) == ["510"]
        await user.sees("L2 1 MiB", "8 KiB")


@in_event_loop
async def test_zoom_pan_and_redraw_never_change_the_data(store):
    async with opened(store, solver()) as user:
        first, rows = user.figure, user.screen
        await user.press("plus", "plus")
        assert user.figure.x.high / user.figure.x.low < first.x.high / first.x.low
        low = user.figure.x.low
        await user.press("right", "K")
        assert user.figure.x.low > low
        assert (user.figure.lines, user.figure.marks) == (first.lines, first.marks)
        for size in ((20, 5), LARGE, SMALL):
            await user.pilot.resize_terminal(*size)
        await user.press("0")
        await user.until(lambda: user.screen == rows)
        assert user.figure == first
        assert user.app.home.runs == [store.load("solver")]


@in_event_loop
async def test_machines_are_chosen_and_overlaid(store):
    other = bench_run("other", roofs=factories.roofs("sse"))
    async with opened(store, other, bench_run("mine")) as user:
        await user.press("o", "enter")
        assert {"A L1 640 GB/s", "B L1 160 GB/s"} <= set(user.roof_labels)
        await user.press("o", "space", "enter")
        assert user.figure.title == "mine"
        await user.press("m", "down", "enter")
        assert (user.figure.title, user.roof_labels[3]) == ("other", "L1 160 GB/s")


@in_event_loop
async def test_versions_form_a_path_with_their_speed_up(store):
    async with opened(store, solver("slow", 0.5), solver("fast")) as user:
        await user.press("v", "down", "space", "enter")
        steps = [(mark.step, mark.label, mark.y) for mark in user.figure.marks if mark.step]
        assert steps == [(1, "slow", 15), (2, "fast", 30)]
        await user.sees("2.00x")
        await user.press("n")
        assert [mark.y for mark in user.figure.marks if mark.step] == [2.5, 5]


@in_event_loop
async def test_points_are_sorted_by_value_and_filtered(store):
    async with opened(store, solver()) as user:
        while user.app.home.table._sorted_by != "GFLOP/s":
            await user.press("s")
        assert names(user) == ["dgemm", "stencil", "solver", "setup"]
        await user.press("slash")
        await user.paste("COMPUTE")
        await user.press("enter")
        assert (names(user), highlighted(user)[1]) == (["dgemm"], "dgemm")
        assert [mark.label for mark in user.figure.marks if mark.shape != "ridge"] == ["dgemm"]
        await user.press("slash", "escape")
        assert len(names(user)) == 4


@in_event_loop
async def test_one_key_lists_the_ranks_of_a_point(store):
    whole = [point("a", ranks=300), point("b", ranks=300)]
    ranks = [replace(p, rank=rank) for p in whole for rank in range(300)]
    async with opened(store, analyze_run(points=whole + ranks)) as user:
        await user.press("down", "r", "end")
        assert (names(user), highlighted(user)[-1]) == (["b"] * 300, "rank 299")
        await user.press("r")
        assert (names(user), highlighted(user)[-1]) == (["a", "b"], "b")


@in_event_loop
async def test_points_that_cannot_be_drawn_are_listed_with_the_reason(store):
    points = [point("a", flops=0), point("b", bytes=0), point("c", time_s=None)]
    async with opened(store, analyze_run(points=points, roofs=()), size=(120, 40)) as user:
        await user.sees("no floating-point operations", "no loads or stores", "no time measured")


@in_event_loop
async def test_names_are_shown_as_text(store):
    long_name = "std::vector<" * 24 + "operator[]()"
    awkward = [*factories.AWKWARD_NAMES, "[/x]", "[bold]x"]
    points = [point(name) for name in (long_name, *awkward)]
    run = analyze_run("[/x]", points, machine=factories.machine("node[01-04]"))
    async with opened(store, run, size=LARGE) as user:
        await user.sees("[/x] on node[01-04]", *map(printable, awkward))
        await user.press("enter")
        box = user.app.screen.query_one("#box").content_region
        inside = [line[box.x : box.right] for line in user.screen.splitlines()]
        assert long_name in "".join(map(str.strip, inside))
        await user.press("escape", "5")
        await user.sees("Machine  node[01-04]")
        await user.press("d")
        await user.sees("[/x]")
        assert "\x1b" not in user.screen


@in_event_loop
async def test_a_damaged_file_gives_a_message_and_the_app_goes_on(store):
    store.save(solver("broken"))
    file = store.file_of("broken")
    file.write_bytes(file.read_bytes()[:-40])
    async with opened(store, bench_run("sound")) as user:
        assert "broken.parquet is damaged" in user.messages
        assert user.figure.title == "sound"
        await user.press("5")
        await user.sees("Skipped 1 file")
        store.remove(user.app.screen.table.current.id)
        await user.press("D")
        await user.sees("No run")


@in_event_loop
async def test_one_run_shows_the_same_figures_everywhere(store, carmtui):
    roofs = tuple(replace(r, gbps=r.gbps and r.gbps * 1.0437) for r in factories.roofs())
    run = bench_run("exact", roofs=roofs, points=(point(ai=0.3719, gflops=7.2351),))
    async with opened(store, run, size=LARGE) as user:
        await user.press("e", "enter", "e")
        await user.paste("view.csv")
        await user.press("enter")
        screen = user.screen
    stored = json.loads(carmtui("show", "--json").stdout)
    rows = list(csv.DictReader(Path("view.csv").read_text().splitlines()))
    tables, svg = carmtui("show").stdout, Path("exact-roofline.svg").read_text()
    bandwidths = [roof["gbps"] for roof in stored["roofs"] if roof["loads"] == 2]
    assert [float(row["gbps"]) for row in rows if row["gbps"]] == bandwidths
    for text in map(number, bandwidths):
        assert all(f"{text} GB/s" in shown for shown in (screen, svg))
        assert f" {text} " in tables
    for name in ("ai", "gflops"):
        assert float(rows[-1][name]) == stored["points"][0][name]
        assert all(f" {number(float(rows[-1][name]))}" in shown for shown in (screen, tables))


@in_event_loop
async def test_an_export_asks_before_it_overwrites(store):
    Path("view.csv").write_text("mine")
    async with opened(store, solver()) as user:
        for answer, start in (("n", "mine"), ("y", "run_id")):
            await user.press("e")
            await user.paste("view.csv")
            await user.press("enter", answer)
            assert Path("view.csv").read_text().startswith(start)
        await user.press("e")
        await user.paste("nowhere/view.csv")
        await user.press("enter")
        await user.sees("does not exist")


@in_event_loop
async def test_help_and_palette_offer_what_works_now(store):
    async with opened(store, solver(), size=LARGE) as user:
        tooltips = [action.active.binding.tooltip for action in working_actions(user.app.screen)]
        assert "The next ISA" in tooltips
        assert "The next precision" not in tooltips
        await user.press("question_mark")
        await user.sees(*tooltips, "left h  Pan left")
        await user.press("escape", "ctrl+p")
        await user.paste("next isa")
        await user.sees("The next ISA  (i)")
        await user.press("enter")
        await user.until(lambda: "FMA 16.0 GFLOP/s" in user.roof_labels)


@in_event_loop
async def test_no_screen_crashes_in_a_tiny_terminal(store):
    async with opened(store, solver(), size=(20, 5)) as user:
        await user.press("down", "plus", "enter", "escape", "o", "escape")
        for digit, name in enumerate(("Machine", "Benchmark", "Analyze", "Results", "Jobs"), 2):
            await user.press(str(digit), "f1", "escape")
            assert user.app.current_mode == name
            await user.press("escape")
