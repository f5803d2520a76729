import gzip
from collections import Counter

import pytest

from carmtui.errors import InputError
from carmtui.formats import sde_flops, sde_mix, source
from carmtui.formats.source import Source
from tests.formats.constructed import mix

FMA_512 = "VFMADD231PD_ZMMf64_MASKmskw_ZMMf64_ZMMf64_AVX512"
SIMPLE = {"*mem-read-64": 10, "*elements_fp_double_8": 100, FMA_512: 100}
MASKS = """\
<thread>
  <thread-number> 0 </thread-number>
  <summarytable>
    masked    mask      512b   8elem  64b fp |   30    90   37.500
    masked    dataxfer  512b   8elem  64b fp |   50   100   25.000
    unmasked  mask      512b   8elem  64b fp |  100   800  100.000
  </summarytable>
  <instruction-details>
    <disassembly> vfmadd231pd zmm0{k1}, zmm1, zmm2 </disassembly>
    <execution-counts> 20 </execution-counts>
    <computation-count> 60 </computation-count>
  </instruction-details>
  <instruction-details>
    <disassembly> vfmadd231pd zmm0, k0, zmm1, zmm2 </disassembly>
    <execution-counts> 100 </execution-counts>
    <computation-count> 800 </computation-count>
  </instruction-details>
</thread>
"""


def by_precision(point):
    flops = Counter()
    for group in point.flop_groups:
        flops[group.precision] += group.flops
    return flops


@pytest.mark.parametrize(
    ("name", "single", "double", "compares", "read", "written", "instructions", "threads"),
    [
        ("scale_shift-avx512", 21504, 13, (0, 6), 408605, 204201, 296594, 1),
        ("scale_shift-avxfma", 21504, 13, (0, 6), 408024, 204209, 300447, 1),
        ("gapbs-8threads-opcode", 15392, 73, (7680, 38), 113008934, 5225981, 187998768, 8),
    ],
)
def test_samples(
    run_of, samples, name, single, double, compares, read, written, instructions, threads
):
    path = samples / f"sde/{name}.mix.txt.gz"
    program = run_of(path, time_s=0.5).points[0]
    assert by_precision(program) == {"sp": single - compares[0], "dp": double - compares[1]}
    assert sde_flops.compared_lanes(sde_mix.read_processes(Source(path))[0].whole) == sum(compares)
    assert (program.load_bytes, program.store_bytes) == (read, written)
    assert (program.instructions, program.threads) == (instructions, threads)
    assert program.gflops == pytest.approx(program.flops / 0.5e9)
    assert not program.estimated


@pytest.mark.parametrize(
    ("name", "read", "isa"), [("avx512", 42384, "avx512"), ("avxfma", 41744, "avx2")]
)
def test_a_function_counts_once(run_of, samples, name, read, isa):
    function = run_of(samples / f"sde/scale_shift-{name}.mix.txt.gz").points[1]
    assert (function.name, function.isa) == ("scale_shift", isa)
    assert by_precision(function) == {"sp": 20480, "dp": 1}
    assert (function.load_bytes, function.store_bytes, function.time_s) == (read, 41128, None)


@pytest.mark.parametrize("size", [100, 4097])
def test_the_size_of_a_chunk_changes_nothing(samples, monkeypatch, size):
    sample = Source(samples / "sde/gapbs-8threads-opcode.mix.txt.gz")
    whole = sde_mix.read_processes(sample)
    monkeypatch.setattr(source, "_CHUNK_BYTES", size)
    assert sde_mix.read_processes(sample) == whole


def test_a_scalar_fma_has_one_lane(run_of, write):
    rows = {"*elements_fp_double_1": 5, "VFNMSUB213SD_XMMdq_XMMq_MEMq": 5}
    assert run_of(write("mix", mix(rows))).points[0].flops == 10


def test_without_forms_an_fma_of_unknown_width_gives_bounds(run_of, write):
    rows = {"*elements_fp_double_2": 10, "*elements_fp_double_8": 10, "VFMADD231PD": 10}
    run = run_of(write("mix", mix(rows)))
    assert (run.points[0].flops, run.points[0].estimated) == (120, True)
    assert "120 to 180" in run.notes[0]


def test_masked_lanes_are_an_upper_bound_until_the_profile_comes(run_of, write):
    rows = SIMPLE | {"*elements_fp_double_8_masked": 30, FMA_512: 120}
    path = write("mix.txt", mix(rows))
    alone = run_of(path).points[0]
    assert (alone.flops, alone.estimated) == (130 * 8 + 120 * 8, True)
    assert run_of(path, write("masks.txt", MASKS)).points[0].flops == 1600 + 90 + 60


@pytest.mark.parametrize("change", [("8elem  64b", "16elem  32b"), ("fp |", "fp :")])
def test_a_profile_that_lacks_the_masked_rows_takes_no_flops_away(run_of, write, change):
    rows = SIMPLE | {"*elements_fp_double_8_masked": 30, FMA_512: 120}
    run = run_of(write("mix.txt", mix(rows)), write("masks.txt", MASKS.replace(*change)))
    assert run.points[0].flops == 130 * 8 + 120 * 8
    assert any("mask profile is left out" in note for note in run.notes)


def test_ranks_add_up_under_one_time(run_of, write):
    paths = [write(f"sde.{pid}.out", mix(SIMPLE)) for pid in (998, 999, 1000)]
    total, *ranks = run_of(paths[0].parent, time_s=2.0).points
    assert (total.flops, total.bytes, total.time_s, total.ranks) == (4800, 1920, 2.0, 3)
    assert [(point.rank, point.flops) for point in ranks] == [(0, 1600), (1, 1600), (2, 1600)]


@pytest.mark.parametrize("damaged", ["", mix(SIMPLE)[:-120]])
def test_one_lost_rank_refuses_them_all(refusal_of, write, damaged):
    write("sde.1.out", mix(SIMPLE))
    assert "sde.2.out" in refusal_of(write("sde.2.out", damaged).parent)


def test_different_programs_are_not_added(runs_of, write):
    paths = [write(f"{name}.txt", mix(SIMPLE, name)) for name in ("naive", "blocked")]
    assert sorted(run.name for run in runs_of(*paths)) == ["blocked", "naive"]
    with pytest.raises(InputError, match="of 2 runs"):
        runs_of(*paths, time_s=1.0)


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.99])
def test_a_cut_off_sample_is_refused(refusal_of, write, samples, kept):
    text = gzip.decompress((samples / "sde/gapbs-8threads-opcode.mix.txt.gz").read_bytes())
    assert "cut off" in refusal_of(write("mix.txt", text[: int(len(text) * kept)]))


def test_no_arithmetic_is_refused(refusal_of, write):
    rows = {"*mem-read-8": 4, "*elements_fp_single_1": 3, "COMISS": 3}
    assert "no FLOP counts" in refusal_of(write("mix", mix(rows)))


def test_a_vtune_summary_gives_the_dram_traffic(run_of, refusal_of, write, samples):
    report = samples / "vtune/memory-access-summary-icelake.txt"
    assert "no FLOP counts" in refusal_of(report)
    path = write("mix", mix(SIMPLE))
    program = run_of(path, report, time_s=2.0).points[0]
    assert (program.dram_bytes, program.bytes, program.time_s) == (24_700_000_000, 640, 2.0)
    assert run_of(path, report).points[0].time_s == 40.847


def test_vtune_events_count_cache_lines(run_of, write):
    titles = [f"Uncore Event Count:UNC_M_CAS_COUNT.{kind}[UNIT0]" for kind in ("RD", "WR", "ALL")]
    report = f"Package,{','.join(titles)}\npackage_0,10,5,15\npackage_1,3,2,5\n"
    run = run_of(write("mix", mix(SIMPLE)), write("vtune.csv", report), time_s=1.0)
    assert run.points[0].dram_bytes == 20 * 64


def test_joined_vtune_summaries_add_up(run_of, write):
    summary = "Elapsed Time: {}s\n    CPU Time: 1.000s\n    Total Memory Traffic, GB: {}\n"
    report = summary.format("2.500", "1,024.500") + summary.format("3.000", "0.500")
    program = run_of(write("mix", mix(SIMPLE)), write("vtune.txt", report)).points[0]
    assert (program.dram_bytes, program.time_s) == (1025e9, 3)


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("Package,UNC_M_CAS_COUNT.RD,UNC_M_CAS_COUNT.WR\npackage_0,,5\n", "has no count"),
        ("Package,UNC_M_CAS_COUNT.RD,UNC_M_CAS_COUNT.WR\npackage_0,1000,5", "cut off"),
        ("Elapsed Time: 2,500s\n CPU Time: 1,000s\n Total Memory Traffic, GB: 24,700\n", "traffic"),
    ],
)
def test_vtune_traffic_is_never_guessed(refusal_of, write, report, cause):
    assert cause in refusal_of(write("mix", mix(SIMPLE)), write("vtune", report), time_s=1.0)
