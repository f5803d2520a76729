"""The options that turn a measuring command into a job: `--detach`, `--slurm` and Slurm's own."""

import functools
import inspect
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from carmtui.cli.common import print_json, warn
from carmtui.errors import InputError
from carmtui.store import Store

if TYPE_CHECKING:
    from carmtui.cluster.jobs import Job
    from carmtui.cluster.slurm import SlurmOptions

_INPUT_WAIT_S = 2
_START_WAIT_S = 30  # at most; Python starts slowly on a busy login node


def _job_options(
    detach: Annotated[
        bool, typer.Option("--detach", help="Return at once; `carmtui jobs` has the result.")
    ] = False,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Run on a compute node, as a Slurm job.")
    ] = False,
    partition: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --slurm: the partition.")
    ] = None,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --slurm: the account to charge.")
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(metavar="N", help="With --slurm: the number of nodes.")
    ] = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --slurm: minutes, or H:MM:SS.")
    ] = None,
    sbatch: Annotated[
        list[str] | None,
        typer.Option(metavar="'OPTIONS'", help="With --slurm: further sbatch options."),
    ] = None,
) -> tuple[bool, "SlurmOptions | None"]:
    """Whether to return at once, and what to ask of Slurm."""
    if not slurm:
        if partition or account or nodes is not None or time_limit or sbatch:
            raise InputError(
                "--partition, --account, --nodes, --time-limit and --sbatch need --slurm."
            )
        return detach, None
    from carmtui.cluster.slurm import SlurmOptions

    return detach, SlurmOptions(
        partition=partition,
        account=account,
        nodes=nodes,
        time_limit=time_limit,
        sbatch=" ".join(sbatch or ()),
    )


JOB_OPTIONS = inspect.signature(_job_options).parameters


def submittable(command: Callable[..., None]) -> Callable[..., None]:
    """Add the job options to a command with the parameters `store`, `as_json` and `events`."""

    @functools.wraps(command)
    def run_or_submit(**options: Any) -> None:
        detach, slurm = _job_options(**{name: options.pop(name) for name in JOB_OPTIONS})
        # A job runs the same command line again, with an event file.
        if options["events"] or not (detach or slurm):
            command(**options)
        else:
            _CHECKS[command.__name__](options)
            _submit(command.__name__, Store(options["store"]), options["as_json"], detach, slurm)

    own = inspect.signature(command)
    added = [option.replace(kind=option.KEYWORD_ONLY) for option in JOB_OPTIONS.values()]
    signature = own.replace(parameters=[*own.parameters.values(), *added])
    run_or_submit.__signature__ = signature  # type: ignore[attr-defined]
    run_or_submit.__annotations__ = {
        name: parameter.annotation for name, parameter in signature.parameters.items()
    }
    return run_or_submit


def _check_bench(options: dict[str, Any]) -> None:
    from carmtui.cli.bench import options_of

    options_of(options)


def _check_analyze(options: dict[str, Any]) -> None:
    from carmtui.cluster.dispatch import check_before_queueing

    check_before_queueing(options["command"] or (), options["backend"].lower())


# What is wrong on any machine should not wait in a queue first.
_CHECKS = {"bench": _check_bench, "analyze": _check_analyze}


def _submit(
    name: str, store: Store, as_json: bool, detach: bool, slurm: "SlurmOptions | None"
) -> None:
    from carmtui.cli.jobs import describe, follow_to_end
    from carmtui.cluster.jobs import start_job

    job = start_job(store, _arguments(name), slurm, _input() if name == "analyze" else None)
    if slurm is None:
        _wait_for_start(job)
    status = job.status()
    if status.finished and status.state != "done":
        follow_to_end(job, store, as_json)
    started = f"Job {job.id}" + (f" (Slurm {job.slurm_id})" if slurm else "")
    if detach and as_json:
        print_json(describe(job, status))
    elif detach:
        state = "queued" if slurm else "under way"
        print(f"{started} is {state}. See: carmtui jobs {job.id} --follow")
    else:
        warn(f"{started} goes on if this terminal is lost. Ctrl-C cancels it.")
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        try:
            follow_to_end(job, store, as_json)
        except KeyboardInterrupt:
            job.cancel()
            warn(f"Cancelled. What it finished is kept: carmtui jobs {job.id}")
            raise


def _arguments(name: str) -> list[str]:
    """Our command line from the command's name on. Only a store can come before it."""
    words = sys.argv[1:]
    start = next(i for i, word in enumerate(words) if word == name and words[i - 1] != "--store")
    return words[start:]


def _input() -> BinaryIO | None:
    """A file or pipe on standard input is read now, for the program to get when it runs."""
    if os.isatty(0):
        return None
    if not select.select([0], [], [], _INPUT_WAIT_S)[0]:
        warn("Nothing came on standard input, so the program gets none.")
        return None
    return sys.stdin.buffer


def _wait_for_start(job: "Job") -> None:
    """A mistake in the command line should show now, not in a job that nobody looks at."""
    deadline = time.monotonic() + _START_WAIT_S
    while time.monotonic() < deadline:
        status = job.status()
        if status.finished or status.progress:
            return
        time.sleep(0.05)
