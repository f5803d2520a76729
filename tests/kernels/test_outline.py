from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from carmtui.kernels.body import Compute, Load, Store
from carmtui.kernels.dialect import MAX_STREAMS
from carmtui.kernels.outline import generate
from carmtui.kernels.patterns import patterns
from carmtui.kernels.spec import Spec, Target

TARGETS = st.sampled_from(
    [
        Target("scalar", "sp"),
        Target("avx2", "dp"),
        Target("neon", "dp"),
        Target("rvv1.0", "dp", 32, 8),
    ]
)
MIXES = st.tuples(st.integers(0, 64), st.integers(0, 64)).filter(any)
RATIOS = st.builds(Fraction, st.integers(1, 300), st.integers(1, 8))


@given(TARGETS, MIXES)
def test_a_pass_moves_each_byte_of_the_set_and_none_twice(target, mix):
    for pattern in patterns(*mix):
        kernel = generate(Spec(target, (), pattern))
        loads, stores = (
            [(i.stream, i.slot) for i in kernel.body if isinstance(i, kind)]
            for kind in (Load, Store)
        )
        assert len(pattern.streams) <= MAX_STREAMS
        assert len(set(loads)) == len(loads) and len(set(stores)) == len(stores)
        assert len({*loads, *stores}) * kernel.vector_bytes == sum(kernel.stream_bytes)
        assert kernel.load_bytes * mix[1] == kernel.store_bytes * mix[0]


@given(TARGETS, st.sampled_from(["add", "mul", "div", "fma"]), RATIOS)
def test_a_mixed_kernel_has_exactly_its_ratio(target, op, ratio):
    body = generate(Spec(target, (op,), patterns(2, 1)[0], ratio)).body
    arithmetic = [i for i in body if isinstance(i, Compute)]
    assert len(arithmetic) == ratio * sum(isinstance(i, Store) for i in body)
    written_by_loads = {i.register for i in body if isinstance(i, Load)}
    assert not written_by_loads & {r for i in arithmetic for r in (i.accumulator, i.operand)}


def test_traffic_counts_the_line_that_a_store_fetches():
    factors = {pattern.name: pattern.traffic_factor for pattern in patterns(1, 1, streaming=True)}
    assert factors == {"update": 1, "load_store": 1.5, "update_update": 1, "load_stream": 1}
