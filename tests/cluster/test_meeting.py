"""Ranks as threads: finding each other, and never waiting in vain."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from carmtui.analyzers.ranks import Rank
from carmtui.cluster import meeting as meetings
from carmtui.cluster.meeting import RESULTS, AbandonedError, Meeting
from carmtui.errors import MeasurementError


def join_all(lobby, size):
    with ThreadPoolExecutor(size) as ranks:
        # Rank 0 comes last, so the others first meet whatever is lying about.
        joining = [ranks.submit(Meeting.join, lobby, Rank(n, size)) for n in reversed(range(size))]
    return [future.result() for future in reversed(joining)]


def test_what_killed_launches_left_behind_misleads_nobody(tmp_path):
    old = join_all(tmp_path, 4)[0].path
    (tmp_path / "never-started").mkdir()
    paths = {meeting.path for meeting in join_all(tmp_path, 4)}
    assert len(paths) == 1 and old not in paths


def test_ranks_that_never_come_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(meetings, "ARRIVAL_TIMEOUT_S", 0.05)
    with pytest.raises(MeasurementError, match="Ranks 1-2 did not start"):
        Meeting.join(tmp_path, Rank(0, 3))
    with pytest.raises(MeasurementError, match="Rank 1 did not find"):
        Meeting.join(tmp_path / "elsewhere", Rank(1, 3))


@pytest.mark.parametrize("error", [MeasurementError("It broke."), ZeroDivisionError()])
def test_a_failure_releases_the_others(tmp_path, error):
    first, second = join_all(tmp_path, 2)
    with pytest.raises(type(error)), second.announcing_failure():
        raise error
    with pytest.raises(AbandonedError):
        first.synchronise()
    assert first.failure().cause.startswith("Rank 1 on ")


@pytest.mark.parametrize("finished", [0, 1])
def test_nobody_waits_for_a_rank_that_has_finished(tmp_path, finished):
    ranks = join_all(tmp_path, 2)
    ranks[finished].finish(1)
    with pytest.raises(MeasurementError, match="another rank has finished"):
        ranks[1 - finished].synchronise()
    with pytest.raises(MeasurementError, match=f"Rank {1 - finished} left no result"):
        ranks[0].read_all(RESULTS, 2, int)


PMI_CLIENT = """
import os, socket
with socket.socket(fileno=int(os.environ["PMI_FD"])).makefile("rw") as launcher:
    for request in ("init pmi_version=1", "put key=card value=7", "get key=PMI_map", "finalize"):
        print("cmd=" + request, file=launcher, flush=True)
        assert launcher.readline().endswith("rc=0\\n")
"""
RANK = f"""
import subprocess, sys
from carmtui.cluster.rerun import LauncherLink
link = LauncherLink()
for run in range(2):
    with link.lend():
        subprocess.run([sys.executable, "-c", {PMI_CLIENT!r}], close_fds=False, check=True)
link.close()
"""


def test_two_runs_look_like_one_session_to_a_pmi_launcher():
    ours, theirs = socket.socketpair()
    with theirs:
        environment = os.environ | {"PMI_FD": str(theirs.fileno())}
        rank = subprocess.Popen(
            [sys.executable, "-c", RANK], env=environment, pass_fds=[theirs.fileno()]
        )
    requests = []
    with ours:
        for line in ours.makefile():
            requests.append(line.strip())
            ours.sendall(b"cmd=answer rc=0\n")
    assert rank.wait() == 0
    assert requests == [
        "cmd=init pmi_version=1",
        "cmd=put key=card value=7",
        "cmd=get key=PMI_map",
        "cmd=put key=card.2 value=7",
        "cmd=get key=PMI_map",
        "cmd=finalize",
    ]
