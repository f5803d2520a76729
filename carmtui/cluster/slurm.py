"""Slurm's commands. Nothing here needs accounting."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from carmtui.errors import InputError, MeasurementError

FORGOTTEN = "FORGOTTEN"  # the controller drops a job a few minutes after its end
ENDED_STATES = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"}
    | {"PREEMPTED", "REVOKED", "TIMEOUT", FORGOTTEN}
)

# What slurmstepd writes to the job's output, which outlasts the controller's memory.
_LAST_WORDS = {
    "TIMEOUT": r"\*\*\* JOB {job} ON .* DUE TO TIME LIMIT",
    "OUT_OF_MEMORY": r"oom.kill events?(\(s\))? in StepId={job}\.|Job {job} exceeded .*memory",
    "PREEMPTED": r"\*\*\* JOB {job} ON .* DUE TO PREEMPTION",
    "NODE_FAIL": r"\*\*\* JOB {job} ON .* DUE TO NODE FAILURE",
    "CANCELLED": r"\*\*\* JOB {job} ON .* CANCELLED AT",
}

# An allocation or a launcher leaves these in a shell; the other two commands filter by theirs.
_INHERITED_PREFIXES = ("SLURM_", "SLURMD_", "SRUN_", "PMI_", "PMIX_", "SQUEUE_", "SCANCEL_")
_SITE_SETTINGS = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_MPI_TYPE", "PMIX_MCA_")

_TIME_LIMIT = re.compile(r"(\d+-)?\d+(:\d+){0,2}|infinite|unlimited", re.IGNORECASE)
_RESERVED_OPTION = re.compile(r"-[aeioDW]|--(array|error|input|output|chdir|wait|wrap)(=|$)")
_SHARING_OPTION = re.compile(r"-s$|--oversubscribe|--exclusive")
_ANSWER_TIMEOUT_S = 60


class SlurmError(MeasurementError):
    title = "Slurm refused"


class SlurmOptions(Struct, frozen=True, kw_only=True):
    """What to ask Slurm for. None leaves the choice to the site."""

    partition: str | None = None
    account: str | None = None
    nodes: int | None = None
    time_limit: str | None = None
    sbatch: str = ""  # further options, quoted as in a shell

    def sbatch_arguments(self) -> list[str]:
        """Raises `InputError` for a value that cannot work."""
        if self.nodes is not None and self.nodes < 1:
            raise InputError(f"A job needs at least one node, not {self.nodes}.")
        if self.time_limit and not _TIME_LIMIT.fullmatch(self.time_limit):
            raise InputError(
                f"'{self.time_limit}' is not a time limit.",
                "Give minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS.",
            )
        named = {
            "partition": self.partition,
            "account": self.account,
            "nodes": self.nodes,
            "time": self.time_limit,
        }
        free = self._free_options()
        # Another job on the node would lower the roofs and stretch the times.
        exclusive = [] if any(map(_SHARING_OPTION.match, free)) else ["--exclusive"]
        return [*exclusive, *(f"--{key}={value}" for key, value in named.items() if value), *free]

    def _free_options(self) -> list[str]:
        try:
            words = shlex.split(self.sbatch)
        except ValueError as error:
            raise InputError(f"Cannot read the sbatch options: {error}.") from error
        for word in words:
            if _RESERVED_OPTION.match(word):
                raise InputError(
                    f"The sbatch option '{word}' would take the job out of carmtui's sight.",
                    "Leave it out. `carmtui jobs JOB --log` shows the job's output.",
                )
        return words


def available() -> bool:
    return shutil.which("sbatch") is not None


def fresh_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """Without the sizes and bindings of the allocation that the shell may sit in."""
    return {
        name: value
        for name, value in environment.items()
        if name.startswith(_SITE_SETTINGS) or not name.startswith(_INHERITED_PREFIXES)
    }


def submit(
    command: Sequence[str], name: str, options: SlurmOptions, log: Path
) -> tuple[str, str | None]:
    """Queue `command`. Returns the job's id, and its cluster if that is not the local one."""
    script = f"#!/bin/sh\nexec {shlex.join(command)}\n"
    ours = [f"--job-name={name}", "--export=ALL", "--no-requeue", "--open-mode=append"]
    output = [f"--output={_literal(log)}", f"--error={_literal(log)}"]
    answer = _ask(["sbatch", "--parsable", *ours, *output, *options.sbatch_arguments()], script)
    # Sites print banners around the answer.
    accepted = re.search(r"^(\d+)(?:;(\S+))?$", answer, re.MULTILINE)
    if not accepted:
        raise SlurmError(f"sbatch queued no job. {answer}".strip())
    return accepted[1], accepted[2]


def query(job_id: str, cluster: str | None) -> tuple[str, str]:
    """The job's state, and the reason for it."""
    command = ["squeue", "--noheader", "--states=all", f"--jobs={job_id}", "--format=%T|%r"]
    try:
        answer = _ask([*command, *_on(cluster)])
    except SlurmError as error:
        if "Invalid job id" not in error.cause:
            raise
        answer = ""
    found = re.search(r"^([A-Z_]+)\|(.*)$", answer, re.MULTILINE)
    return (found[1], found[2]) if found else (FORGOTTEN, "")


def cancel(job_id: str, cluster: str | None, name: str) -> None:
    # The name keeps us off another job that has been given this id since.
    _ask(["scancel", f"--name={name}", *_on(cluster), job_id])


def state_in_log(job_id: str, log: str) -> str | None:
    """Why Slurm ended the job, if its output says so."""
    matches = (
        state for state, words in _LAST_WORDS.items() if re.search(words.format(job=job_id), log)
    )
    return next(matches, None)


def _on(cluster: str | None) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


def _literal(path: Path) -> str:
    """A file name that Slurm does not expand. A backslash anywhere turns its % patterns off."""
    text = str(path)
    return text.replace("\\", "\\\\") if "\\" in text else text.replace("%", "%%")


def _ask(command: list[str], script: str = "") -> str:
    try:
        result = subprocess.run(
            command,
            input=script,
            env=fresh_environment(os.environ),
            capture_output=True,
            errors="surrogateescape",
            timeout=_ANSWER_TIMEOUT_S,
        )
    except OSError as error:
        raise SlurmError(f"Cannot run {command[0]}: {error.strerror}.") from error
    except subprocess.TimeoutExpired as error:
        raise SlurmError(f"{command[0]} did not answer in {_ANSWER_TIMEOUT_S} s.") from error
    if result.returncode:
        raise SlurmError(result.stderr.strip() or f"{command[0]} failed without a message.")
    return result.stdout
