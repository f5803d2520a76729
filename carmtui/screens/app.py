"""The application: its screens, the keys that work everywhere, and the jobs that it follows."""

import gc
import importlib
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import BindingType
from textual.filter import LineFilter, NoColor
from textual.reactive import Reactive
from textual.screen import Screen
from textual.signal import Signal
from textual.theme import Theme
from textual.widgets import Input

from carmtui.errors import CarmError
from carmtui.model.display import printable
from carmtui.plot.charset import is_utf8
from carmtui.screens.driver import SturdyDriver
from carmtui.screens.keys import help_table, key, working_actions
from carmtui.screens.look import THEME, AsciiOnly, stylesheet
from carmtui.screens.newest import Newest, read_newest
from carmtui.screens.page import PAGES, Page, TabBar
from carmtui.screens.roofline import RooflineScreen
from carmtui.screens.text import plain
from carmtui.store import Store

if TYPE_CHECKING:
    from carmtui.cluster.jobs import Job
    from carmtui.screens.watcher import Snapshot

PAGE_OF_JOB = {"bench": "Benchmark", "analyze": "Analyze"}


def _new_page(name: str) -> Screen[Any]:
    module = importlib.import_module(f"carmtui.screens.{name.lower()}")
    page: Screen[Any] = getattr(module, f"{name}Screen")()
    return page


class CarmApp(App[None], inherit_bindings=False):
    TITLE = "carmtui"
    DEFAULT_CSS = stylesheet("app")
    SCOPED_CSS = False
    DEFAULT_MODE = "Roofline"
    theme = Reactive(THEME.name)  # from the start, since a change parses all styles again
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            key(str(digit), f"page({name!r})", name, purpose)
            for digit, (name, purpose) in enumerate(PAGES.items(), 1)
        ),
        key("escape", "back", "Back", "Leave the field, or go back to the roofline"),
        key("ctrl+p", "command_palette", "Palette", "Search the commands", priority=True),
        key("question_mark,f1", "help", "Help", "These keys", show=True),
        key("q,ctrl+c,ctrl+q", "quit", "Quit", "Quit; measurements go on", show=True),
    ]

    def __init__(
        self,
        store: Store,
        benchmark_if_empty: bool = False,
        first: Callable[[], Newest] | None = None,
    ) -> None:
        super().__init__(driver_class=SturdyDriver)
        self.store = store
        self.jobs: dict[str, Snapshot] = {}  # those followed since the start, by id
        self.job_changed: Signal[Snapshot] = Signal(self, "job-changed")
        self.machine_settings: dict[str, str] = {}  # from the Machine screen, for the Benchmark's
        self.home = RooflineScreen(first or partial(read_newest, store))
        self._benchmark_if_empty = benchmark_if_empty
        self._followed: set[str] = set()
        self._leaving = threading.Event()
        self._plain_filters: list[LineFilter] = [NoColor()] if self.no_color else []
        if not is_utf8():
            self._plain_filters.append(AsciiOnly())
        self.animation_level = "none"
        self.HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (140, "wide")]
        self.VERTICAL_BREAKPOINTS = [(0, "low"), (32, "tall")]
        for name in PAGES:
            self.add_mode(
                name, (lambda: self.home) if name == "Roofline" else partial(_new_page, name)
            )

    @property
    def available_themes(self) -> dict[str, Theme]:
        return {THEME.name: THEME, **super().available_themes}

    def on_unmount(self) -> None:
        self._leaving.set()

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._plain_filters]

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """The palette offers what the keys can do now."""
        for keys, active in working_actions(screen):
            binding = active.binding
            if active.node is not screen.focused and binding.action != "command_palette":
                run = partial(self.run_action, binding.action, active.node)
                yield SystemCommand(binding.description, f"{binding.tooltip}  ({keys[0]})", run)
        yield SystemCommand("Theme", "Choose other colours", self.action_change_theme)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("focus_next", "focus_previous"):
            return len(self.screen.focus_chain) > 1
        return action != "command_palette" or isinstance(self.screen, Page)

    def action_page(self, name: str) -> None:
        self.switch_mode(name)

    async def action_back(self) -> None:
        if isinstance(self.focused, Input):
            self.screen.set_focus(None)
        else:
            self.switch_mode("Roofline")

    def action_help(self) -> None:
        from carmtui.screens.dialogs import Reading

        self.push_screen(Reading(f"Keys: {self.current_mode}", help_table(self.screen)))

    def say(self, text: str, is_warning: bool = False) -> None:
        self.notify(
            plain(text).plain, severity="warning" if is_warning else "information", markup=False
        )

    def complain(self, error: CarmError) -> None:
        self.explain(error.title, str(error))

    def explain(self, title: str, text: str) -> None:
        from carmtui.screens.dialogs import Reading

        self.push_screen(Reading(title, plain(text), "error"))

    def show_runs(self, run_ids: Sequence[str], as_path: bool = False) -> None:
        self.switch_mode("Roofline")
        self.home.open_runs(run_ids, as_path)

    def compare_nodes(self, run_ids: Sequence[str]) -> None:
        """A job over several nodes opens a typical one, so this box tells of the others."""
        from carmtui.screens.dialogs import Reading
        from carmtui.screens.nodes import node_report

        if len(run_ids) > 1:
            self.home.in_background(
                lambda: node_report([self.store.load(run_id) for run_id in run_ids]),
                lambda report: self.push_screen(Reading("Nodes", report, "table")),
            )

    def take_up_work(self, store_is_empty: bool) -> None:
        """Once the first plot is up: go on with the jobs of earlier sessions."""
        if not gc.isenabled():
            gc.freeze()  # so that no collection in the middle of a key press walks all that
            gc.enable()
        self.home.in_background(self._earlier_jobs, partial(self._take_up, store_is_empty))

    @property
    def activity(self) -> str:
        unfinished = [seen for seen in self.jobs.values() if not seen.status.finished]
        if len(unfinished) != 1:
            return f"running {len(unfinished)} jobs" if unfinished else ""
        job, status = unfinished[0].job, unfinished[0].status
        fraction = status.progress and status.progress.fraction
        return f"{job.kind} {status.state if fraction is None else f'{fraction:.0%}'}"

    def follow(self, job: "Job") -> None:
        from carmtui.screens.watcher import follow

        if job.id not in self._followed:
            self._followed.add(job.id)
            publish = partial(self.call_later, self._job_changed)
            # A daemon, as leaving must not wait for a slow answer from Slurm.
            threading.Thread(target=follow, args=(job, publish, self._leaving), daemon=True).start()

    def _earlier_jobs(self) -> list["Snapshot"]:
        from carmtui.cluster.jobs import list_jobs
        from carmtui.screens.watcher import Snapshot

        return [Snapshot(job, job.status()) for job in list_jobs(self.store)]

    def _take_up(self, store_is_empty: bool, earlier: list["Snapshot"]) -> None:
        unfinished = [seen for seen in earlier if not seen.status.finished]
        for seen in reversed(unfinished):
            self.jobs[seen.job.id] = seen
            self.follow(seen.job)
        if self.screen is not self.home:
            return
        if running := [seen for seen in unfinished if seen.status.state == "running"]:
            self.switch_mode(PAGE_OF_JOB[running[0].job.kind])
        elif store_is_empty and self._benchmark_if_empty and not unfinished:
            self.switch_mode("Benchmark")
            self.call_after_refresh(self.run_action, "screen.start")
        elif earlier and self._is_bad_news(earlier[0]):
            self._announce(earlier[0])

    def _is_bad_news(self, seen: "Snapshot") -> bool:
        created = seen.job.request.created
        is_latest = all(run.created < created for run in self.home.runs)
        return is_latest and seen.status.finished and seen.status.state not in ("done", "cancelled")

    def _job_changed(self, seen: "Snapshot") -> None:
        was_running = seen.job.id in self.jobs and not self.jobs[seen.job.id].status.finished
        self.jobs[seen.job.id] = seen
        self.job_changed.publish(seen)
        for bar in self.screen.query(TabBar):
            bar.refresh()
        if was_running and seen.status.finished:
            self._finished(seen)

    def _finished(self, seen: "Snapshot") -> None:
        status = seen.status
        is_watched = getattr(self.screen, "job", None) is seen.job
        if status.run_ids and (is_watched or not self.home.runs):
            self.home.open_runs(status.run_ids[-1:])
            if is_watched:
                self.switch_mode("Roofline")
                self.compare_nodes(status.run_ids)
            if status.state != "done":
                self._announce(seen)
        elif is_watched and status.state not in ("done", "cancelled"):
            failure = status.failure
            remedy = f"\n{failure.remedy}" if failure and failure.remedy else ""
            self.explain(
                failure.title if failure else f"Job {status.state}", status.detail + remedy
            )
        else:
            self._announce(seen)

    def _announce(self, seen: "Snapshot") -> None:
        status = seen.status
        kept = " Open its result under 6 Jobs." if status.run_ids else ""
        text = f"{printable(seen.job.command_line)[:60]}: {status.state}. {status.detail}"
        self.say(text.rstrip() + kept, is_warning=status.state != "done")
