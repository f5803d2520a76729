"""Follows jobs from a thread, and only while one of them is unfinished."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from carmtui.cluster.jobs import Job
from carmtui.cluster.status import Status
from carmtui.events import RoofMeasured
from carmtui.model.roof import Roof

# The interface shares the machine that is being measured, so it looks rarely at a benchmark.
_PAUSE_S = {"bench": 1.0, "analyze": 0.3}
_KEPT_OUTPUT = 1 << 17  # characters


@dataclass(frozen=True)
class Snapshot:
    job: Job
    status: Status
    roofs: tuple[Roof, ...] = ()
    output: str = ""  # the end of it
    output_length: int = 0  # of all that was read, so that a reader can tell what is new

    @classmethod
    def of(cls, job: Job, status: Status) -> "Snapshot":
        output = job.output(_KEPT_OUTPUT).read()
        return cls(job, status, (), output, len(output))


def follow(job: Job, publish: Callable[[Snapshot], object], stop: threading.Event) -> None:
    """Publish each change until the job has ended."""
    events, output = job.events(), job.output(_KEPT_OUTPUT)
    last = None
    while not stop.is_set():
        status = job.status()  # first, so that the rest is complete once it says "finished"
        before = last or Snapshot(job, status)
        roofs = tuple(event.roof for event in events.read() if isinstance(event, RoofMeasured))
        added = output.read()
        text = (before.output + added)[-_KEPT_OUTPUT:]
        now = Snapshot(job, status, before.roofs + roofs, text, before.output_length + len(added))
        if now != last:
            publish(now)
        if status.finished:
            return
        last = now
        stop.wait(2 if status.state == "pending" else _PAUSE_S.get(job.kind, 1))
