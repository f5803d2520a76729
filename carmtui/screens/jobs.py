"""The Jobs screen: work that runs detached or under Slurm."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from carmtui.cluster.jobs import Job, list_jobs
from carmtui.cluster.table import JOB_COLUMNS, JobRow
from carmtui.screens.dialogs import Confirm
from carmtui.screens.keys import key
from carmtui.screens.look import stylesheet
from carmtui.screens.monitor import JobOutput, state_colour
from carmtui.screens.page import Page
from carmtui.screens.search import SearchLine
from carmtui.screens.table import Listing, RecordTable
from carmtui.screens.text import Pane, one_line, plain
from carmtui.screens.watcher import Snapshot


def _light(row: JobRow) -> tuple[str, str]:
    return "●", state_colour(row[1])


class JobsScreen(Page):
    DEFAULT_CSS = stylesheet("jobs")
    AUTO_FOCUS = "RecordTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open", "Open", "Show this job's result on the roofline", show=True),
        key("ctrl+c", "stop", "Stop", "Cancel this job, and keep what is finished", show=True),
        key("d,delete", "delete", "Delete", "Forget this job; its runs stay", show=True),
        key("tab", "app.focus_next", "Log", "Between the list and the log", show=True),
        key("slash", "search", "Filter", "Filter the jobs", show=True),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table: RecordTable[JobRow] = RecordTable(
            self._moved, "No jobs. Start one under 3 Benchmark or 4 Analyze."
        )
        self.output, self._status = JobOutput(), Pane("progress")
        self._rows: list[JobRow] = []

    def compose_body(self) -> ComposeResult:
        with Vertical(id="rows"):
            yield self.table
            yield SearchLine(self.table)
        with Vertical(id="monitor"):
            yield self.output
            yield self._status

    def on_mount(self) -> None:
        self.carm.job_changed.subscribe(self, self._job_changed)

    def on_screen_resume(self) -> None:
        def rows() -> list[JobRow]:
            return [(job, job.status()) for job in list_jobs(self.carm.store)]

        self.in_background(rows, self._found, slot="listing")

    def _found(self, rows: list[JobRow]) -> None:
        for job, status in rows:
            if not status.finished:
                self.carm.follow(job)
        has_new_job = bool(rows) and rows[0][0].id not in {job.id for job, _ in self._rows}
        self._list(rows)
        if has_new_job:
            self.table.move_to(0)

    def _list(self, rows: list[JobRow]) -> None:
        self._rows, current = rows, self.table.current
        expendable = ("Run", "Detail", "ID", "Date")
        self.table.fill(Listing("Jobs", JOB_COLUMNS, rows, expendable, _light))
        job_ids = [job.id for job, _ in self.table.rows]
        if current and current[0].id in job_ids:
            self.table.move_to(job_ids.index(current[0].id))

    def _job_changed(self, seen: Snapshot) -> None:
        if self.is_current:
            self._list(
                [(job, seen.status if job.id == seen.job.id else s) for job, s in self._rows]
            )

    def _moved(self) -> None:
        self.refresh_bindings()
        row, monitor = self.table.current, self.query_one("#monitor")
        monitor.display = row is not None
        if row:
            job, status = row
            monitor.border_title = one_line(f"Log of {job.id}")
            self._status.show(plain(f"{status.state}  {status.detail}", state_colour(status)))
            if seen := self.carm.jobs.get(job.id):
                self.output.follow(seen)
            else:
                self.in_background(lambda: Snapshot.of(job, status), self._show_log, slot="log")

    def _show_log(self, seen: Snapshot) -> None:
        if self.table.current and self.table.current[0].id == seen.job.id:
            self.output.follow(seen)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not self.table.current:
            return action == "search"
        status = self.table.current[1]
        allowed = {
            "open": bool(status.run_ids),
            "stop": not status.finished,
            "delete": status.finished,
        }
        return allowed.get(action, True)

    def action_search(self) -> None:
        self.query_one(SearchLine).open()

    def action_open(self) -> None:
        assert self.table.current
        run_ids = self.table.current[1].run_ids
        self.carm.show_runs(run_ids[-1:])
        self.carm.compare_nodes(run_ids)

    def action_stop(self) -> None:
        assert self.table.current
        job = self.table.current[0]
        self._confirm("Cancel this job?", job, job.cancel)

    def action_delete(self) -> None:
        assert self.table.current
        job = self.table.current[0]
        self._confirm("Forget this job and its log?", job, job.remove)

    def _confirm(self, question: str, job: Job, work: Callable[[], None]) -> None:
        dialog = Confirm(question, f"{job.id}  {job.command_line[:200]}")
        self.ask(dialog, lambda _: self.in_background(work, lambda _: self.on_screen_resume()))
