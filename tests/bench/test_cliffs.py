from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carmtui.bench.cliffs import corrections, find_cliffs
from carmtui.bench.working_sets import size_ladder

KIB, MIB = 1 << 10, 1 << 20
SIZES = size_ladder(192 * MIB)
# Load-only GB/s, from one core of a Zen 5 virtual machine.
# fmt: off
ZEN5 = dict(zip(SIZES, (
    450, 460, 468, 527, 534, 541, 564, 538, 206, 223, 208, 215, 211, 215, 283, 226,
    167, 133, 125, 125, 125, 124, 125, 123, 109, 94, 78, 68, 62, 49, 46, 44,
), strict=True))
# fmt: on
TRUE = {"L1": 48 * KIB, "L2": MIB, "L3": 32 * MIB}


def stepped(*plateaus):
    """Each cache keeps half of a set that is half as large again."""

    def rate(size):
        for (edge, fast), (_, slow) in pairwise(plateaus):
            if size <= 1.5 * edge:
                return fast if size <= edge else 2 / (1 / fast + 1 / slow)
        return plateaus[-1][1]

    return {size: rate(size) for size in SIZES}


def test_right_sizes_stand():
    assert corrections(TRUE, find_cliffs(ZEN5)) == {}


def test_missing_sizes_are_read_off():
    assert corrections({}, find_cliffs(ZEN5)) == TRUE


@pytest.mark.parametrize(
    ("level", "size"),
    [
        ("L1", 16 * KIB),
        ("L1", 128 * KIB),
        ("L2", 512 * KIB),
        ("L2", 16 * MIB),
        ("L3", 384 * MIB),
        ("L3", 4 * MIB),
    ],
)
def test_a_wrong_size_is_corrected(level, size):
    assert corrections(TRUE | {level: size}, find_cliffs(ZEN5)) == {level: TRUE[level]}


def test_no_l3_is_invented():
    curve = stepped((64 * KIB, 200), (8 * MIB, 90), (None, 40))
    assert corrections({"L1": 64 * KIB, "L2": 8 * MIB}, find_cliffs(curve)) == {}


@pytest.mark.parametrize("stated", [{}, {"L1": 64 * KIB}])
def test_the_large_l2_of_an_a64fx_is_not_taken_for_an_l3(stated):
    curve = stepped((64 * KIB, 200), (8 * MIB, 90), (None, 40))
    sizes = stated | corrections(stated, find_cliffs(curve))
    assert set(sizes) == {"L1", "L2"} and 8 * MIB <= sizes["L2"] <= 12 * MIB


def test_a_level_without_a_cliff_keeps_its_size():
    curve = stepped((MIB, 70), (32 * MIB, 45), (None, 15))
    assert corrections(TRUE, find_cliffs(curve)) == {}


def test_a_flat_curve_says_nothing():
    assert corrections({}, find_cliffs(dict.fromkeys(SIZES, 10))) == {}


@given(
    st.lists(st.floats(0.85, 1), min_size=len(SIZES), max_size=len(SIZES)), st.sampled_from(SIZES)
)
def test_noise_overrules_no_right_size(factors, disturbed):
    curve = {
        size: rate * factor for (size, rate), factor in zip(ZEN5.items(), factors, strict=True)
    }
    curve[disturbed] /= 3
    assert corrections(TRUE, find_cliffs(curve)) == {}
