from carmtui.machine.memory import FreeMemory, free_memory
from tests.machine.topologies import write_tree

MEMINFO = {"proc/meminfo": "MemTotal:  900 kB\nMemAvailable:  500 kB"}
VERSION_2 = MEMINFO | {
    "proc/self/cgroup": "0::/job/step",
    "proc/self/mountinfo": "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw",
    "sys/fs/cgroup/job/step/memory.max": "max",
    "sys/fs/cgroup/job/step/memory.current": "10",
}


def test_without_a_limit_free_memory_counts(tmp_path):
    assert free_memory(write_tree(tmp_path, VERSION_2)) == FreeMemory(512_000, "free memory")


def test_a_job_limits_its_steps_and_page_cache_is_free(tmp_path):
    job = {
        "sys/fs/cgroup/job/memory.max": "100000",
        "sys/fs/cgroup/job/memory.current": "90000",
        "sys/fs/cgroup/job/memory.stat": "anon 20000\nactive_file 30000\ninactive_file 40000",
    }
    assert free_memory(write_tree(tmp_path, VERSION_2 | job)) == FreeMemory(
        80_000, "the cgroup limit"
    )


def test_version_1_in_a_container(tmp_path):
    container = {
        "proc/self/cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/",
        "proc/self/mountinfo": "4 3 0:3 /docker/abc /sys/fs/cgroup/memory rw - cgroup none memory",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "4096",
        "sys/fs/cgroup/memory/memory.usage_in_bytes": "1000",
    }
    assert free_memory(write_tree(tmp_path, MEMINFO | container)).size_bytes == 3096


def test_unknown_is_none(tmp_path):
    assert free_memory(tmp_path) is None
