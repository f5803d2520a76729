import pytest

from carmtui.errors import InputError
from carmtui.machine.config_file import load_config
from carmtui.machine.detect import describe_machine
from carmtui.machine.placement import cpu_order, place_threads
from tests.machine import topologies as real

KIB, MIB = 1 << 10, 1 << 20


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("name", real.SAMPLES)
def test_physical_cores_come_first_and_kinds_never_mix(machine_of, name, interleaved):
    machine = machine_of(name)
    kinds = {kind.name: set(kind.cpus) for kind in machine.core_kinds} or {None: set(machine.cpus)}
    for threads in (1, len(machine.cpus) // 2, len(machine.cpus)):
        placements = place_threads(machine, threads, interleaved)
        counts = [len(set(placement.cpus)) for placement in placements]
        assert set(counts) == {threads} or sum(counts) == threads
        for placement in placements:
            assert kinds[placement.core_kind].issuperset(placement.cpus)
            cores = [
                set(core) for core in machine.core_cpus if core[0] in kinds[placement.core_kind]
            ]
            busy = [core for core in cores if core.intersection(placement.cpus)]
            assert len(busy) == min(len(cores), len(placement.cpus))


@pytest.mark.parametrize(
    ("name", "threads", "thread_bytes", "last_level_total"),
    [
        (real.EPYC, 1, [32 * KIB, 512 * KIB, 8 * MIB], 8 * MIB),
        (real.EPYC, 48, [32 * KIB, 512 * KIB, 8 * MIB // 3], 128 * MIB),
        (real.EPYC, 96, [16 * KIB, 256 * KIB, 8 * MIB // 6], 128 * MIB),
        (real.XEON, 20, [32 * KIB, MIB, 1408 * KIB], 28160 * KIB),
        (real.KUNPENG, 64, [64 * KIB, 512 * KIB, MIB], 64 * MIB),
        (real.VISIONFIVE, 2, [32 * KIB, MIB], 2 * MIB),
        (real.OFFLINE, 17, [32 * KIB, 256 * KIB, 30 * MIB // 9], 60 * MIB),
    ],
)
def test_shares_of_each_cache(machine_of, name, threads, thread_bytes, last_level_total):
    (placement,) = place_threads(machine_of(name), threads)
    assert [share.thread_bytes for share in placement.shares] == thread_bytes
    assert placement.shares[-1].total_bytes == last_level_total


def test_uneven_sharing_gives_both_extremes():
    (placement,) = place_threads(describe_machine(load_config("a64fx")), 13)
    share = placement.shares[1]
    assert (share.thread_bytes, share.largest_thread_bytes) == (8 * MIB // 12, 8 * MIB)


def test_nodes_fill_in_turn_or_are_dealt(machine_of):
    xeon = machine_of(real.XEON)  # CPU n is on node n % 4, and nodes 0 and 2 share a socket
    assert cpu_order(xeon)[:12] == (*range(0, 40, 4), 2, 6)
    assert cpu_order(machine_of(real.KUNPENG), interleaved=True)[:5] == (0, 64, 32, 96, 1)


def test_each_kind_of_core_has_its_own_placement(machine_of):
    hybrid = machine_of(real.HYBRID)
    fast, efficient = place_threads(hybrid, 4)
    assert (fast.cpus, fast.shares[1].thread_bytes) == ((0, 2, 4, 6), 1280 * KIB)
    assert (efficient.cpus, efficient.shares[1].thread_bytes) == ((12, 13, 14, 15), 512 * KIB)
    assert [placement.core_kind for placement in place_threads(hybrid, 10)] == ["P-core"]
    assert [len(placement.cpus) for placement in place_threads(hybrid, 14)] == [6, 8]


def test_unknown_sizes_stay_unknown(machine_of):
    assert place_threads(machine_of(real.PIONEER), 2)[0].shares == ()
    assert {share.thread_bytes for share in place_threads(machine_of(real.PHONE), 1)[0].shares} == {
        None
    }


@pytest.mark.parametrize("threads", [0, 49])
def test_impossible_thread_counts_are_refused(threads):
    with pytest.raises(InputError, match="0-47"):
        place_threads(describe_machine(load_config("a64fx")), threads)
