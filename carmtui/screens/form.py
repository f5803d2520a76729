"""Labelled fields, one on a line, with the help of the one in focus below them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label

from carmtui.screens.inputs import TextField
from carmtui.screens.keys import FIELD_KEYS, key
from carmtui.screens.look import QUIET, stylesheet
from carmtui.screens.text import Pane, plain

SWITCH = ("no", "yes")


@dataclass(frozen=True)
class Field:
    """A line to type, or with `choices` one of them, at first the first."""

    name: str
    label: str
    help: str
    group: str = ""
    placeholder: str = ""
    choices: Sequence[str] = ()
    editor: Input | None = None  # in place of a plain line


class Choice(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,space,l", "step(1)", "Choose", "The next choice", show=True, key_display="←→"),
        key("left,h", "step(-1)", "Previous", "The previous choice"),
        key("j", "app.focus_next", "Field", "The next field", show=True, key_display="↑↓"),
        key("k", "app.focus_previous", "Previous field", "The previous field"),
    ]

    class Changed(Message):
        pass

    def __init__(self, choices: Sequence[str]) -> None:
        super().__init__()
        self._choices = choices
        self.value = choices[0]

    def render(self) -> Text:
        """All of them where they fit, and otherwise the chosen one between arrows."""
        if sum(len(choice) + 2 for choice in self._choices) > self.size.width:
            position = f"  {self._choices.index(self.value) + 1} of {len(self._choices)}"
            return Text.assemble(("◀ ", QUIET), (self.value, "bold"), (f" ▶{position}", QUIET))
        return Text().join(
            Text(f"[{choice}]", "bold") if choice == self.value else Text(f" {choice} ", QUIET)
            for choice in self._choices
        )

    def action_step(self, ahead: int) -> None:
        index = self._choices.index(self.value) + ahead
        self.value = self._choices[index % len(self._choices)]
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_step(1)


class Form(Vertical):
    DEFAULT_CSS = stylesheet("form")
    SCOPED_CSS = False

    class Changed(Message):
        pass

    def __init__(self, fields: Sequence[Field]) -> None:
        super().__init__()
        self._fields = fields
        self.editors = {field.name: _editor(field) for field in fields}
        self._rows = {
            field.name: Horizontal(
                Label(Text(field.label)), self.editors[field.name], classes="field"
            )
            for field in fields
        }
        self._help = Pane("help")

    def compose(self) -> ComposeResult:
        with _Fields(can_focus=False):
            for group, fields in groupby(self._fields, lambda field: field.group):
                if group:
                    yield Label(Text(group), classes="group")
                yield from (self._rows[field.name] for field in fields)
        yield self._help

    @property
    def values(self) -> dict[str, str]:
        """Of the fields that are shown and not empty."""
        typed = {name: editor.value.strip() for name, editor in self.editors.items()}
        return {name: text for name, text in typed.items() if text and self._rows[name].display}

    def fill(self, values: Mapping[str, str]) -> None:
        for name, text in values.items():
            self.editors[name].value = text

    def offer(self, shown: Mapping[str, bool]) -> None:
        """Hide the fields that would have no effect."""
        for name, is_shown in shown.items():
            self._rows[name].display = is_shown
        groups = {field.group for field in self._fields if self._rows[field.name].display}
        for label in self.query(".group").results(Label):
            label.display = str(label.content) in groups

    def flag(self, names: Sequence[str]) -> None:
        for name, row in self._rows.items():
            row.set_class(name in names, "wrong")

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for field in self._fields:
            if self.editors[field.name] is event.widget:
                self._help.show(plain(field.help))
                if field is self._fields[0]:
                    self.query_one(_Fields).scroll_home(animate=False)

    def on_input_changed(self) -> None:
        self.post_message(self.Changed())

    def on_choice_changed(self) -> None:
        self.post_message(self.Changed())


class _Fields(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [*FIELD_KEYS]


def _editor(field: Field) -> Input | Choice:
    if field.choices:
        return Choice(field.choices)
    return field.editor or TextField(placeholder=field.placeholder)
