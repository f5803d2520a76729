import os

import pytest

from carmtui.bench.conditions import NeighbourWatch
from carmtui.bench.frequency import held_at
from carmtui.errors import InputError
from tests.machine.topologies import write_tree

CPU = "sys/devices/system/cpu"
LIMITS = {"scaling_min_freq": 1000000, "scaling_max_freq": 2000000}


@pytest.fixture
def root(tmp_path):
    files = LIMITS | {"cpuinfo_min_freq": 800000, "cpuinfo_max_freq": 3000000}
    tree = {f"{CPU}/cpu{cpu}/cpufreq/{name}": files[name] for name in files for cpu in (0, 1)}
    return write_tree(tmp_path, tree)


def limits(root, cpu):
    return {name: int((root / CPU / f"cpu{cpu}/cpufreq" / name).read_text()) for name in LIMITS}


def test_the_clock_is_held_and_restored_after_an_interrupt(root):
    with pytest.raises(KeyboardInterrupt), held_at(2.5, [1], root):
        assert set(limits(root, 1).values()) == {2500000}
        assert limits(root, 0) == LIMITS
        raise KeyboardInterrupt
    assert limits(root, 1) == LIMITS


@pytest.mark.parametrize(
    ("ghz", "cpus", "message"), [(3.5, [0], "0.8 to 3 GHz"), (2, [0, 2], "CPU 2 has no cpufreq")]
)
def test_an_impossible_clock_changes_nothing(root, ghz, cpus, message):
    with pytest.raises(InputError, match=message), held_at(ghz, cpus, root):
        pytest.fail("the clock was set")
    assert limits(root, 0) == LIMITS


def test_without_the_right_it_is_refused(root, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(InputError, match="no right to write"), held_at(2, [0], root):
        pytest.fail("the clock was set")


def test_only_a_busy_sibling_is_a_neighbour(tmp_path):
    def stat(*busy_ticks, elapsed):
        rows = (f"cpu{n} {busy} 0 0 {elapsed - busy} 0 0 0 0" for n, busy in enumerate(busy_ticks))
        write_tree(tmp_path, {"proc/stat": "cpu 1 1 1 1 1 1 1 1\n" + "\n".join(rows) + "\nctxt 5"})

    siblings = {
        f"{CPU}/cpu{n}/topology/thread_siblings_list": f"{n % 2},{n % 2 + 2}" for n in range(4)
    }
    write_tree(tmp_path, {f"{CPU}/online": "0-3", **siblings})
    stat(0, 0, 0, 0, elapsed=0)
    watch = NeighbourWatch([0], tmp_path)
    stat(100, 100, 10, 100, elapsed=100)
    assert watch.busy_siblings() == []
    stat(200, 200, 110, 200, elapsed=200)
    assert watch.busy_siblings() == [2]
