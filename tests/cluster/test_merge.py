import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from carmtui.cluster.merge import RankResult, merge_notes, merge_points
from carmtui.cluster.slow_nodes import mark_slow_nodes, node_table, summary
from carmtui.model.point import FlopGroup, Point
from carmtui.model.traffic import LevelTraffic
from tests import factories


def ranks(*points_of_ranks):
    return [
        RankResult(
            backend="builtin",
            points=tuple(replace(point, rank=rank, node=f"n{rank // 2}") for point in points),
        )
        for rank, points in enumerate(points_of_ranks)
    ]


def region(name="solve", **fields):
    return Point(scope="region", name=name, **{"flops": 10, "bytes": 80, "time_s": 1.0} | fields)


def test_counts_add_up_and_the_time_is_the_slowest_ranks():
    (total,) = merge_points(
        ranks(
            [region(flops=1000, bytes=8000, time_s=1.0, threads=2)],
            [region(flops=1000, bytes=8000, time_s=4.0, threads=2)],
            [region(flops=4000, bytes=8000, time_s=1.0, threads=2)],
        ),
        "app",
    )
    assert (total.flops, total.bytes, total.time_s) == (6000, 24000, 4.0)
    assert (total.ai, total.gflops) == (0.25, 1.5e-6)
    assert (total.rank, total.ranks, total.nodes, total.threads) == (None, 3, 2, 6)
    assert (total.time_imbalance, total.flop_imbalance, total.slowest_rank) == (2.0, 2.0, 1)


def test_what_one_rank_does_not_know_is_unknown_in_the_total():
    (total,) = merge_points(ranks([region()], [region(bytes=None, time_s=None)]), "app")
    assert total.flops == 20
    assert (total.bytes, total.time_s, total.gflops, total.time_imbalance) == (None,) * 4


def test_a_piece_covers_the_ranks_that_have_it_and_programs_merge_whatever_their_names():
    master = [Point(scope="program", name="master", flops=1), region("io")]
    worker = [Point(scope="program", name="worker", flops=2), region()]
    points = merge_points(ranks(master, worker, worker), "job")
    assert [(p.name, p.flops, p.ranks) for p in points] == [
        ("job", 5, 3),
        ("io", 10, 1),
        ("solve", 20, 2),
    ]


def test_the_isa_is_that_of_most_flops_over_all_ranks():
    def of(isa, flops):
        group = FlopGroup(precision="dp", isa=isa, op="add", flops=flops)
        return [region(flops=flops, isa=isa, flop_groups=(group,))]

    (total,) = merge_points(ranks(of("scalar", 5), of("avx2", 3), of("avx2", 3)), "app")
    assert total.isa == "avx2"
    assert [(group.isa, group.flops) for group in total.flop_groups] == [("avx2", 6), ("scalar", 5)]


def test_cache_traffic_adds_up():
    def traffic(factor):
        fields = LevelTraffic.__struct_fields__
        return {"L1": LevelTraffic(**{name: factor * n for n, name in enumerate(fields, 1)})}

    points = [region(cache=traffic(1), dram_bytes=64)], [region(cache=traffic(2), dram_bytes=128)]
    (total,) = merge_points(ranks(*points), "app")
    assert (total.cache, total.dram_bytes) == (traffic(3), 192)


@given(st.lists(st.tuples(st.integers(0, 2**60), st.floats(1e-6, 1e6)), min_size=1, max_size=20))
def test_totals_are_exact(work):
    (total,) = merge_points(ranks(*([region(flops=f, time_s=t)] for f, t in work)), "app")
    assert total.flops == sum(flops for flops, _ in work)
    assert total.time_s == max(time_s for _, time_s in work)
    assert 1 - 1e-9 <= total.time_imbalance <= len(work) + 1e-9


def test_a_note_names_its_ranks_unless_all_have_it():
    notes = [("all", "some"), ("all", "some"), ("all",), ("all", "some", "one")]
    results = [RankResult(backend="builtin", points=(), notes=own) for own in notes]
    assert merge_notes(results) == ["all", "Ranks 0-1,3: some", "Rank 3: one"]


def test_notes_that_differ_only_in_figures_are_given_once():
    results = [RankResult(backend="papi", points=(), notes=(f"Of {n} loads.",)) for n in (5, 12)]
    assert merge_notes(results) == ["Of 5 loads. (The figures are rank 0's.)"]


def node(dram=1.0, one_kernel=1.0, model="A"):
    first, *roofs = factories.all_roofs()
    roofs = [replace(r, gbps=r.gbps * dram) if r.level == "DRAM" else r for r in roofs]
    return factories.bench_run(
        roofs=(replace(first, gflops=first.gflops * one_kernel), *roofs),
        machine=replace(factories.machine(), cpu_model=model),
    )


@pytest.mark.parametrize("healthy", [1, 4])
def test_a_slow_node_is_named_and_is_not_the_newest_run(healthy):
    runs = mark_slow_nodes({f"n{i}": node() for i in range(healthy)} | {"z": node(dram=0.5)})
    sentence = "Node z is slow. Of the typical node's rates it reaches: DRAM 50 %."
    assert summary(runs) == [sentence]
    assert [run.notes for run in runs] == [(sentence,), *[()] * healthy]
    assert min(runs, key=lambda run: run.created).name == "node (z)"
    assert node_table(runs).rows[0][-2:] == ["50 %", "slow"]


def test_one_disturbed_kernel_or_another_cpu_is_no_slow_node():
    nodes = {"a": node(), "b": node(one_kernel=0.5), "c": node(dram=0.5, model="B")}
    assert not any(run.notes for run in mark_slow_nodes(nodes))
