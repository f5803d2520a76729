"""`carmtui jobs`: the state, log and result of detached and Slurm jobs."""

import shlex
import sys
import time
from typing import Annotated

import msgspec
import typer

from carmtui.cli.common import JsonOption, StoreOption, print_json, print_table, warn
from carmtui.cli.progress import reporting
from carmtui.cli.results import present
from carmtui.cluster.jobs import Job, find_job, list_jobs
from carmtui.cluster.status import Status
from carmtui.cluster.table import JOB_COLUMNS
from carmtui.errors import InputError, MeasurementError
from carmtui.events import Notice, Progress, Report
from carmtui.model.display import moment, printable, storable
from carmtui.store import Store
from carmtui.tables import Table

_FOLLOW_INTERVAL_S = 0.5
_CANCEL_WAIT_S = 30


def jobs(
    job: Annotated[
        str | None, typer.Argument(help="A job's id, the start of it, or its Slurm id.")
    ] = None,
    log: Annotated[bool, typer.Option("--log", help="Print its output.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Wait for its end and show its result.")
    ] = False,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Stop it, and keep what it has finished.")
    ] = False,
    remove: Annotated[
        bool, typer.Option("--remove", help="Forget a job that has ended. Its runs stay.")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the detached and Slurm jobs, or show one job's state and result."""
    opened = Store(store)
    actions = log + follow + cancel + remove
    if actions > 1:
        raise InputError("Give only one of --log, --follow, --cancel and --remove.")
    if job is None and actions:
        raise InputError("Name the job.", "`carmtui jobs` lists them.")
    if job is None:
        _print_all(opened, as_json)
        return
    found = find_job(opened, job)
    if log:
        _print_log(found, as_json)
    elif follow:
        follow_to_end(found, opened, as_json)
    elif remove:
        found.remove()
        print_json(found.id) if as_json else print(f"Removed job {found.id}.")
    elif cancel:
        _print_one(found, _cancel(found), as_json)
    else:
        status = found.status()
        _print_one(found, status, as_json)
        if status.run_ids and not as_json:
            print()
            _present_runs(status, opened, as_json)


def describe(job: Job, status: Status) -> dict[str, object]:
    """A job as `--json` prints it."""
    return {
        "id": job.id,
        "kind": job.kind,
        "created": job.request.created,
        "arguments": list(map(storable, job.request.arguments)),
        "directory": storable(job.request.directory),
        "slurm_id": job.slurm_id,
        "log": storable(str(job.log_path)),
        **msgspec.structs.asdict(status),
    }


def follow_to_end(job: Job, store: Store, as_json: bool) -> None:
    """End as the command would have if it had run here, also with its exit code."""
    status = _wait_for(job)
    if status.run_ids:
        _present_runs(status, store, as_json)
    if status.state == "done":
        return
    if status.state == "rejected":
        raise InputError(f"Slurm rejected job {job.id}.", "Its reason is above.")
    if status.failure:  # the log has ended with it
        raise typer.Exit(InputError.exit_code if status.exit_code == InputError.exit_code else 1)
    kept = f"What it finished is stored as run {status.run_ids[-1]}." if status.run_ids else None
    raise MeasurementError(f"Job {job.id} did not finish. {status.detail}", kept)


def _wait_for(job: Job) -> Status:
    """Show the job's progress and output on stderr until it ends."""
    output = job.output()
    with reporting() as report:
        while True:
            status = job.status()
            _report_progress(status, report)  # first, as the output may hold the job's last words
            *lines, rest = output.read().split("\n")
            for line in (*lines, *filter(None, [rest])):
                report(Notice(line.expandtabs()))
            if status.finished:
                return status
            time.sleep(_FOLLOW_INTERVAL_S)


def _report_progress(status: Status, report: Report) -> None:
    if status.progress:
        report(status.progress)
    elif status.state == "pending":
        reason = f" ({status.detail})" if status.detail else ""
        report(Progress(f"Waiting in Slurm's queue{reason}"))


def _present_runs(status: Status, store: Store, as_json: bool) -> None:
    if gone := [run_id for run_id in status.run_ids if run_id not in store]:
        raise InputError(f"Its run {gone[0]} is no longer in the store.")
    runs = [store.load(run_id) for run_id in status.run_ids]
    if len(runs) == 1:
        present(runs[0], as_json)
    elif as_json:
        print_json(msgspec.structs.asdict(runs[-1]) | {"nodes": runs})
    else:
        from carmtui.cluster.slow_nodes import node_table, summary

        present(runs[-1], as_json)
        print()
        print_table(node_table(runs))
        print("\n".join(map(printable, summary(runs))))


def _cancel(job: Job) -> Status:
    if job.status().finished:
        warn(f"Job {job.id} had already ended.")
    job.cancel()
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while not (status := job.status()).finished and time.monotonic() < deadline:
        time.sleep(_FOLLOW_INTERVAL_S)
    return status


def _print_all(store: Store, as_json: bool) -> None:
    rows = [(job, job.status()) for job in list_jobs(store)]
    if as_json:
        print_json([describe(*row) for row in rows])
    elif rows:
        print_table(Table.of(JOB_COLUMNS, rows))
    else:
        warn("No jobs. Start one by adding --detach or --slurm to bench or analyze.")


def _print_one(job: Job, status: Status, as_json: bool) -> None:
    if as_json:
        print_json(describe(job, status))
        return
    facts = {
        "Job": job.id,
        "Command": f"carmtui {job.command_line}",
        "Directory": storable(shlex.quote(job.request.directory)),
        "Submitted": moment(job.request.created),
        "Slurm id": job.slurm_id,
        "Host": status.host,
        "State": status.state,
        "Detail": status.detail,
        "Remedy": status.failure and status.failure.remedy,
        "Runs": " ".join(status.run_ids),
    }
    for label, text in facts.items():
        for index, line in enumerate(str(text or "").splitlines()):
            print(f"{'' if index else label:<10} {printable(line)}")


def _print_log(job: Job, as_json: bool) -> None:
    text = job.output().read()
    if as_json:
        print_json(text)
    elif sys.stdout.isatty():
        print("\n".join(printable(line.expandtabs()) for line in text.split("\n")), end="")
    else:
        print(text, end="")
