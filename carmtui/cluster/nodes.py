"""The command of a benchmark job over several nodes: one benchmark on each, all at once."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from carmtui.analyzers.ranks import node_name
from carmtui.cluster.entry import module_command
from carmtui.cluster.folder import JobFolder, Request
from carmtui.cluster.salvage import keep_finished_work
from carmtui.cluster.tail import EventTail
from carmtui.events import Failed, Progress, RunStored

# A node that fails must not end the others, and each benchmark places its own threads.
_SRUN = ["srun", "--ntasks-per-node=1", "--cpu-bind=none", "--kill-on-bad-exit=0", "--wait=0"]


def run_on_all_nodes(folder: JobFolder) -> int:
    # At the time limit the nodes get the signal too, and what they store is still to be gathered.
    signal.signal(signal.SIGTERM, lambda *_: None)
    folder.nodes.mkdir()
    count = os.environ["SLURM_JOB_NUM_NODES"]
    task = module_command("carmtui.cluster.nodes", str(folder.path), "node")
    command = [*_SRUN, "--whole", f"--nodes={count}", f"--ntasks={count}", *task]
    srun = subprocess.Popen(command)
    own_events = EventTail(_events_of_this_node(folder))
    while srun.poll() is None:
        time.sleep(1)
        for event in own_events.read():
            if isinstance(event, Progress):
                folder.report(event)
    keep_finished_work(folder)
    if srun.returncode:
        folder.fail(Failed("Measurement failed", _describe_failures(folder)))
    return 1 if srun.returncode else 0


def run_on_this_node(folder: JobFolder) -> None:
    request = folder.read(Request)
    assert request is not None
    # Of an option that is given twice, the last counts.
    ours = ["--json", "--store", str(folder.nodes), "--events", str(_events_of_this_node(folder))]
    command = module_command("carmtui", *request.arguments, *ours)
    os.execv(command[0], command)


def _events_of_this_node(folder: JobFolder) -> Path:
    return folder.nodes / f"{node_name()}.jsonl"


def _describe_failures(folder: JobFolder) -> str:
    failures = []
    for path in sorted(folder.nodes.glob("*.jsonl")):
        events = EventTail(path).read()
        causes = [event.cause for event in events if isinstance(event, Failed)]
        if causes or not any(isinstance(event, RunStored) for event in events):
            failures.append(f"Node {path.stem}: {causes[0] if causes else 'It stored no roofs.'}")
    return "\n".join(failures) or "The benchmark did not run to its end on every node."


if __name__ == "__main__":
    if sys.argv[2:] == ["node"]:
        run_on_this_node(JobFolder(Path(sys.argv[1])))
    sys.exit(run_on_all_nodes(JobFolder(Path(sys.argv[1]))))
