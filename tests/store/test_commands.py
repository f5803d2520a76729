import csv
import json
import subprocess
import sys

import pandas as pd
import pytest

from carmtui.cli.main import COMMANDS, load_command
from carmtui.formats.export import protect_cell, unprotect_cell
from carmtui.model import display
from carmtui.runfile import read_runs
from carmtui.tables import Table
from tests import factories


@pytest.fixture
def awkward_runs(store):
    runs = [factories.bench_run(name) for name in factories.AWKWARD_NAMES]
    for run in runs:
        store.save(run)
    return runs[::-1]


def test_without_a_terminal_the_help_is_shown(carmtui):
    result = carmtui()
    assert result.returncode == 0
    assert all(name in result.stdout for name, command in COMMANDS.items() if command.summary)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_has_help(name):
    assert load_command(name).help


@pytest.mark.parametrize("command", ["--help", "list"])
def test_quick_commands_load_no_heavy_library(command, awkward_runs, store):
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "carmtui", "--store", store.path, command],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    loaded = {line.split("|")[-1].strip() for line in trace.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "matplotlib", "textual", "plotext"}


def test_names_stay_text_in_the_list(carmtui, awkward_runs):
    listed = carmtui("list").stdout
    assert "\x1b" not in listed
    for line, run in zip(listed.splitlines()[1:], awkward_runs, strict=True):
        assert line.startswith(run.id)
        assert display.printable(run.name) in line


def test_names_stay_text_in_csv(carmtui, awkward_runs, tmp_path):
    assert carmtui("export", "-o", tmp_path / "all.csv").returncode == 0
    with (tmp_path / "all.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert {row["machine"] for row in rows} == {*factories.AWKWARD_NAMES, "'=1+1"} - {"=1+1"}
    assert [float(row["gflops"] or row["gbps"]) for row in rows] == [
        roof.rate for run in awkward_runs for roof in run.roofs
    ]


@pytest.mark.parametrize("text", ["=1+1", "-x", "@a", "'=1", "'", "plain", ""])
def test_a_protected_cell_reads_back(text):
    assert not protect_cell(text).startswith(("=", "-", "@", "+"))
    assert unprotect_cell(protect_cell(text)) == text


def test_parquet_and_json_exports_hold_all_runs(carmtui, awkward_runs, tmp_path):
    carmtui("export", "--format", "parquet", "-o", tmp_path / "all", check=True)
    assert read_runs(tmp_path / "all") == awkward_runs
    assert pd.read_parquet(tmp_path / "all").run_id.nunique() == len(awkward_runs)
    exported = json.loads(carmtui("export", "--format", "json").stdout)
    assert [run["name"] for run in exported] == [run.name for run in awkward_runs]


def test_an_output_is_overwritten_only_with_force(carmtui, awkward_runs, tmp_path):
    path = tmp_path / "out.json"
    path.write_text("mine")
    refused = carmtui("export", "-o", path)
    assert (refused.returncode, path.read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert carmtui("export", "-o", path, "--force").returncode == 0
    assert len(json.loads(path.read_text())) == len(awkward_runs)


def test_show_prints_the_table_with_ridge_points(carmtui, store):
    store.save(factories.bench_run(roofs=factories.roofs()))
    rows = [line.split() for line in carmtui("show").stdout.splitlines()]
    assert ["DRAM", "2:1", "512", "MiB", "-", "40.0", "1.0", "%", "4.80"] in rows


def test_show_sorts_and_filters_points(carmtui, store):
    points = [factories.point(name, gflops=rate) for name, rate in (("xa", 1), ("b", 9), ("xc", 5))]
    store.save(factories.analyze_run(points=points))
    shown = carmtui("show", "app", "--sort", "gflops", "--filter", "X", "--json")
    assert [point["name"] for point in json.loads(shown.stdout)["points"]] == ["xc", "xa"]


def test_rm_deletes_only_the_named_run(carmtui, store, awkward_runs):
    assert carmtui("rm", "a/b").returncode == 0
    assert {entry.name for entry in store.listing().entries} == {*factories.AWKWARD_NAMES} - {"a/b"}


def test_an_unknown_run_is_one_message_and_exit_2(carmtui):
    result = carmtui("show", "nothing", "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: No run 'nothing'")


def test_compare_gives_speedups_and_changes(carmtui, store):
    slow = factories.point("v1", scope="program", gflops=1.0, isa="scalar", op="add")
    fast = factories.point("v2", scope="program", gflops=8.0, ai=1 / 3)
    for point in (slow, fast):
        store.save(factories.analyze_run(point.name, [point]))
    [[first, second]] = json.loads(carmtui("compare", "v1", "v2", "--json").stdout)["points"]
    assert (first["speedup"], second["speedup"]) == (1, 8)
    assert second["changes"] == ["scalar -> avx512", "FMA 0.0 % -> 100 %", "bytes /4.00"]
    assert "8.00x" in carmtui("compare", "v1", "v2").stdout


def test_compare_sets_machines_side_by_side(carmtui, store, awkward_runs):
    assert "192 (1.00x)" in carmtui("compare", "a/b", "<b>").stdout


def test_a_narrow_table_cuts_text_but_no_figure():
    table = Table(["Name", "Rate"], [["x" * 300, "123456"], ["日本語" * 30, "1"]], [False, True])
    assert table.lines(24) == [
        "Name                Rate",
        "xxxxxxxxxxxxxx..  123456",
        "日本語日本語日..       1",
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "-"),
        (0, "0"),
        (1 / 12, "0.0833"),
        (9.999, "10.0"),
        (702.6, "703"),
        (25104.2, "25104"),
    ],
)
def test_figures_have_three_digits(value, text):
    assert display.number(value) == text


@pytest.mark.parametrize(("closing", "text"), [(">&-", "output is closed"), ("<&-", "Usage")])
def test_a_closed_standard_stream_gives_no_traceback(carmtui, closing, text):
    result = carmtui(prefix=["sh", "-c", f'"$@" {closing}', "sh"])
    assert text in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def test_a_trace_without_bytes_still_gets_its_timeline(carmtui, store):
    windows = [factories.point(f"window {n}", bytes=None, start_s=float(n)) for n in range(3)]
    store.save(factories.analyze_run(points=windows, roofs=()))
    assert "Time (s)" in carmtui("show").stdout
