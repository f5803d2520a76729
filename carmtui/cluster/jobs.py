"""Jobs: commands of ours that go on without a terminal, here or under Slurm.

A job is a folder in the store, so every `carmtui` that shares the store sees it.
"""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import time
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from carmtui.analyzers.ranks import without_rank
from carmtui.cluster import slurm
from carmtui.cluster.entry import module_command
from carmtui.cluster.folder import (
    Exit,
    JobFolder,
    Request,
    Submission,
    Supervisor,
    process_identity,
)
from carmtui.cluster.salvage import keep_finished_work
from carmtui.cluster.slurm import SlurmError, SlurmOptions
from carmtui.cluster.status import History, Status, ended, ended_by_slurm
from carmtui.cluster.tail import EventTail, TextTail
from carmtui.errors import CarmError, InputError, StoreError
from carmtui.model.display import storable
from carmtui.store import Store

_SILENCE_S = 300  # far more than a heartbeat, NFS's attribute cache and the skew of clocks
_SLURM_POLL_S = (2, 30)  # for a job that has just changed, and for an old one
_LAST_WORDS_BYTES = 1 << 16


class Job:
    def __init__(self, folder: JobFolder, request: Request) -> None:
        self.id = folder.path.name
        self.request = request
        self._folder = folder
        self._events = EventTail(folder.events)
        self._history = History()

    @property
    def kind(self) -> str:
        """`bench` or `analyze`."""
        return self.request.arguments[0]

    @property
    def command_line(self) -> str:
        return storable(shlex.join(self.request.arguments))

    @property
    def slurm_id(self) -> str | None:
        submission = self._folder.read(Submission)
        return submission.job_id if submission else None

    @property
    def log_path(self) -> Path:
        return self._folder.log

    def events(self) -> EventTail:
        """Each `.read()` gives the events since the last one, starting with the job's first."""
        return EventTail(self._folder.events)

    def output(self, limit_bytes: int | None = None) -> TextTail:
        """The same for the job's output. It is raw text, which may hold escape sequences."""
        return TextTail(self._folder.log, limit_bytes)

    def status(self) -> Status:
        """Cheap to call often. For a Slurm job it now and then waits for `squeue`."""
        submission = self._submission()
        # The events are read last, so that those of a job that has ended are complete.
        status = self._slurm_status(submission) if submission else self._local_status()
        history = self._history.add(self._events.read())
        if status.finished and not history.run_ids and self.kind == "bench":
            with contextlib.suppress(CarmError, OSError):
                keep_finished_work(self._folder)
            history.add(self._events.read())
        return history.explain(status)

    def cancel(self) -> None:
        """Stop it as Ctrl-C would. What it has finished is kept."""
        if self.status().finished:
            return
        submission = self._folder.read(Submission)
        if submission and submission.job_id:
            slurm.cancel(submission.job_id, submission.cluster, _slurm_name(self.id))
        try:
            self._folder.cancel_request.write_text("cancel\n")
        except OSError as error:
            raise StoreError(f"Cannot cancel job {self.id}: {error.strerror}.") from error

    def remove(self) -> None:
        """Forget a job that has ended. Its runs stay in the store."""
        if not self.status().finished:
            raise InputError(f"Job {self.id} has not ended.", "Cancel it first.")
        try:
            shutil.rmtree(self._folder.path)
        except OSError as error:
            raise StoreError(f"Cannot remove job {self.id}: {error.strerror}.") from error

    def _local_status(self) -> Status:
        supervisor = self._folder.read(Supervisor)
        alive = self._is_alive(supervisor)
        host = supervisor.host if supervisor else None
        end = self._folder.read(Exit)
        if alive and not end:
            return Status(state="running", host=host)
        return replace(ended(end, self._cancelled()), host=host)

    def _is_alive(self, supervisor: Supervisor | None) -> bool:
        if supervisor and supervisor.host == socket.gethostname():
            identity = process_identity(supervisor.pid)
            return identity is not None and identity == supervisor.identity
        return self._age_s(self._folder.file(Supervisor if supervisor else Request)) < _SILENCE_S

    def _slurm_status(self, submission: Submission) -> Status:
        if submission.job_id is None:
            return Status(state="rejected", detail=submission.reason)
        supervisor, end = self._folder.read(Supervisor), self._folder.read(Exit)
        if end == Exit(code=0) or submission.state in slurm.ENDED_STATES:
            last_words = self.output(_LAST_WORDS_BYTES).read()
            state = slurm.state_in_log(submission.job_id, last_words) or submission.state
            status = ended_by_slurm(state, end, supervisor is not None, self._cancelled())
        elif supervisor or submission.state in ("RUNNING", "COMPLETING"):
            status = Status(state="running")
        else:
            reason = "" if submission.reason == "None" else submission.reason
            status = Status(state="pending", detail=reason)
        host = supervisor.host if supervisor else None
        return replace(status, host=host)

    def _submission(self) -> Submission | None:
        """Slurm's answer is kept in the folder, so that all who watch the job share one query."""
        known = self._folder.read(Submission)
        if not known or not known.job_id or known.state in slurm.ENDED_STATES:
            return known
        if self._folder.read(Exit) == Exit(code=0):
            return known
        if self._age_s(self._folder.file(Submission)) < self._poll_interval_s():
            return known
        try:
            state, reason = slurm.query(known.job_id, known.cluster)
        except SlurmError as error:
            # A controller that is away says nothing about a job, but the job's own record does.
            state = slurm.FORGOTTEN if self._folder.read(Exit) else known.state
            reason = storable(error.cause)
        answer = replace(known, state=state, reason=reason)
        with contextlib.suppress(StoreError):
            self._folder.write(answer)
        return answer

    def _poll_interval_s(self) -> float:
        changes = [self._folder.file(Request), self._folder.file(Exit), self._folder.cancel_request]
        shortest, longest = _SLURM_POLL_S
        return min(shortest + min(map(self._age_s, changes)) / 5, longest)

    def _cancelled(self) -> bool:
        with contextlib.suppress(OSError):
            return self._folder.cancel_requested()
        return False

    @staticmethod
    def _age_s(path: Path) -> float:
        try:
            return abs(time.time() - path.stat().st_mtime)
        except OSError:
            return float("inf")


def start_job(
    store: Store,
    arguments: Sequence[str],
    slurm_options: SlurmOptions | None = None,
    stdin: BinaryIO | None = None,
    live: bool = False,
) -> Job:
    """Start `carmtui ARGUMENTS` in this directory and environment, and return at once.

    With `live`, the program writes to a terminal, so that its lines reach the log one by one.
    A job that Slurm turns down is returned too, in the state "rejected".
    """
    if slurm_options:
        slurm_options.sbatch_arguments()
        if not slurm.available():
            raise InputError(
                "Slurm's sbatch was not found.",
                "Submit from a login node, or use --detach to run on this machine.",
            )
    folder = JobFolder(_jobs_path(store) / os.urandom(4).hex())
    request = Request(
        created=datetime.now(timezone.utc),
        arguments=tuple(arguments),
        directory=str(Path.cwd()),
        slurm=slurm_options,
        live=live,
    )
    supervisor = module_command("carmtui.cluster.supervisor", str(folder.path))
    try:
        _create(folder, request, stdin)
        if slurm_options:
            folder.write(_submit(supervisor, folder, slurm_options))
        else:
            _detach(supervisor, folder)
    except OSError as error:
        shutil.rmtree(folder.path, ignore_errors=True)
        raise StoreError(
            f"Cannot keep a job in {store.path}: {error.strerror}.",
            "Choose another store with --store or CARMTUI_STORE.",
        ) from error
    return Job(folder, request)


def list_jobs(store: Store) -> list[Job]:
    """Newest first."""
    folders = map(JobFolder, _jobs_path(store).glob("*"))
    jobs = [Job(folder, request) for folder in folders if (request := folder.read(Request))]
    return sorted(jobs, key=lambda job: job.request.created, reverse=True)


def find_job(store: Store, id_or_prefix: str) -> Job:
    """By our id, the start of it, or Slurm's id."""
    jobs = list_jobs(store)
    matches = [job for job in jobs if job.slurm_id == id_or_prefix] or [
        job for job in jobs if id_or_prefix and job.id.startswith(id_or_prefix.lower())
    ]
    if len(matches) == 1:
        return matches[0]
    problem = f"{len(matches)} jobs match" if matches else "No job matches"
    raise InputError(f"{problem} '{id_or_prefix}'.", "`carmtui jobs` lists them.")


def _jobs_path(store: Store) -> Path:
    return store.path / "jobs"


def _slurm_name(job_id: str) -> str:
    return f"carmtui-{job_id}"


def _create(folder: JobFolder, request: Request, stdin: BinaryIO | None) -> None:
    folder.path.parent.mkdir(parents=True, exist_ok=True)
    # A store may be shared by a group, but a program's input and output are its user's.
    folder.path.mkdir(mode=0o700)
    for path in (folder.events, folder.log, folder.cancel_request):
        path.touch()
    with folder.stdin.open("wb") as copy:
        if stdin:
            shutil.copyfileobj(stdin, copy)
    folder.write(request)


def _submit(supervisor: list[str], folder: JobFolder, options: SlurmOptions) -> Submission:
    name = _slurm_name(folder.path.name)
    try:
        job_id, cluster = slurm.submit(supervisor, name, options, folder.log)
    except SlurmError as error:
        folder.log.write_text(f"{storable(error.cause)}\n")
        return Submission(reason=storable(error.cause))
    return Submission(job_id=job_id, cluster=cluster)


def _detach(supervisor: list[str], folder: JobFolder) -> None:
    with folder.log.open("ab") as log:
        subprocess.run(
            supervisor,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=without_rank(os.environ),
            start_new_session=True,
        )
