"""The state of a job, in words."""

import signal
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from carmtui.cluster.folder import Exit
from carmtui.events import Event, Failed, Progress, RunStored

State = Literal[
    "pending",
    "running",
    "done",
    "failed",
    "rejected",
    "cancelled",
    "timed-out",
    "out-of-memory",
    "lost",
]


class Status(Struct, frozen=True, kw_only=True):
    state: State
    detail: str = ""  # why it waits, what it is doing, or why it ended
    progress: Progress | None = None  # while it runs
    failure: Failed | None = None  # the command's own error
    run_ids: tuple[str, ...] = ()  # what it stored; one for each node, a typical node last
    exit_code: int | None = None
    host: str | None = None

    @property
    def finished(self) -> bool:
        return self.state not in ("pending", "running")


_SLURM_ENDINGS: dict[str, tuple[State, str]] = {
    "TIMEOUT": ("timed-out", "It reached its time limit. Ask for more with --time-limit."),
    "DEADLINE": ("timed-out", "It could not end before its deadline."),
    "OUT_OF_MEMORY": ("out-of-memory", "It ran out of memory. Ask for more: --sbatch=--mem=SIZE."),
    "CANCELLED": ("cancelled", "It was cancelled."),
    "PREEMPTED": ("cancelled", "Slurm gave its nodes to another job."),
    "NODE_FAIL": ("failed", "One of its nodes failed."),
    "BOOT_FAIL": ("failed", "One of its nodes did not boot."),
}


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    hint = ", as happens when memory runs out" if code == -signal.SIGKILL else ""
    return f"was ended by signal {-code} ({signal.strsignal(-code)}){hint}"


def ended(end: Exit | None, cancelled: bool) -> Status:
    """A job whose processes are gone."""
    code = end.code if end else None
    if cancelled:
        return Status(state="cancelled", detail="It was cancelled.", exit_code=code)
    if code == 0:
        return Status(state="done", exit_code=code)
    if code is None:
        return Status(state="lost", detail="It left no result: it was killed, or its host is down.")
    return Status(state="failed", detail=f"It {describe_exit(code)}.", exit_code=code)


def ended_by_slurm(slurm_state: str, end: Exit | None, started: bool, cancelled: bool) -> Status:
    if slurm_state in _SLURM_ENDINGS:
        state, detail = _SLURM_ENDINGS[slurm_state]
        return Status(state=state, detail=detail, exit_code=end.code if end else None)
    if not started and not end and not cancelled:
        return Status(
            state="failed" if slurm_state == "FAILED" else "lost",
            detail="It left the queue without starting. The compute nodes must be able to reach "
            "the store and run this installation of carmtui.",
        )
    return ended(end, cancelled)


@dataclass
class History:
    """What a job's events add up to."""

    progress: Progress | None = None
    failure: Failed | None = None
    run_ids: dict[str, None] = field(default_factory=dict)  # an ordered set

    def add(self, events: Iterable[Event]) -> "History":
        for event in events:
            if isinstance(event, Progress):
                self.progress = event
            elif isinstance(event, Failed):
                self.failure = event
            elif isinstance(event, RunStored):
                self.run_ids[event.run_id] = None
        return self

    def explain(self, status: Status) -> Status:
        status = replace(status, run_ids=tuple(self.run_ids))
        if status.state == "running" and self.progress:
            return replace(status, detail=self.progress.stage, progress=self.progress)
        if status.state == "failed" and self.failure:
            return replace(status, detail=self.failure.cause, failure=self.failure)
        return status
