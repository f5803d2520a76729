import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carmtui.plot.axis import Axis


@pytest.mark.parametrize(
    ("axis", "most", "names"),
    [
        (Axis("", 0.008, 120), 6, ["0.01", "0.1", "1", "10", "100"]),
        (Axis("", 0.9, 21), 6, ["1", "2", "5", "10", "20"]),
        (Axis("", 1.15, 1.45), 4, ["1.2", "1.3", "1.4"]),
        (Axis("", 0, 11, "linear"), 3, ["0", "5", "10"]),
        (Axis("", 3000, 2e7, "bytes"), 4, ["4 KiB", "64 KiB", "1 MiB", "16 MiB"]),
        (Axis("", 0.9, 9, "count"), 9, ["1", "2", "4", "8"]),
    ],
)
def test_ticks_are_round_real_values(axis, most, names):
    assert [name for _, name in axis.ticks(most)] == names


@given(st.floats(-12, 12), st.floats(0.03, 20), st.integers(3, 30))
def test_every_range_has_ticks_that_say_their_own_value(start, decades, most):
    axis = Axis("", 10**start, 10 ** (start + decades))
    ticks = axis.ticks(most)
    assert 1 <= len(ticks) <= most
    for value, name in ticks:
        assert axis.low <= value <= axis.high
        assert math.isclose(float(name), value, rel_tol=1e-9)


@pytest.mark.parametrize("scale", ["log", "linear"])
def test_zooming_keeps_its_centre_in_place_and_ends_somewhere(scale):
    axis = Axis("", 1, 1000, scale)
    about = axis.position(10)
    assert axis.moved(0, 2, about).position(10) == pytest.approx(about)
    for zoom in (1.5, 1 / 1.5):
        for _ in range(500):
            axis = axis.moved(0.1, zoom)
        assert axis.low < axis.high < math.inf
