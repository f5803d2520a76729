import json
from pathlib import Path

from tests.factories import bench_run
from tests.screens.driving import in_event_loop, opened, solver

RUNS = (bench_run("zen", id="b1"), solver("slow", 0.5), solver("fast"))


def listed(user):
    return [entry.name for entry in user.app.screen.table.rows]


@in_event_loop
async def test_runs_are_listed_sorted_filtered_and_opened(store):
    async with opened(store, *RUNS) as user:
        await user.press("5")
        await user.matches_snapshot("results_80x24")
        await user.press("S")
        assert listed(user) == ["zen", "slow", "fast"]
        await user.press("slash")
        await user.paste("bench ZEN")
        await user.press("enter", "enter")
        assert (user.app.current_mode, user.figure.title) == ("Roofline", "zen")


@in_event_loop
async def test_marked_runs_are_compared_and_exported_oldest_first(store):
    async with opened(store, *RUNS) as user:
        await user.press("5", "space", "space", "e")
        await user.paste("both.json")
        await user.press("enter")
        assert [run["name"] for run in json.loads(Path("both.json").read_text())] == [
            "slow",
            "fast",
        ]
        await user.press("c")
        assert [mark.label for mark in user.figure.marks if mark.step] == ["slow", "fast"]


@in_event_loop
async def test_deleting_needs_a_yes_and_takes_the_run_off_the_plot(store):
    async with opened(store, *RUNS) as user:
        await user.press("5", "d", "enter", "n")
        assert "fast" in store
        await user.press("d", "y")
        assert "fast" not in store
        assert listed(user) == ["slow", "zen"]
        assert user.figure.title == "slow on node"


@in_event_loop
async def test_the_cursor_leaves_the_old_run_for_an_imported_one(store):
    Path("folder").mkdir()
    Path("folder/vendor.csv").write_text("name,ai,gflops\nspmv,0.17,4.5\n")
    Path("folder/notes.txt").write_text("nothing to import\n")
    async with opened(store, bench_run(command=("carmtui", "bench", "-t", "2"))) as user:
        await user.press("5")
        await user.sees("Command  carmtui bench -t 2")
        await user.press("I")
        await user.paste("folder")
        await user.press("enter")
        assert user.app.screen.table.current.kind == "import"
        assert "Skipped 1 file" in user.messages


@in_event_loop
async def test_a_file_is_imported_once_and_a_bad_one_is_named(store):
    Path("vendor figures.csv").write_text("name,ai,gflops\nspmv,0.17,4.5\n")
    Path("empty.csv").touch()
    async with opened(store) as user:
        for _ in range(2):
            await user.press("5", "I")
            await user.paste("ven")
            await user.press("tab", "enter")
        assert len(store.listing().entries) == len(listed(user)) == 1
        assert "imported before" in user.messages
        assert [(mark.x, mark.y) for mark in user.figure.marks] == [(0.17, 4.5)]
        await user.press("I")
        await user.paste("empty.csv")
        await user.press("enter")
        await user.sees("Not imported", "empty.csv")
