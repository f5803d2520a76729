import json
import os
import subprocess
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carmtui import runfile
from carmtui.errors import InputError, StoreError
from carmtui.model.traffic import LevelTraffic
from carmtui.store import Store
from tests import factories
from tests.conftest import ROOT


def traffic(misses):
    counts = dict.fromkeys(LevelTraffic.__struct_fields__, 0)
    return LevelTraffic(**counts | {"misses": misses})


def test_a_run_comes_back_whole(store):
    points = [
        factories.point("a", cache={"L1": traffic(3), "L2": traffic(1)}),
        factories.point("b", cache={"L1": traffic(2)}, flops=2**62 + 1),
        factories.point("2024-01-01", time_s=None, flop_groups=()),
    ]
    run = factories.analyze_run(points=points, curve=factories.roofs()[3:5], notes=("n",))
    store.save(run)
    assert store.load(run.id) == run
    assert store.load(run.id, with_points=False).roofs == run.roofs


def test_a_run_larger_than_a_row_group_comes_back_whole(store, monkeypatch):
    monkeypatch.setattr(runfile, "_ROWS_PER_GROUP", 7)
    run = factories.analyze_run(points=[factories.point(rank=rank) for rank in range(21)])
    store.save(run)
    monkeypatch.undo()
    assert store.load(run.id) == run


@given(name=st.text(), time_s=st.floats(1e-12, 1e9))
def test_any_name_and_time_survive(tmp_path_factory, name, time_s):
    store = Store(tmp_path_factory.mktemp("store"))
    run = factories.analyze_run(name, [factories.point(name, time_s=time_s)], roofs=())
    store.save(run)
    assert store.load(run.id) == run
    assert [entry.name for entry in store.listing().entries] == [name]


def test_pandas_opens_a_run(store):
    run = factories.bench_run()
    store.save(run)
    frame = pd.read_parquet(store.file_of(run.id))
    assert frame.gflops.max() == 192
    assert list(frame.samples.iloc[-1]) == list(run.roofs[-1].samples)


def test_a_run_is_found_by_id_prefix_or_name(store):
    old, new = factories.bench_run(id="ab12"), factories.bench_run(id="ab34")
    store.save(old)
    store.save(new)
    assert store.load("ab1") == old
    assert store.load("node") == new
    with pytest.raises(InputError, match="fits 2 runs"):
        store.load("ab")
    with pytest.raises(InputError, match="fits 2 runs"):
        store.remove("node")
    with pytest.raises(InputError, match="No run 'zz'"):
        store.remove("ab12", "zz")
    assert len(store.listing().entries) == 2


def test_a_stored_run_is_never_replaced(store):
    store.save(factories.bench_run("first", id="same"))
    with pytest.raises(StoreError, match="already stored"):
        store.save(factories.bench_run("second", id="same"))
    assert store.load("same").name == "first"


def test_an_id_cannot_lead_out_of_the_store(store):
    with pytest.raises(InputError, match="not a run id"):
        store.save(factories.bench_run(id="../escaped"))


@pytest.mark.parametrize("kept", [0, 5, 0.5, -1])
def test_a_truncated_file_is_named_and_costs_no_other_run(store, carmtui, kept):
    good, bad = factories.bench_run("good"), factories.bench_run("bad")
    store.save(good)
    store.save(bad)
    path = store.file_of(bad.id)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2 if kept == 0.5 else kept])
    listed = carmtui("list", "--json")
    assert [run["id"] for run in json.loads(listed.stdout)] == [good.id]
    assert f"{path} is damaged" in listed.stderr
    assert store.remove(bad.id) == [bad.id]


def test_a_flipped_bit_in_the_figures_is_noticed(store):
    run = factories.bench_run()
    store.save(run)
    path = store.file_of(run.id)
    metadata = pq.read_metadata(path)
    rates = metadata.row_group(0).column(metadata.schema.names.index("gbps"))
    content = bytearray(path.read_bytes())
    content[rates.data_page_offset - 2] ^= 4
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"is damaged.*checksum"):
        store.load(run.id)


def start_writer(store, before=""):
    script = f"{before}\nfrom tests.factories import *; from carmtui.store import Store\n"
    script += f"Store({str(store.path)!r}).save(bench_run())"
    return subprocess.Popen([sys.executable, "-c", script], cwd=ROOT)


def test_a_kill_in_mid_write_leaves_the_store_sound(store):
    store.save(factories.bench_run("earlier"))
    writer = start_writer(store, "import os; os.fsync = lambda fd: os.kill(os.getpid(), 9)")
    assert writer.wait() == -9
    entries, damaged = store.listing()
    assert ([entry.name for entry in entries], damaged) == (["earlier"], [])


def test_eight_writers_store_eight_runs(store):
    assert [writer.wait() for writer in [start_writer(store) for _ in range(8)]] == [0] * 8
    assert len({store.load(entry.id).id for entry in store.listing().entries}) == 8


def test_a_newer_format_is_refused_by_name_and_left_alone(store, carmtui, monkeypatch):
    run = factories.bench_run()
    with monkeypatch.context() as patch:
        patch.setattr(runfile, "FORMAT_VERSION", runfile.FORMAT_VERSION + 1)
        store.save(run)
    path = store.file_of(run.id)
    content = path.read_bytes()
    for command in ("show", "rm"):
        result = carmtui(command, run.id)
        assert result.returncode == 2
        assert f"{path} has format version" in result.stderr
    assert path.read_bytes() == content


def test_a_foreign_parquet_file_is_not_removed(store):
    store.check_writable()
    pd.DataFrame({"a": [1]}).to_parquet(store.path / "mine.parquet")
    with pytest.raises(InputError, match="not a carmtui run"):
        store.remove("mine")
    assert (store.path / "mine.parquet").exists()


def test_a_full_disk_still_prints_the_results(store, capsys, monkeypatch):
    from carmtui.cli.results import keep
    from carmtui.events import ignore

    def full(descriptor):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(os, "fsync", full)
    run = factories.bench_run()
    with pytest.raises(StoreError, match="No space left"):
        keep(run, store, True, ignore)
    assert json.loads(capsys.readouterr().out)["id"] == run.id
    assert list(store.path.iterdir()) == []
