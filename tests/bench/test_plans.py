from fractions import Fraction

import pytest
from msgspec.structs import replace

from carmtui.bench import survey, working_sets
from carmtui.bench.goals import plan_goals
from carmtui.bench.option_types import Mix
from carmtui.bench.options import BenchOptions
from carmtui.bench.sampling import Contest, Layout, Sample, Sampler
from carmtui.bench.setting import settle
from carmtui.bench.targets import choose_targets
from carmtui.bench.working_sets import Sizer, check_memory
from carmtui.errors import InputError, MeasurementError
from carmtui.kernels.harness import Timing
from carmtui.kernels.outline import generate
from carmtui.kernels.spec import Target
from carmtui.machine.detect import detect_machine
from carmtui.machine.memory import FreeMemory
from carmtui.machine.placement import CacheShare, Placement, place_threads
from tests.machine import topologies

KIB, MIB = 1 << 10, 1 << 20
AVX2 = Target("avx2", "dp")


@pytest.fixture(scope="module")
def sample(samples, tmp_path_factory):
    directory = tmp_path_factory.mktemp("topology")
    return lambda name: detect_machine(root=topologies.sample_root(samples, name, directory))


def placement(l1=32 * KIB, l2=MIB, l3=32 * MIB):
    sizes = {"L1": l1, "L2": l2, "L3": l3}
    return Placement((0,), None, tuple(CacheShare(k, v, v, v, 1) for k, v in sizes.items() if v))


def goals(target=AVX2, **options):
    return plan_goals(BenchOptions(**options), [target])[0]


def sets(where, **options):
    sized, _ = Sizer(BenchOptions(**options), where).attach(goals(**options))
    return {goal.level: goal.working_sets for goal in sized if goal.level}


@pytest.mark.parametrize("name", topologies.SAMPLES)
def test_sets_are_in_their_level_at_one_half_and_all_threads(sample, name):
    machine = sample(name)
    for threads in {1, max(1, len(machine.cpus) // 2), len(machine.cpus)}:
        for where in place_threads(machine, threads):
            planned = sets(where)
            held = {}  # by level, for each cache in use: (size, threads on it)
            for cache in machine.caches:
                users = (len(set(shared) & set(where.cpus)) for shared in cache.cpu_sets)
                found = [(cache.size_bytes, n) for n in users if n and cache.size_bytes]
                held.setdefault(cache.level, []).extend(found)
            every_cache = sum(size for caches in held.values() for size, _ in caches)
            assert planned.pop("DRAM")[0] * len(where.cpus) >= max(4 * every_cache, 512 * MIB)
            for level, sizes in planned.items():
                below = [size / n for size, n in held.get(f"L{int(level[1]) - 1}", [(0, 1)])]
                victims = max(below) if level == "L3" else 0
                assert min(sizes) >= 2 * int(max(below))
                assert all(max(sizes) <= size / n + victims for size, n in held[level])


@pytest.mark.parametrize(
    ("threads", "expected"),
    [
        (1, {"L1": (16,), "L2": (64, 256), "L3": (1024, 4096), "DRAM": (524288,)}),
        (48, {"L1": (16,), "L2": (64, 256), "L3": (1024, 1365), "DRAM": (13312,)}),
        (96, {"L1": (8,), "L2": (32, 128), "L3": (512, 682), "DRAM": (7168,)}),
    ],
)
def test_the_l3_slices_and_smt_of_an_epyc_are_counted(sample, threads, expected):
    (where,) = place_threads(sample(topologies.EPYC), threads)
    assert {
        level: tuple(s >> 10 for s in sizes) for level, sizes in sets(where).items()
    } == expected


def test_each_kind_of_core_has_its_own_plan(sample):
    machine = replace(sample(topologies.HYBRID), isas=("avx2",))
    for threads in (1, len(machine.cpus)):
        fast, slow = settle(BenchOptions(threads=(threads,)), machine, {}, True).placements
        assert fast.core_kind != slow.core_kind and not set(fast.cpus) & set(slow.cpus)
        assert sets(fast)["L1"] != sets(slow)["L1"]


@pytest.mark.parametrize(("interleaved", "nodes"), [(False, 1), (True, 4)])
def test_interleaved_threads_reach_more_numa_nodes(sample, interleaved, nodes):
    machine = sample(topologies.EPYC)
    options = BenchOptions(test="FP", threads=(4,), interleaved=interleaved)
    (where,) = settle(options, machine, {}, True).placements
    assert sum(bool(set(node.cpus) & set(where.cpus)) for node in machine.numa_nodes) == nodes


@pytest.mark.parametrize("are_listed", [True, False])
def test_each_kind_of_core_keeps_the_sizes_of_its_own_curve(sample, monkeypatch, are_listed):
    machine = sample(topologies.PHONE)
    machine = machine if are_listed else replace(machine, caches=())
    l2_kib = {7: 1024, 3: 512, 5: 512, 0: 128}
    monkeypatch.setattr(survey, "_measure_sizes", lambda _, cpu, *__: {"L2": l2_kib[cpu] * KIB})
    for cpu in l2_kib:
        machine, (note,) = survey.survey(machine, cpu, None, None)
        assert "is missing" in note
    assert {
        cache.size_bytes // KIB: sorted(cpu for shared in cache.cpu_sets for cpu in shared)
        for cache in machine.caches
        if cache.level == "L2"
    } == {1024: [7], 512: [3, 4, 5, 6], 128: [0, 1, 2]}


def test_a_level_that_no_set_fits_is_left_out_with_the_reason():
    sized, notes = Sizer(BenchOptions(), placement(l2=2 * MIB, l3=MIB)).attach(goals())
    assert "L3" not in {goal.level for goal in sized}
    assert notes == [
        "There is no L3 roof for 1 thread: each has 1 MiB of it, too little to outgrow the level "
        "below (--l3-kbytes sets a size)."
    ]


@pytest.mark.parametrize(
    ("options", "level", "size"),
    [
        ({"threads_per_l1": 2}, "L1", 8 * KIB),
        ({"threads_per_l2": 4}, "L2", 256 * KIB),
        ({"threads_per_l2": 1}, "L2", 512 * KIB),
        ({"l3_kbytes": 5000}, "L3", 5000 * KIB),
        ({"dram_kbytes": 200_000}, "DRAM", 200_000 * KIB),
        ({"dram_kbytes": 1024, "dram_auto": True}, "DRAM", 133 * MIB),
    ],
)
def test_options_choose_the_set(options, level, size):
    assert sets(placement(), **options)[level] == (size,)


@pytest.mark.parametrize(
    "options",
    [{"dram_kbytes": 1024}, {"l3_kbytes": 512}, {"l3_kbytes": 99999}, {"threads_per_l2": 64}],
)
def test_a_chosen_set_in_another_level_is_refused(options):
    with pytest.raises(InputError, match=r"fits in the caches|would not measure"):
        sets(placement(), **options)


@pytest.mark.parametrize("options", [{"dram_kbytes": 50_000}, {"l3_kbytes": 1200}])
def test_a_chosen_set_that_is_partly_cached_is_pointed_out(options):
    _, (note,) = Sizer(BenchOptions(**options), placement()).attach(goals())
    assert "the roof is too high" in note


def test_a_kernel_that_cannot_stay_in_its_level_is_refused():
    with pytest.raises(InputError, match="outgrows the L1 working set"):
        sets(
            placement(),
            test="mixedL1",
            ld_st_ratio=(Mix(64, 1),),
            fp_ld_st_ratio=(Fraction(1, 64),),
        )


def test_a_size_that_was_too_small_still_bounds_its_own_set_but_not_the_next():
    sizer = Sizer(BenchOptions(), placement(), stated=placement(l2=256 * KIB).shares)
    assert max(sizer.sets_of("L2")) == 128 * KIB
    assert min(sizer.sets_of("L3")) == 2 * MIB


def test_a_set_beyond_the_cgroup_limit_is_refused(monkeypatch):
    monkeypatch.setattr(
        working_sets, "free_memory", lambda: FreeMemory(300 * MIB, "the cgroup limit")
    )
    sized, _ = Sizer(BenchOptions(), placement()).attach(goals())
    with pytest.raises(MeasurementError, match="512 MiB is beyond the cgroup limit"):
        check_memory(sized, 1, BenchOptions())


def test_default_goals():
    assert [goal.op for goal in goals() if goal.op] == ["add", "fma", "fma+add"]
    assert {(goal.level, goal.mix) for goal in goals() if goal.level} == {
        (level, mix)
        for level in ("L1", "L2", "L3", "DRAM")
        for mix in ((2, 1), (1, 1), (1, 0), (0, 1))
    }


@pytest.mark.parametrize(
    ("target", "inst", "ops"),
    [
        (AVX2, ("div",), ["div", "fma"]),
        (Target("avx", "dp"), (), ["add", "mul+add"]),
        (Target("avx2", "i32"), (), ["add", "mul"]),
        (Target("avx512", "bf16"), (), ["fma"]),
    ],
)
def test_operations(target, inst, ops):
    assert [goal.op for goal in goals(target, test="FP", inst=inst)] == ops


def test_a_type_that_the_isa_lacks_is_refused():
    with pytest.raises(InputError, match="sse has no bf16"):
        goals(Target("sse", "bf16"))


@pytest.mark.parametrize(
    ("options", "ai"),
    [
        ({}, 3 / 24),
        ({"inst": ("fma",)}, 6 / 24),
        ({"only_ld": True}, 3 / 16),
        ({"only_st": True}, 3 / 8),
        ({"ld_st_ratio": (Mix(4, 1),)}, 3 / 40),
    ],
)
def test_every_kernel_of_a_point_has_the_carm_tools_intensity(options, ai):
    *_, point = goals(test="mixedDRAM", fp_ld_st_ratio=(Fraction(3),), **options)
    assert {generate(spec).flops / generate(spec).bytes for spec in point.specs} == {ai}


def test_a_sweep_covers_its_range():
    points = [g for g in goals(test="mixedL2", ai_range=(0.1, 5.0)) if g.role == "point"]
    assert [point.ratio for point in points] == [2, 4, 8, 16, 32, 64, 128]


def test_vector_lengths():
    def register(isa, **options):
        (target, *_), _ = choose_targets(BenchOptions(**options), [isa], {isa: 64})
        return target.register_bytes, target.lmul

    assert register("sve") == register("sve", vector_length=1) == (64, 1)
    assert register("rvv1.0", vector_length=4, vector_lmul=2) == (32, 2)
    assert register("sve", vector_length=4, precision=("sp",)) == (16, 1)
    with pytest.raises(InputError, match="holds 8"):
        register("sve", vector_length=9)
    assert register("rvv1.0", vector_length=3, precision=("sp",)) == (12, 1)
    with pytest.raises(InputError, match="in pairs"):
        register("sve", vector_length=3, precision=("sp",))
    with pytest.raises(InputError, match="no effect on avx2"):
        register("avx2", vector_length=4)
    with pytest.raises(InputError, match="no effect on sve"):
        register("sve", vector_lmul=2)


def test_a_register_length_that_could_not_be_probed_is_not_reported():
    assert choose_targets(BenchOptions(), ["rvv1.0"], {})[1] == []
    assert "128 bits" in choose_targets(BenchOptions(dry_run=True), ["rvv1.0"], {})[1][0]


class Recorder:
    """In place of a harness: remembers the jobs, and takes 10 ns for a step."""

    def __init__(self):
        self.jobs = []

    def write(self, offset, data):
        self.lowest_image = min(offset, getattr(self, "lowest_image", offset))

    def run(self, jobs):
        self.jobs += jobs
        return [Timing(job.steps * job.passes * 1e-8, None, 0) for job in jobs]


def sampled(**options):
    options = BenchOptions(**options)
    sized, _ = Sizer(options, placement()).attach(plan_goals(options, [AVX2])[0])
    contests = [Contest(goal, options) for goal in sized]
    recorder = Recorder()
    sampler = Sampler(recorder, Layout(contests), threads=1)
    while waiting := [contest for contest in contests if contest.samples_left]:
        sampler.visit(waiting)
    kernels = {trial.kernel.spec.name: trial.kernel for c in contests for trial in c.trials}
    spans = [
        [(at, at + job.steps * b) for at, b in zip(job.streams, kernel.stream_bytes, strict=True)]
        for job in recorder.jobs
        if (kernel := kernels[job.function]).stream_bytes
    ]
    return contests, recorder, spans


def test_streams_never_overlap_each_other_or_the_images():
    _, recorder, spans = sampled()
    for streams in spans:
        edges = [edge for span in streams for edge in span]
        assert edges == sorted(edges) and edges[-1] <= recorder.lowest_image


def test_dram_samples_never_meet_recent_data():
    _, _, spans = sampled(test="DRAM")
    slices = [(streams[0][0], streams[-1][1] - 8 * 4096) for streams in spans]
    for index, (start, end) in enumerate(slices):
        since = 0
        for earlier_start, earlier_end in reversed(slices[:index]):
            if earlier_start < end and start < earlier_end:
                assert since + end - start >= 128 * MIB or end - start < 4 * MIB
                break
            since += earlier_end - earlier_start


@pytest.mark.parametrize("runs", [1, 2, 7, 100])
def test_num_runs_is_the_number_of_samples(runs):
    contests, _, _ = sampled(num_runs=runs)
    assert {(c.is_decided, len(c.winner.samples)) for c in contests} == {(True, runs)}


def test_num_ops_is_the_work_of_a_pass():
    (contest, *_), _, _ = sampled(test="FP", num_ops=32768)
    assert (
        0
        <= contest.winner.steps * contest.winner.kernel.flops - 32768
        < contest.winner.kernel.flops
    )


def test_a_roof_rises_to_a_mixed_kernel_that_outran_it():
    (add, level, point), _, _ = sampled(test="mixedL2", fp_ld_st_ratio=(Fraction(1),))
    kernel, add_before = point.winner.kernel, add.winner
    point.winner.add([Sample(1, round(1.1 * level.winner.work_per_s / kernel.bytes), None)])
    before = level.winner.work_per_s
    add.learn_from(point)
    level.learn_from(point)
    assert level.winner.work_per_s == pytest.approx(1.1 * before)
    assert add.winner is add_before
