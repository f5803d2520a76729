import json
import os

import pytest
from msgspec.structs import replace

from carmtui.errors import InputError
from carmtui.machine.config import MachineConfig, with_cache_sizes
from carmtui.machine.config_file import load_config
from carmtui.machine.detect import describe_machine, detect_machine
from carmtui.machine.topology import read_topology, restrict
from carmtui.model.machine import Machine, cpu_ranges
from tests.machine import topologies as real
from tests.machine.topologies import write_tree

# CPUs, cores, sockets, NUMA nodes, and (level, KiB, instances) of each cache
EXPECTED = {
    real.XEON: (80, 40, 2, [0, 1, 2, 3], [(1, 32, 40), (2, 1024, 40), (3, 28160, 2)]),
    real.EPYC: (96, 48, 2, list(range(8)), [(1, 32, 48), (2, 512, 48), (3, 8192, 16)]),
    real.HYBRID: (20, 14, 1, [0],
                  [(1, 48, 6), (1, 32, 8), (2, 1280, 6), (2, 2048, 2), (3, 24576, 1)]),
    real.KUNPENG: (128, 128, 2, [0, 1, 2, 3], [(1, 64, 128), (2, 512, 128), (3, 32768, 4)]),
    real.VISIONFIVE: (4, 4, 1, [0], [(1, 32, 4), (2, 2048, 1)]),
    real.PIONEER: (64, 64, 1, [0, 1, 2, 3], []),
    real.PHONE: (8, 8, 3, [], [(1, None, 8), (2, None, 7), (3, None, 1)]),
    real.OFFLINE: (17, 17, 2, [1], [(1, 32, 17), (2, 256, 17), (3, 30720, 2)]),
}  # fmt: skip


@pytest.mark.parametrize("name", real.SAMPLES)
def test_real_machines(machine_of, name):
    machine = machine_of(name)
    cpus, cores, sockets, nodes, caches = EXPECTED[name]
    assert (len(machine.cpus), machine.cores, machine.sockets) == (cpus, cores, sockets)
    assert [node.id for node in machine.numa_nodes] == nodes
    assert [(cache.level, cache.size_bytes, cache.instances) for cache in machine.caches] == [
        (f"L{level}", kib and kib * 1024, instances) for level, kib, instances in caches
    ]


@pytest.mark.parametrize(
    ("name", "arch", "widest"),
    [
        (real.XEON, "x86_64", "avx512"),
        (real.EPYC, "x86_64", "avx2"),
        (real.KUNPENG, "aarch64", "neon"),
        (real.VISIONFIVE, "riscv64", "riscvscalar"),
        (real.PIONEER, "riscv64", "rvv0.7"),
    ],
)
def test_a_copy_has_its_own_isas(machine_of, name, arch, widest):
    assert (machine_of(name).arch, machine_of(name).isas[-1]) == (arch, widest)


def test_kinds_of_core_fastest_first(machine_of):
    def kinds(name):
        return [(kind.name, cpu_ranges(kind.cpus)) for kind in machine_of(name).core_kinds]

    assert kinds(real.HYBRID) == [("P-core", "0-11"), ("E-core", "12-19")]
    assert kinds(real.PHONE) == [
        ("Cortex-X3", "7"),
        ("Cortex-A715", "3-4"),
        ("Cortex-A710", "5-6"),
        ("Cortex-A510", "0-2"),
    ]
    assert kinds(real.OFFLINE) == []


def test_a64fx_from_its_cpuinfo_alone(samples, tmp_path):
    cpuinfo = (samples / "topology/linux-rocky8-a64fx.cpuinfo.txt").read_text()
    machine = detect_machine(root=write_tree(tmp_path, {"proc/cpuinfo": cpuinfo}))
    assert (machine.cpu_model, machine.isas) == ("A64FX", ("armscalar", "neon", "sve"))
    assert (machine.caches, machine.sockets, machine.memory_bytes) == ((), None, None)


def test_a_configured_cache_follows_the_numa_nodes(tmp_path):
    """Constructed like a Fugaku node: two assistant cores, and compute cores from 12 on."""
    nodes = ["0", "1", "", "", "12-23", "24-35", "36-47", "48-59"]
    files = {f"sys/devices/system/node/node{n}/cpulist": cpus for n, cpus in enumerate(nodes)}
    root = write_tree(tmp_path, files | {"sys/devices/system/cpu/online": "0-1,12-59"})
    machine = detect_machine(load_config("a64fx"), root)
    assert list(map(cpu_ranges, machine.caches[1].cpu_sets)) == list(filter(None, nodes))


def test_an_old_kernel_has_only_masks(tmp_path):
    files = {"sys/devices/system/cpu/online": "0-1,32-33"}
    for cpu in (0, 1, 32, 33):
        mask = f"{1 << cpu % 32:08x},{1 << cpu % 32:08x}\0"
        directory = f"sys/devices/system/cpu/cpu{cpu}"
        files[f"{directory}/topology/thread_siblings"] = mask
        for index, kind, size in ((0, "Instruction", "64K"), (1, "Data", "32K")):
            cache = {"level": 1, "type": kind, "size": size, "shared_cpu_map": mask}
            files |= {f"{directory}/cache/index{index}/{key}": text for key, text in cache.items()}
    machine = detect_machine(root=write_tree(tmp_path, files))
    assert machine.core_cpus == ((0, 32), (1, 33))
    assert [(cache.size_bytes, cache.instances) for cache in machine.caches] == [(32768, 2)]


@pytest.mark.parametrize("files", [{}, {"sys/devices/system/cpu/online": "all"}])
def test_a_root_without_a_topology_is_named(tmp_path, files):
    with pytest.raises(InputError, match=tmp_path.name):
        detect_machine(root=write_tree(tmp_path, files))


def test_an_affinity_mask_narrows_every_count(machine_of):
    machine = restrict(machine_of(real.EPYC), {0, 48, 3, 999})
    assert (machine.cpus, machine.cores, machine.sockets) == ((0, 3, 48), 2, 1)
    assert machine.caches[2].cpu_sets == ((0, 48), (3,))


def test_same_hardware(machine_of, root_of):
    epyc = machine_of(real.EPYC)
    config = with_cache_sizes(MachineConfig(name="other"), 16, None, None)
    assert epyc.same_hardware(restrict(detect_machine(config, root_of(real.EPYC)), {5}))
    assert len({machine_of(name).hardware_id for name in real.SAMPLES}) == len(real.SAMPLES)
    assert not epyc.same_hardware(replace(epyc, hardware_id=None))
    assert not Machine(name="imported").same_hardware(Machine(name="imported"))
    assert not describe_machine(load_config("epyc-7451")).same_hardware(epyc)


def test_the_command_obeys_taskset_and_needs_no_compiler(carmtui):
    cpu = max(os.sched_getaffinity(0))
    result = carmtui("machine", "--json", prefix=("taskset", "-c", str(cpu)), env={"CC": "none"})
    machine = json.loads(result.stdout)
    assert (machine["cpus"], machine["cores"], machine["arch"]) == ([cpu], 1, os.uname().machine)
    assert machine["isas"]
    assert all(cache["instances"] == 1 for cache in machine["caches"])
    assert machine["hardware_id"] == detect_machine().hardware_id


def test_the_command_says_what_it_could_not_see(carmtui, root_of):
    text = carmtui("machine", "--sysfs", root_of(real.PIONEER)).stdout
    assert "rvv0.7 (as claimed, not tried)" in text
    assert "Cache sizes are missing" in text


def test_a_container_may_list_other_cpus_than_it_allows(tmp_path):
    files = {"sys/devices/system/cpu/online": "0", "proc/cpuinfo": "processor: 0\nmodel name: X"}
    machine = restrict(read_topology(write_tree(tmp_path, files), {6}), {6})
    assert (machine.cpus, machine.cores, machine.core_kinds) == ((6,), 1, ())
