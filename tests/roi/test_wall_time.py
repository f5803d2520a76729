import struct

from hypothesis import given
from hypothesis import strategies as st

from carmtui.analyzers.native.region_times import Timer, wall_ticks

edges = st.lists(st.integers(0, 200), unique=True, min_size=2).map(sorted)


def timer(intervals):
    packed = b"".join(struct.pack("2Q", *each) for each in intervals)
    total = sum(stop - start for start, stop in intervals)
    return Timer("a", 0, len(intervals), total, 0, packed, ())


@given(st.lists(edges, min_size=1, max_size=5))
def test_wall_time_is_the_union_of_the_threads_intervals(threads):
    intervals = [list(zip(each[::2], each[1::2], strict=False)) for each in threads]
    covered = {tick for own in intervals for start, stop in own for tick in range(start, stop)}
    assert wall_ticks([timer(own) for own in intervals]) == len(covered)
