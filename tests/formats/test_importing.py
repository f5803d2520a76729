"""What holds for every format: storing once, refusing, limits, and the command."""

import gzip
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from carmtui.errors import InputError
from carmtui.events import Progress, ignore
from carmtui.formats import source
from carmtui.formats.export import export, flat_rows
from carmtui.formats.importer import import_paths
from carmtui.model.traffic import Conflict
from carmtui.model.verdict import judge
from carmtui.store import Store
from tests import factories
from tests.formats import test_carm_tool, test_counters
from tests.formats.constructed import COUNTER_LABELS, VECTORS, mix, trace

POINTS = "name,ai,gflops\ntriad,0.125,2.5\n"
ROOFS = "name,gbps,gflops\nDRAM,40,\nFMA,,100\n"
MIX = mix({"*mem-read-8": 4, "*elements_fp_double_1": 3, "ADDSD": 3})
EVERY_KIND = [
    POINTS,
    ROOFS,
    MIX,
    test_carm_tool.ROOFLINE,
    test_carm_tool.CURVE,
    test_carm_tool.APPLICATIONS,
    test_counters.csv_of({"r01c7": 30, "ld_spec": 4, "st_spec": 2, "duration_time": 1000}),
    test_counters.papi_file([("f", -1, {"PAPI_FP_OPS": "10"})]),
    trace(100, [(1, 50, {VECTORS: 3}), (1, 100, {VECTORS: 4})]),
    '{"empirical": {"gbytes": {"data": [["L1", 10.5]], "metadata": {"MPI_PROCS": 2}}}}',
    '{"type": "memory", "bandwidth_gbps": 3, "num_threads": 2, "working_set_bytes": 10}\n',
    "ID,Function Call Sites and Loops,GFLOPS,AI,GFLOP,L1 GB\n1,[loop at a.c:1],2.5,0.1,1,10\n",
]


def full_run():
    run = factories.analyze_run("=odd, name")
    unknown = dict.fromkeys(("line", "array", "stride_bytes", "padding_bytes"))
    conflict = Conflict(level="L1", misses=3, file="a.c", advice="Pad it.", **unknown)
    points = [judge(point, run.roofs, run.machine) for point in run.points]
    return replace(run, points=(replace(points[0], conflict=conflict), *points[1:]))


@pytest.mark.parametrize("text", EVERY_KIND)
def test_a_renamed_or_gzipped_copy_is_stored_once(run_of, store, write, text):
    for name in ("first", "second"):
        write(f"{name}.pcf", COUNTER_LABELS)
    first = run_of(write("first", text))
    assert run_of(write("second", gzip.compress(text.encode()))) == first
    assert len(store.listing().entries) == 1


def test_roofs_that_come_later_still_give_verdicts(run_of, runs_of, write):
    points, roofs = write("points.csv", POINTS), write("roofs.csv", ROOFS)
    assert run_of(points).points[0].verdict is None
    together = runs_of(points, roofs)
    assert together[0].points[0].verdict
    assert runs_of(points, roofs) == together


@pytest.mark.parametrize("file_format", ["json", "parquet"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_our_exports_come_back_whole(runs_of, write, tmp_path, file_format, pack):
    runs = [factories.bench_run(), full_run()]
    export(runs, file_format, tmp_path / "out")
    path = write("in", pack((tmp_path / "out").read_bytes()))
    assert runs_of(path) == runs
    assert runs_of(path) == runs


def test_our_csv_brings_back_every_cell(runs_of, store, tmp_path):
    runs = [factories.bench_run(), full_run()]
    export(runs, "csv", tmp_path / "out.csv")
    assert list(flat_rows(runs_of(tmp_path / "out.csv"))) == list(flat_rows(runs))
    runs_of(tmp_path / "out.csv")
    assert len(store.listing().entries) == 2


def test_an_edited_export_does_not_hide_behind_its_id(run_of, store, tmp_path):
    run = factories.bench_run()
    store.save(run)
    export([replace(run, roofs=run.roofs[:2])], "json", tmp_path / "edited")
    edited = run_of(tmp_path / "edited")
    assert (len(edited.roofs), store.load(run.id)) == (2, run)
    assert run_of(tmp_path / "edited") == edited


def test_an_id_cannot_lead_out_of_the_store(refusal_of, tmp_path):
    export([factories.bench_run(id="../escaped")], "json", tmp_path / "run.json")
    assert "not a run id" in refusal_of(tmp_path / "run.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (gzip.compress(b""), "empty"),
        (b"Dear colleague,\nhello.\n", "not known"),
        (bytes(range(256)), "not known"),
        (gzip.compress(POINTS.encode())[:-6], "cut off"),
        (b'{"empirical": {"gbytes": {"data": [["L1", 10', "cut off"),
        (b"name,flops,bytes\nx,1e25,8\n", "beyond 2^63"),
        (b"PAR1 and no more", "cut off"),
    ],
)
def test_unusable_files_are_refused_by_name(refusal_of, write, content, message):
    assert message in refusal_of(write("results.dat", content))


def test_missing_files_pipes_and_bare_folders_are_refused(refusal_of, write, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "pipe or a device" in refusal_of(tmp_path / "pipe")
    assert "No such file" in refusal_of(tmp_path / "absent")
    assert "no known format" in refusal_of(write("notes.txt", "hello").parent)


@pytest.mark.parametrize(("text", "limit"), [(POINTS, "64 MiB"), (MIX, "16 GiB")])
def test_a_file_past_the_limit_is_refused_unread(refusal_of, write, text, limit):
    path = write("huge", text + "\n" * 70_000)
    os.truncate(path, 17 << 30)  # sparse
    assert limit in refusal_of(path)


def test_gzip_data_past_the_limit_is_refused_early(store, write):
    path = write("bomb", gzip.compress(MIX.encode()) + gzip.compress(b"#\n" * (8 << 20)) * 2000)
    events = []
    (error,) = import_paths([path], store, events.append).refused
    assert "16 GiB" in error.cause
    assert 0 < events[-1].fraction < 0.01


def test_a_long_read_reports_progress(store, write, monkeypatch):
    monkeypatch.setattr(source, "_CHUNK_BYTES", 100)
    events = []
    import_paths([write("mix", MIX)], store, events.append)
    fractions = [event.fraction for event in events if isinstance(event, Progress)]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize("time_s", [0, -1, float("nan"), float("inf")])
def test_a_time_must_be_positive(store, write, time_s):
    with pytest.raises(InputError, match="positive"):
        import_paths([write("mix", MIX)], store, ignore, time_s)


def test_a_time_that_nothing_uses_is_an_error(store, write):
    with pytest.raises(InputError, match="no use for it"):
        import_paths([write("points", POINTS)], store, ignore, 2.0)


@settings(max_examples=300)
@given(
    text=st.sampled_from(EVERY_KIND),
    start=st.integers(0, 600),
    length=st.sampled_from([0, 1, 3, 10_000]),
    insert=st.sampled_from(["", "0", "-", "9" * 25, "e99", '"', ",", ":", "\n", "\0", "nan", "é"]),
)
def test_damage_gives_a_run_or_a_refusal(tmp_path_factory, text, start, length, insert):
    folder = tmp_path_factory.mktemp("damaged")
    start %= len(text)
    (folder / "file").write_text(text[:start] + insert + text[start + length :], encoding="utf-8")
    (folder / "file.pcf").write_text(COUNTER_LABELS)
    imported = import_paths([folder / "file"], Store(folder / "store"), ignore)
    assert bool(imported.runs) != bool(imported.refused)


def test_the_command_stores_what_it_can_and_names_the_rest(carmtui, store, write):
    result = carmtui("import", write("good.csv", POINTS), write("bad.csv", ""), "--json")
    assert result.returncode == 2
    assert "bad.csv: the file is empty" in result.stderr
    (run,) = json.loads(result.stdout)
    assert [entry.id for entry in store.listing().entries] == [run["id"]]


def test_the_command_shows_the_run(carmtui, write):
    path = write("mix", MIX)
    first, second = (carmtui("import", path, "--time", "1e-6") for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0)
    assert "0.0938" in first.stdout
    assert "Already stored" in second.stderr
