"""What a job keeps in its folder, and how it is read from any node.

Locks and appends from several hosts are not safe on NFS. So a record is replaced whole, and
nothing holds a file open.
"""

import json
import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from carmtui.cluster.slurm import SlurmOptions
from carmtui.events import Event, Failed
from carmtui.files import writing

HEARTBEAT_S = 15

Record = TypeVar("Record", bound=Struct)


class Request(Struct, frozen=True, kw_only=True):
    created: datetime
    arguments: tuple[str, ...]  # what follows `carmtui`
    directory: str
    slurm: SlurmOptions | None = None
    live: bool = False


class Supervisor(Struct, frozen=True, kw_only=True):
    """The process that runs the job. Its record is touched as long as it lives."""

    host: str
    pid: int
    identity: str | None


class Exit(Struct, frozen=True, kw_only=True):
    code: int  # negative for a signal


class Submission(Struct, frozen=True, kw_only=True):
    """Slurm's last answer about the job."""

    job_id: str | None = None  # None when it was rejected
    cluster: str | None = None
    state: str = "PENDING"
    reason: str = ""


@dataclass(frozen=True)
class JobFolder:
    path: Path

    @property
    def store(self) -> Path:
        return self.path.parent.parent

    @property
    def events(self) -> Path:
        return self.path / "events.jsonl"

    @property
    def log(self) -> Path:
        return self.path / "output.log"

    @property
    def stdin(self) -> Path:
        return self.path / "input"

    @property
    def cancel_request(self) -> Path:
        """Empty until someone cancels. NFS shows new content sooner than a new file."""
        return self.path / "cancel"

    @property
    def nodes(self) -> Path:
        """The events and runs of each node, for a benchmark over several."""
        return self.path / "nodes"

    def cancel_requested(self) -> bool:
        return bool(self.cancel_request.read_bytes())

    def file(self, kind: type[Struct]) -> Path:
        return self.path / f"{kind.__name__.lower()}.json"

    def write(self, record: Struct) -> None:
        # Unlike msgspec, `json` can hold arguments that are not UTF-8.
        with writing(self.file(type(record)), force=True) as file:
            file.write(json.dumps(msgspec.to_builtins(record)).encode())

    def read(self, kind: type[Record]) -> Record | None:
        """None when the record is missing or damaged."""
        try:
            return msgspec.convert(json.loads(self.file(kind).read_bytes()), kind)
        except (OSError, ValueError, msgspec.ValidationError):
            return None

    def report(self, event: Event) -> None:
        with self.events.open("ab") as events:
            events.write(msgspec.json.encode(event) + b"\n")

    def fail(self, failure: Failed) -> None:
        """As a command does: an event, and a message in the log."""
        self.report(failure)
        print("Error:", failure.cause, failure.remedy or "", file=sys.stderr)


def process_identity(pid: int) -> str | None:
    """What tells a live process from every other that had its id, on any host and boot."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    start_ticks = int(fields[18])
    return None if state == b"Z" else f"{boot}/{start_ticks}"
