"""What the Benchmark and Analyze screens share: a form that starts a job, and its progress."""

import shlex
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical

from carmtui.cluster import slurm
from carmtui.cluster.jobs import Job, start_job
from carmtui.cluster.slurm import SlurmOptions
from carmtui.cluster.status import Status
from carmtui.errors import CarmError, InputError
from carmtui.screens.form import Field, Form
from carmtui.screens.keys import FIELD_KEYS, key
from carmtui.screens.look import BAD, GOOD, QUIET, stylesheet
from carmtui.screens.monitor import JobOutput, progress_line
from carmtui.screens.page import Page
from carmtui.screens.text import Pane, one_line, plain
from carmtui.screens.watcher import Snapshot

_PLACE = "Where"
_PLACE_FIELDS = (
    Field(
        "place",
        "Run",
        "Here, or as a Slurm job on a compute node. Either outlives the connection.",
        _PLACE,
        choices=("here", "Slurm"),
    ),
    Field("partition", "Partition", "Slurm's partition.", _PLACE, "the site's default"),
    Field("account", "Account", "The account to charge.", _PLACE, "your default"),
    Field("nodes", "Nodes", "The number of nodes.", _PLACE, "1"),
    Field("time_limit", "Time limit", "Minutes, or H:MM:SS.", _PLACE, "the partition's"),
    Field("sbatch", "sbatch options", "Further options, quoted as in a shell.", _PLACE),
)


class Request(NamedTuple):
    arguments: list[str]  # after `carmtui`
    outlook: str  # what to expect
    plan: Sequence[str] = ()  # and in detail
    slurm: SlurmOptions | None = None


class Launcher(Page):
    DEFAULT_CSS = stylesheet("launcher")
    SCOPED_CSS = False
    KIND: ClassVar[str]
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "start", "Start", "Start with these settings", show=True, priority=True),
        key("ctrl+c", "stop", "Stop", "Stop, and keep what is finished", show=True, priority=True),
        key("ctrl+n", "let_go", "New", "Leave the job to Slurm, and fill in another", show=True),
        *FIELD_KEYS,
    ]

    def __init__(self, fields: Sequence[Field], place_at: int) -> None:
        super().__init__(classes="unused")
        self.form = Form([*fields[:place_at], *_PLACE_FIELDS, *fields[place_at:]])
        self.job: Job | None = None
        self.output = JobOutput()
        self.outlook, self.progress = Pane("outlook"), Pane("progress")

    def request(self, values: Mapping[str, str], is_here: bool) -> Request:
        """Raises `InputError`. It runs in a thread, so it must not touch widgets."""
        raise NotImplementedError

    def adapt_form(self) -> None:
        """Hide and flag fields to suit the others."""
        on_slurm = self.form.values["place"] == "Slurm"
        self.form.offer({field.name: on_slurm for field in _PLACE_FIELDS[1:]})

    def compose_body(self) -> ComposeResult:
        with Container(id="body"):
            with Vertical(id="setup"):
                yield self.form
                yield self.outlook
            with Vertical(id="monitor") as monitor:
                monitor.border_title = "Output"
                yield from self.compose_monitor()
                yield self.progress

    def compose_monitor(self) -> ComposeResult:
        yield self.output

    def on_mount(self) -> None:
        self.carm.job_changed.subscribe(self, self._job_changed)
        self.on_form_changed()
        own = [seen for seen in self.carm.jobs.values() if seen.job.kind == self.KIND]
        running, waiting = ([s for s in own if s.status.state == x] for x in ("running", "pending"))
        if unfinished := running or waiting:
            self._watch_job(unfinished[-1])

    def on_form_changed(self) -> None:
        self.adapt_form()
        values = self.form.values
        self.in_background(lambda: self._checked(values), self.accept, "check", self.refuse)

    def _checked(self, values: Mapping[str, str]) -> Request:
        options = _slurm_options(values) if values["place"] == "Slurm" else None
        return self.request(values, options is None)._replace(slurm=options)

    def accept(self, request: Request) -> None:
        command, *rest = request.arguments
        place = _slurm_arguments(request.slurm) if request.slurm else []
        end = rest.index("--") if "--" in rest else len(rest)
        words = shlex.join(["carmtui", command, *rest[:end], *place, *rest[end:]])
        verdict = Text.assemble(("✓ ", f"bold {GOOD}"), request.outlook)
        self.outlook.show(Group(verdict, Text.assemble(("$ ", QUIET), plain(words))))

    def refuse(self, error: CarmError) -> None:
        self.outlook.show(plain(f"✗ {error}".replace("\n", " "), BAD))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        is_busy = self.has_class("busy")
        if action == "let_go":
            return is_busy and self.job is not None and self.job.request.slurm is not None
        return is_busy if action == "stop" else not is_busy

    def action_start(self) -> None:
        values, store = self.form.values, self.carm.store
        others = [seen.job for seen in self.carm.jobs.values() if not seen.status.finished]

        def start() -> Job:
            request = self._checked(values)
            if not request.slurm and any(not job.request.slurm for job in others):
                raise InputError(
                    "Another measurement is running, and each would disturb the other.",
                    "Wait for it, or stop it under 6 Jobs.",
                )
            return start_job(store, request.arguments, request.slurm, live=self.KIND == "analyze")

        def started(job: Job) -> None:
            seen = self.carm.jobs[job.id] = Snapshot(job, Status(state="pending"))
            self._watch_job(seen)
            self.carm.follow(job)

        def failed(error: CarmError) -> None:
            self._set_busy(False)
            self.carm.complain(error)

        self.job = None
        self._set_busy(True)
        self.progress.show(Text("Starting…", QUIET))
        self.in_background(start, started, otherwise=failed)

    def action_stop(self) -> None:
        if self.job:
            self.in_background(self.job.cancel, lambda _: None)

    def action_let_go(self) -> None:
        self.job = None
        self._set_busy(False)

    def show_job(self, seen: Snapshot) -> None:
        self.progress.show(progress_line(seen.status))
        self.output.follow(seen)

    def _watch_job(self, seen: Snapshot) -> None:
        self.job = seen.job
        title = "Slurm: " * bool(seen.job.request.slurm) + f"carmtui {seen.job.command_line}"
        self.query_one("#monitor").border_title = one_line(title)
        self._job_changed(seen)

    def _job_changed(self, seen: Snapshot) -> None:
        if seen.job is self.job:
            self._set_busy(not seen.status.finished)
            self.show_job(seen)

    def _set_busy(self, is_busy: bool) -> None:
        if is_busy != self.has_class("busy"):
            self.set_class(is_busy, "busy").remove_class("unused")
            self.form.disabled = is_busy
            self.set_focus(self.output if is_busy else self.query_one(self.AUTO_FOCUS or "*"))
        self.refresh_bindings()


def _slurm_options(values: Mapping[str, str]) -> SlurmOptions:
    nodes = values.get("nodes")
    if nodes and not (nodes.isdecimal() and len(nodes) < 9):
        raise InputError(f"'{nodes}' is not a number of nodes.")
    options = SlurmOptions(
        partition=values.get("partition"),
        account=values.get("account"),
        nodes=int(nodes) if nodes else None,
        time_limit=values.get("time_limit"),
        sbatch=values.get("sbatch", ""),
    )
    options.sbatch_arguments()
    if not slurm.available():
        raise InputError("Slurm's sbatch was not found.", "Submit from a login node, or run here.")
    return options


def _slurm_arguments(options: SlurmOptions) -> list[str]:
    given = {name: getattr(options, name) for name in options.__struct_fields__}
    return ["--slurm", *(f"--{name.replace('_', '-')}={v}" for name, v in given.items() if v)]
