"""Stores that released versions wrote. Never change these files: add a folder for a new version.

Beside each folder `vN` is `vN.json.gz`, the runs as that version exported them.
"""

import gzip
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from carmtui import runfile

VERSIONS = range(1, runfile.FORMAT_VERSION + 1)


@pytest.fixture(params=VERSIONS)
def released(request, store):
    folder = Path(__file__).with_name(f"v{request.param}")
    shutil.copytree(folder, store.path)
    return json.loads(gzip.decompress(folder.with_suffix(".json.gz").read_bytes()))


def cut_to(value, old):
    """Without the fields that later versions have added."""
    if isinstance(old, dict):
        return {key: cut_to(value[key], old[key]) for key in old}
    if isinstance(old, list):
        return [cut_to(*pair) for pair in zip(value, old, strict=True)]
    return value


def test_every_run_opens_whole(released, carmtui):
    result = carmtui("list", "--json")
    assert result.stderr == ""
    assert cut_to(json.loads(result.stdout), released) == released


def test_every_run_is_shown_and_opens_in_pandas(released, carmtui, store):
    for run in released:
        shown = carmtui("show", run["id"])
        assert (shown.returncode, run["id"] in shown.stdout) == (0, True)
        rows = len(run["roofs"]) + len(run["curve"]) + len(run["points"])
        assert len(pd.read_parquet(store.file_of(run["id"]))) == rows


@pytest.mark.parametrize("ending", ["csv", "json", "parquet"])
def test_every_run_survives_export_and_import(released, carmtui, tmp_path, ending):
    file, other = tmp_path / f"runs.{ending}", tmp_path / "other"
    carmtui("export", "-o", file)
    imported = carmtui("import", file, "--store", other)
    assert imported.returncode == 0, imported.stderr
    again = carmtui("export", "--format", "csv", "--store", other).stdout
    assert again == carmtui("export", "--format", "csv").stdout


def test_it_holds_every_kind_of_run(released):
    points = [point for run in released for point in run["points"]]
    assert {run["kind"] for run in released} == {"bench", "analyze", "import"}
    assert {point["scope"] for point in points} == {
        "program",
        "region",
        "function",
        "loop",
        "thread",
    }
    for field in ("cache", "conflict", "diagnosis", "rank", "time_imbalance", "start_s"):
        assert any(point[field] for point in points), field
    assert any(run["curve"] for run in released)
    assert not all(run["complete"] for run in released)
    assert any(roof["emulated"] for run in released for roof in run["roofs"])
