"""The table of jobs, the same on the command line and in the app."""

from carmtui.cluster.jobs import Job
from carmtui.cluster.status import Status
from carmtui.model import display
from carmtui.tables import Column

JobRow = tuple[Job, Status]


def _result(status: Status) -> str | None:
    others = len(status.run_ids) - 1
    return status.run_ids[-1] + (f" +{others}" if others else "") if status.run_ids else None


def _detail(status: Status) -> str | None:
    if status.progress and status.progress.fraction is not None:
        return f"{status.progress.fraction * 100:.0f} % {status.detail}"
    return status.detail.partition("\n")[0] or None


JOB_COLUMNS: list[Column[JobRow]] = [
    Column("ID", lambda row: row[0].id),
    Column("Date", lambda row: row[0].request.created, display.moment, True),
    Column("Slurm", lambda row: row[0].slurm_id, numeric=True),
    Column("State", lambda row: row[1].state),
    Column("Run", lambda row: _result(row[1]), numeric=True),
    Column("Command", lambda row: row[0].command_line),
    Column("Detail", lambda row: _detail(row[1])),
]
