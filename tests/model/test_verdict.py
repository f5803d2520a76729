import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from carmtui.model.point import FlopGroup
from carmtui.model.roof import Roof
from carmtui.model.roofline import TOLERANCE, roofs_for
from carmtui.model.traffic import Conflict, LevelTraffic
from carmtui.model.verdict import judge
from tests import factories
from tests.factories import point

ROOFS = factories.all_roofs()


def diagnose(roofs=ROOFS, **fields):
    return judge(point(**fields), roofs, factories.machine()).diagnosis


def first_words(diagnosis):
    return [" ".join(step.advice.split()[:3]).rstrip(":") for step in diagnosis.steps]


def test_a_streaming_triad_stands_under_the_dram_roof():
    judged = judge(point(gflops=3.0), ROOFS, factories.machine())
    assert judged.verdict.startswith(
        "memory-bound: 3.00 GFLOP/s is 90 % of the 3.33 attainable under the avx512 DRAM roof. "
        "Next: block for L2 (1 MiB)"
    )
    block, threads = judged.diagnosis.steps
    assert block.gain == pytest.approx(320 / 40)
    assert threads.gain is None


def test_the_roofs_just_above_and_below_are_named():
    diagnosis = diagnose(gflops=20.0)
    assert (diagnosis.below.label, diagnosis.above.label) == ("L3", "L2")
    assert diagnosis.share == pytest.approx(20 / (320 / 12))


def test_fma_code_is_held_to_the_fma_roof_alone():
    for gflops in (60.0, 120.0):
        diagnosis = diagnose(ai=8, gflops=gflops)
        assert (diagnosis.bound, diagnosis.above.label) == ("compute-bound", "FMA")


def test_between_the_ridges_it_is_mixed():
    diagnosis = diagnose(ai=0.5, gflops=18.0)
    assert (diagnosis.bound, diagnosis.above.label) == ("mixed", "DRAM")


def test_the_roofs_are_those_of_its_own_mix_precision_and_threads():
    roofs = ROOFS + factories.roofs(precision="sp") + factories.roofs(threads=2)
    chosen = roofs_for(point(load_bytes=1, store_bytes=99, threads=2), roofs)
    assert {(r.isa, r.precision, r.threads, r.mix) for r in chosen} == {
        ("avx512", "dp", 2, None),
        ("avx512", "dp", 2, "store-only"),
    }


def test_scalar_code_in_cache_is_told_to_vectorise():
    step = diagnose(isa="scalar", gflops=6.0).steps[0]
    assert (step.advice, step.gain) == ("vectorise with avx512", pytest.approx(8))


def test_scalar_code_at_the_dram_roof_is_not_told_to_vectorise():
    assert "vectorise with avx512" not in first_words(diagnose(isa="scalar", gflops=3.0))


def test_separate_multiplies_and_adds_are_told_to_fuse():
    groups = tuple(FlopGroup(precision="dp", isa="avx512", op=op, flops=5) for op in ("add", "mul"))
    step = diagnose(ai=8, gflops=60.0, flop_groups=groups).steps[0]
    assert (step.advice[:7], step.gain) == ("use FMA", pytest.approx(2))


def test_adds_alone_are_not_told_to_fuse():
    assert first_words(diagnose(ai=8, gflops=60.0, op="add")) == ["add threads: it"]


def test_far_below_every_roof_the_stall_comes_first():
    assert first_words(diagnose(isa="scalar", gflops=0.3))[0] == "stop waiting on"


def test_padding_comes_first_where_conflicts_matter():
    conflict = Conflict(
        level="L1",
        misses=1000,
        file="/src/a.c",
        line=7,
        array="grid",
        stride_bytes=4096,
        padding_bytes=64,
        advice="pad grid by 64 bytes",
    )
    assert diagnose(gflops=1.0, conflict=conflict).steps[0].advice == conflict.advice


def level(size):
    return LevelTraffic(**dict.fromkeys(LevelTraffic.__struct_fields__, 0) | {"bytes": size})


@pytest.mark.parametrize(
    ("gflops", "l2_gb", "l3_gb", "advice"),
    [
        (20.0, 20, 0, "reuse values in"),  # no level explains half of its time, but the two do
        (12.0, 18, 18, "block for L2"),
        (3.0, 288, 0, "use whole cache"),
        (1.0, 0, 0, "break dependency chains"),
        (0.3, 36, 36, "stop waiting on"),
    ],
)
def test_simulated_traffic_shapes_the_advice(gflops, l2_gb, l3_gb, advice):
    sizes = {"L1": 36, "L2": l2_gb, "L3": l3_gb}
    cache = {name: level(size * 10**9) for name, size in sizes.items()}
    assert first_words(diagnose(gflops=gflops, cache=cache, dram_bytes=0))[0] == advice


def test_simulated_traffic_names_the_limiting_level():
    cache = {"L1": level(36 * 10**9), "L2": level(288 * 10**9), "L3": level(10**6)}
    assert diagnose().above.label == "DRAM"
    assert diagnose(cache=cache, dram_bytes=10**6).above.label == "L2"
    assert diagnose(cache=cache, dram_bytes=10**6, cache_machine="a64fx").above.label == "DRAM"


def test_measured_all_core_roofs_give_the_gain_of_threads():
    assert diagnose(ROOFS + factories.all_roofs(threads=2)).steps[-1].gain == pytest.approx(2)


@pytest.mark.parametrize(
    "fields",
    [{"gflops": 70.0}, {"ai": 8, "gflops": 230.0}, {"isa": "scalar", "ai": 8, "gflops": 40.0}],
)
def test_above_the_top_roof_is_implausible(fields):
    diagnosis = diagnose(**fields)
    assert (diagnosis.bound, diagnosis.share, diagnosis.steps) == ("implausible", None, ())


def test_scalar_arithmetic_beside_wide_copies_is_plausible():
    assert diagnose(isa="scalar", ai=0.001, gflops=0.3).bound == "memory-bound"


def test_emulated_roofs_and_other_settings_give_no_verdict():
    assert diagnose([replace(roof, emulated=True) for roof in ROOFS]) is None
    assert diagnose(precision="sp") is None
    assert diagnose(factories.roofs("scalar")) is None


@given(
    ai=st.floats(1e-3, 1e3),
    gflops=st.floats(1e-3, 400),
    isa=st.sampled_from(list(factories.LANES)),
    op=st.sampled_from(["add", "mul", "fma", "div", None]),
)
def test_every_verdict_is_consistent(ai, gflops, isa, op):
    diagnosis = diagnose(ai=ai, gflops=gflops, isa=isa, op=op)
    if diagnosis.bound == "implausible":
        assert gflops > diagnosis.below.gflops
    else:
        assert 0 < diagnosis.share <= TOLERANCE * 1.000001
        assert diagnosis.below is None or diagnosis.below.gflops <= gflops * 1.000001
        assert all(step.gain is None or step.gain > 1 for step in diagnosis.steps)


def test_barely_above_a_slow_roof_it_is_told_to_block():
    diagnosis = diagnose(gflops=160 / 12 * 1.1)
    assert diagnosis.above.label == "L2"
    assert first_words(diagnosis)[0] == "block for L2"


def test_between_two_roofs_it_is_not_called_stalled():
    assert "stop waiting on" not in first_words(diagnose(gflops=5.0))


def test_a_program_that_idles_half_its_time_is_told_so():
    program = point(scope="program", ai=8, gflops=60.0)
    hot = [point(scope="function", ai=8, gflops=120.0)]
    step = judge(program, ROOFS, factories.machine(), hot).diagnosis.steps[0]
    assert (step.advice[:16], step.gain) == ("shorten the 50 %", pytest.approx(2))


def test_roofs_that_leave_isa_or_threads_unstated_give_way_to_exact_ones():
    def memory(level, gbps, **fields):
        return Roof(kind="memory", level=level, gbps=gbps, **fields)

    roofs = [
        Roof(kind="compute", op="add", gflops=7.0, isa="scalar", threads=1),
        Roof(kind="compute", op="add", gflops=50.0, threads=1),
        memory("L1", 60.0, isa="scalar", threads=1),
        memory("L1", 450.0, threads=1),
        memory("L1", 18000.0),
        memory("DRAM", 14.0, threads=1),
    ]
    for isa, rates in (("scalar", {7, 60, 14}), ("avx2", {50, 450, 14})):
        assert {roof.rate for roof in roofs_for(point(isa=isa), roofs)} == rates
