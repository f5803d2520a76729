import pytest

from carmtui.analyzers.cachesim.geometry import choose_hierarchy, hierarchy_of
from carmtui.errors import InputError
from carmtui.model.machine import Cache, Machine


def machine_with(*caches, core_cpus=((0,),)):
    cpus = tuple(sorted(cpu for core in core_cpus for cpu in core))
    return Machine(name="box", cpus=cpus, core_cpus=core_cpus, caches=caches)


def cache(level="L1", size_bytes=32768, ways=8, line_bytes=64, cpu_sets=((0,),)):
    return Cache(
        level=level, size_bytes=size_bytes, ways=ways, line_bytes=line_bytes, cpu_sets=cpu_sets
    )


def test_the_a64fx_has_an_l2_for_each_twelve_cores():
    hierarchy = choose_hierarchy("a64fx")
    assert hierarchy.describe() == (
        "L1 64 KiB 4-way with 256-byte lines, L2 8 MiB 16-way with 256-byte lines"
    )
    first, second = zip(*(seat.caches for seat in hierarchy.seats), strict=True)
    assert len(set(first)) == 48
    assert [second.index(each) for each in second] == [n // 12 * 12 for n in range(48)]
    assert {seat.cpu for seat in hierarchy.seats} == {None}


def test_threads_take_every_core_before_an_smt_sibling():
    cores = ((0, 1), (2, 3))
    machine = machine_with(
        cache(cpu_sets=cores),
        cache("L2", 1 << 20, cpu_sets=cores),
        cache("L3", 11 << 20, ways=11, cpu_sets=((0, 1, 2, 3),)),
        core_cpus=cores,
    )
    seats = hierarchy_of(machine).seats
    assert [[each.instance for each in seat.caches] for seat in seats] == [[0, 0, 0], [2, 2, 0]] * 2
    assert [(each.shared, each.scattered) for each in seats[0].caches] == [
        (False, False),
        (False, False),
        (True, True),
    ]


@pytest.mark.parametrize(
    ("caches", "cause"),
    [
        ((), "no caches"),
        ((cache(ways=None),), "L1 of box: unknown ways"),
        ((cache(size_bytes=None, line_bytes=None),), "unknown size and line_size"),
        ((cache(line_bytes=48),), "48 bytes is not a power of two"),
        ((cache(ways=1024),), "1024 ways of 64 bytes exceed 32 KiB"),
        ((cache(), cache("L2", 1 << 40)), "L2 of box: it has more than"),
    ],
)
def test_an_impossible_geometry_is_refused_with_the_cause(caches, cause):
    with pytest.raises(InputError, match=cause):
        hierarchy_of(machine_with(*caches))
