"""What the six screens share: the bars above and below, and work off the interface's thread."""

import os
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget
from textual.worker import get_current_worker

from carmtui.errors import CarmError
from carmtui.screens.keys import KeyBar
from carmtui.screens.look import ACCENT, QUIET, WARNING

if TYPE_CHECKING:
    from carmtui.screens.app import CarmApp

Result = TypeVar("Result")

# Each is the class of this name, with "Screen" added, in the module of this name.
PAGES = {
    "Roofline": "Roofline: the plot, with its points and verdicts",
    "Machine": "Machine: CPUs, caches, back ends and configuration",
    "Benchmark": "Benchmark: measure roofs",
    "Analyze": "Analyze: put a program on the roofline",
    "Results": "Results: all stored runs",
    "Jobs": "Jobs: work that runs detached or under Slurm",
}


class TabBar(Widget):
    def on_mount(self) -> None:
        self.auto_links = False

    def render(self) -> Text:
        app, roomy = cast("CarmApp", self.app), self.size.width >= 100
        bar = Text(no_wrap=True, overflow="crop")
        bar.append(" carmtui " if roomy or not app.activity else "", "bold")
        for digit, name in enumerate(PAGES, 1):
            label = f" {name} " if self.size.width >= 76 or name == app.current_mode else " "
            tab = Text.assemble((f" {digit}", "bold"), (label, ""), style=QUIET)
            if name == app.current_mode:
                tab.stylize(f"bold reverse {ACCENT}")
            tab.stylize(Style(meta={"@click": f"app.page({name!r})"}))
            bar += Text(" " * roomy) + tab
        room = self.size.width - bar.cell_len - 1
        activity = app.activity if len(app.activity) <= room else app.activity.partition(" ")[2]
        return bar.append(activity.rjust(max(room, 0)), f"bold {WARNING}")


class Page(Screen[None]):
    @property
    def carm(self) -> "CarmApp":
        return cast("CarmApp", self.app)

    def compose(self) -> ComposeResult:
        yield TabBar()
        yield from self.compose_body()
        yield KeyBar()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def in_background(
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object],
        slot: str | None = None,
        otherwise: Callable[[CarmError], object] | None = None,
    ) -> None:
        """Newer work in the same slot supersedes older. By default an error is shown in a box."""

        def run() -> None:
            finish: Callable[[], object]
            try:
                finish = partial(then, work())
            except CarmError as error:
                finish = partial(otherwise or self.carm.complain, error)
            except Exception:  # a fault of ours must not cost the user the session
                finish = partial(self.carm.explain, "Internal error", traceback.format_exc())
            worker = get_current_worker()
            self.call_later(lambda: worker.is_cancelled or finish())

        self.run_worker(run, thread=True, group=slot or "default", exclusive=slot is not None)

    def ask(self, dialog: Screen[Result | None], then: Callable[[Result], object]) -> None:
        """`then` is called only if the user goes ahead."""

        def answered(answer: Result | None) -> None:
            if answer is not None:
                then(answer)

        self.app.push_screen(dialog, answered)

    def save_as(
        self, heading: str, hint: str, proposal: str, write: Callable[[Path, bool], object]
    ) -> None:
        """Ask for a path, and before overwriting. `write` gets the path and whether it may."""
        from carmtui.screens.dialogs import AskPath, Confirm

        def save(path: Path, force: bool) -> None:
            self.in_background(
                lambda: write(path, force), lambda _: self.carm.say(f"Wrote {path}.")
            )

        def named(path: Path) -> None:
            if os.path.isfile(path):  # noqa: PTH113 - Path's own raises for a bad name
                question = Confirm("Overwrite?", f"{path} already exists.")
                self.ask(question, lambda _: save(path, True))
            else:
                save(path, False)

        self.ask(AskPath(heading, hint, proposal), named)
