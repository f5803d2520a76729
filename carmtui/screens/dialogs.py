"""Boxes over a screen: something to read, a question, a line to type, runs to choose."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from carmtui.runfile import Entry
from carmtui.screens.form import Field, Form
from carmtui.screens.inputs import PathInput, expanded
from carmtui.screens.keys import KeyBar, key
from carmtui.screens.look import stylesheet
from carmtui.screens.run_table import MARK_KEY, RunTable
from carmtui.screens.search import SearchLine
from carmtui.screens.text import one_line, plain

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    DEFAULT_CSS = stylesheet("dialogs")
    SCOPED_CSS = False
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape,q", "dismiss", "Close", "Close this box", show=True)
    ]

    def __init__(self, heading: str, classes: str = "") -> None:
        super().__init__(classes=f"box {classes}")
        self._heading = heading

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = one_line(self._heading)
            yield from self.compose_body()
            yield KeyBar()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError


class Reading(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "dismiss", "Close", "Close this box"),
        key(
            "down,j",
            "scroll(1)",
            "Scroll",
            "Scroll down",
            show=True,
            key_display="↑↓",
            priority=True,
        ),
        key("up,k", "scroll(-1)", "Up", "Scroll up", priority=True),
    ]

    def __init__(self, heading: str, content: RenderableType, classes: str = "") -> None:
        super().__init__(heading, classes)
        self.content = content

    def compose_body(self) -> ComposeResult:
        with VerticalScroll():
            yield Static(self.content, markup=False)

    def action_scroll(self, rows: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=rows, animate=False)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("y", "dismiss(True)", "Yes", "Go ahead", show=True),
        key("n", "dismiss(None)", "No", "Leave it as it is", show=True),
    ]

    def __init__(self, heading: str, question: str) -> None:
        super().__init__(heading, "warning")
        self._question = question

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._question))


class AskPath(Dialog[Path]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "accept", "OK", "Use this path", show=True, priority=True)
    ]

    def __init__(self, heading: str, hint: str, proposal: str = "") -> None:
        super().__init__(heading)
        self._hint, self._proposal = hint, proposal

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._hint), classes="hint")
        yield PathInput(self._proposal)

    def action_accept(self) -> None:
        if typed := self.query_one(Input).value.strip():
            self.dismiss(expanded(typed))


class AskImport(Dialog[tuple[Path, float | None, int | None]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "accept", "Import", "Import it", show=True, priority=True)
    ]

    def __init__(self) -> None:
        super().__init__("Import")
        sources = "From the CARM Tool, Advisor, ERT, SDE, PAPI, perf, Paraver or carmtui; or a CSV."
        timing = "Only SDE's output needs it: the seconds that the program takes on its own."
        self._form = Form(
            [
                Field("path", "File or folder", sources, editor=PathInput()),
                Field("time", "Run time", timing),
                Field("bits", "SVE bits", "Only perf's counts from an SVE machine need it."),
            ]
        )

    def compose_body(self) -> ComposeResult:
        yield self._form

    def action_accept(self) -> None:
        values = self._form.values
        try:
            time_s = float(values["time"]) if "time" in values else None
            bits = int(values["bits"]) if "bits" in values else None
        except ValueError:
            self._form.flag([name for name in ("time", "bits") if name in values])
        else:
            if "path" in values:
                self.dismiss((expanded(values["path"]), time_s, bits))


class ChooseRuns(Dialog[list[str]]):
    """Answers with ids: those that are marked, oldest first, or else the one under the cursor."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "accept", "Show", "Show the marked runs, or this one", show=True),
        MARK_KEY,
        key("slash", "search", "Filter", "Filter the runs", show=True),
    ]

    def __init__(self, heading: str, entries: Sequence[Entry], marked: Sequence[str] = ()) -> None:
        super().__init__(heading, "list")
        self._table = RunTable()
        self._entries, self._table.marked = entries, set(marked)
        self._began_marked = bool(marked)

    def compose_body(self) -> ComposeResult:
        yield self._table
        yield SearchLine(self._table)

    def on_mount(self) -> None:
        self._table.list_runs(self._entries)

    def action_mark(self) -> None:
        self._table.toggle_mark()

    def action_search(self) -> None:
        self.query_one(SearchLine).open()

    def action_accept(self) -> None:
        is_cleared = self._began_marked and not self._table.marked
        self.dismiss([] if is_cleared else [entry.id for entry in self._table.chosen()] or None)
