import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carmtui.formats import plain
from carmtui.formats.source import Source

POINTS = [
    "name,ai,gflops\ntriad,0.125,1250.5\n",
    "\ufeffMy results\r\n\r\n NAME ; AI ; GFLOP/s \r\n;;\r\ntriad; 0,125 ;1.250,5\r\n",
    'sep=,\nKernel,Arithmetic Intensity (FLOP/byte),Performance [GFLOPS],\ntriad,.125,"1,250.5",\n',
    "kernel\tFLOPs\tBytes\tTime (ms)\tnotes\ntriad\t2.501e9\t20 008 000 000\t2\tfast\n",
    "Function,GFLOP,GB,time_s\n# a comment\ntriad,2.501,20.008,0.002",
    "| label | intensity | TFLOP/s |\n| --- | --- | --- |\n| triad | 0.125 | 1.2505 |\n",
    "name,ai,performance\ntriad,0.125,1.2505 TFLOP/s\n",
    "name,Time (%),AI,DRAM AI (FLOP/B),GFLOPS\ntriad,80,0.125,9,1250.5\n",
    "name,ai,performance\n,FLOP/byte,TFLOP/s\ntriad,0.125,1.2505\nTotal,0.125,1.2505\n",
    "name,GB/s,GFLOP/s,seconds\ntriad,10004,1250.5,1\n",
]
ROOFS = [
    "name,gbps,gflops\nL1,1200.5,\nDRAM,200,\nFMA,,3000\n",
    "kind,level,op,gbps,gflops\nmemory,l1,,1200.5,\nmemory,dram,,200,n/a\ncompute,,fma,,3000\n",
    "Roof;Value;Unit\nL1 cache;1,2005;TB/s\nMain memory;200;GB/s\nPeak FMA;3;TFLOPS\n",
    "Name,Bandwidth,Type\nL1,1200.5,memory\nDDR5,200,Memory\nFMA,3000,compute\n",
    "roof,value\nL1,1200.5 GB/s\nDRAM,200000 MB/s\nFMA,3000 GFLOP/s\n",
    "CPU,L1 size (KB),L1 (GB/s),DRAM bandwidth (GB/s),FMA TFLOPS\nEPYC,32,1200.5,200,3\n",
    "name,ai,gflops,gbps\nL1,,,1200.5\nDRAM,,,200\nFMA,,3000,\n",
]


@pytest.mark.parametrize("text", POINTS)
def test_points_as_people_write_them(run_of, write, text):
    (point,) = run_of(write("points.csv", text)).points
    assert (point.name, point.ai, point.gflops) == pytest.approx(("triad", 0.125, 1250.5))


@pytest.mark.parametrize("text", ROOFS)
def test_roofs_as_people_write_them(run_of, write, text):
    rates = {(roof.kind, roof.label): roof.rate for roof in run_of(write("r.csv", text)).roofs}
    expected = {("memory", "L1"): 1200.5, ("memory", "DRAM"): 200, ("compute", "FMA"): 3000}
    assert rates == pytest.approx(expected)


def test_a_row_for_each_machine(runs_of, write):
    text = (
        "name,Peak FP64 (GFLOP/s),Memory bandwidth (GB/s)\nA64FX,3379,1024\nXeon Max HBM,3550,500\n"
    )
    runs = runs_of(write("vendors.csv", text))
    assert [(run.name, [(r.label, r.precision, r.rate) for r in run.roofs]) for run in runs] == [
        ("A64FX", [("PEAK", "dp", 3379), ("DRAM", None, 1024)]),
        ("Xeon Max HBM", [("PEAK", "dp", 3550), ("DRAM", None, 500)]),
    ]


def test_points_beside_roofs_get_verdicts(run_of, write):
    (point,) = run_of(write("both.csv", ROOFS[-1] + "triad,0.1,15,\n")).points
    assert point.diagnosis.above.label == "DRAM"


def test_settings_take_our_names(run_of, write):
    text = "name,isa,precision,threads,gflops\nFMA,AVX-512,Double,56,3000\n"
    (roof,) = run_of(write("roofs.csv", text)).roofs
    assert (roof.isa, roof.precision, roof.threads, roof.op) == ("avx512", "dp", 56, "fma")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name,ai,gflops\nx,2,"1,234"\n', "line 2: '1,234' could be 1.234 or 1234"),
        ("name;ai;gflops\nx;2;1.234\n", "could be"),
        ("name,ai,gflops\nx,0,5,12,5\n", "more cells"),
        ("name,ai,gflops\nx,fast,3\n", "'fast' is not a number"),
        ("name,ai,gflops\nx,-1,3\n", "not a number of 0 or more"),
        ("name,ai,gflops\nx,inf,3\n", "not a number"),
        ("name,ai,gflops\nx,1,3\ny,0.2", "cut off"),
        ("name,ai,gflops\n", "no rows"),
        ("name,ai,gflops\nx,0,0\n", "no FLOP counts"),
        ("name,bytes,time\nx,100,3\n", "no FLOP count"),
        ("name,gflops\ntriad,3\n", "no intensity"),
        ("name,gbps\nL1,0\n", "cannot be 0"),
        ("name,value\nL1,300\n", "no unit"),
        ("name,bandwidth\nL1,454739657814\n", "no unit"),
        ("name,bandwidth (Gbit/s)\nL1,300\n", "unit of the column"),
        ("CPU,L1,DRAM,GFLOP/s\nEPYC,32,200,3000\n", "column 'L1'"),
        ("name,ai,gflops\nx,1,3 GB/s\n", "does not fit"),
        ("name,flops,bytes,time,gflops\nx,4e9,1e9,2,20\n", "its counts give 2"),
        ("name,ai,gflops\ncaf\xe9,1,3\n".encode("cp1252"), "UTF-8"),
        ("name,ai,gflops\nx,1,3\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_unclear_is_refused(refusal_of, write, text, message):
    assert message in refusal_of(write("table.csv", text))


NAMES = st.text('abc ,;\t"é[]', min_size=1, max_size=8).map(lambda text: f"k{text}k")
FIGURES = st.floats(1e-4, 1e6).map(lambda value: round(value, 5))


@given(
    rows=st.lists(st.tuples(NAMES, FIGURES, FIGURES), min_size=1, unique_by=lambda row: row[0]),
    style=st.sampled_from([",.", ";,", ";.", "\t,", ",,"]),
)
def test_any_table_survives_any_locale(tmp_path_factory, rows, style):
    text = io.StringIO()
    cells = [[name, *(f"{n:.5f}".replace(".", style[1]) for n in rest)] for name, *rest in rows]
    csv.writer(text, delimiter=style[0]).writerows([["Name", "AI", "GFLOPS"], *cells])
    path = tmp_path_factory.mktemp("table") / "table.csv"
    path.write_text(text.getvalue(), encoding="utf-8")
    (run,) = plain.read(Source(path))
    assert [(point.name, point.ai, point.gflops) for point in run.points] == rows
