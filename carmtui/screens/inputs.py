"""Lines to type in. Some complete file names, or recall earlier commands."""

import os
import shlex
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import ClassVar

from textual.binding import BindingType
from textual.suggester import Suggester
from textual.widgets import Input

from carmtui.screens.keys import FIELD_KEYS, key

_MOST_NAMES = 5000  # read from one directory for one key press


def expanded(typed: str) -> Path:
    return Path(os.path.expanduser(typed))  # noqa: PTH111 - Path's own raises for an unknown user


def path_ending(typed: str) -> str:
    """What all the paths that start like this have in common after it."""
    folder, slash, start = typed.rpartition("/")
    try:
        with os.scandir(expanded(folder + slash)) as found:
            names = [
                entry.name + "/" * entry.is_dir()
                for entry in islice(found, _MOST_NAMES)
                if entry.name.startswith(start) and entry.name.isprintable()
            ]
    except (OSError, ValueError):
        return ""
    return os.path.commonprefix(names)[len(start) :]  # noqa: RUF071 - letters are meant


class _Proposer(Suggester):
    def __init__(self, field: "PathInput") -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._field = field

    async def get_suggestion(self, value: str) -> str | None:
        return value + self._field.ending(value)


class TextField(Input):
    BINDINGS: ClassVar[list[BindingType]] = [*FIELD_KEYS]

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False  # blinking would keep an idle link busy


class PathInput(TextField):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "complete", "Complete", "Complete the path", show=True)
    ]

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder)
        self.suggester = _Proposer(self)

    def ending(self, typed: str) -> str:
        return path_ending(typed) if typed else ""

    def action_complete(self) -> None:
        if ending := self.ending(self.value):
            self.type_in(self.value + ending)
        else:
            self.screen.focus_next()

    def type_in(self, text: str) -> None:
        self.value, self.cursor_position = text, len(text)


class CommandInput(PathInput):
    """Words as a shell splits them. The last one is completed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "recall(1)", "History", "An earlier command", show=True, key_display="↑"),
        key("down", "recall(-1)", "Later", "A later command, or the next field"),
    ]

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder)
        self._history = [""]  # what was being typed, then the commands from the newest on
        self._recalled = 0

    def remember(self, commands: Sequence[str]) -> None:
        self._history = ["", *dict.fromkeys(c for c in commands if c.isprintable())]
        self._recalled = 0

    def ending(self, typed: str) -> str:
        try:
            *_, last = shlex.split(typed + "\0")
        except ValueError:
            return ""
        ending = super().ending(last[:-1])
        return "".join(c if shlex.quote(c) == c else f"\\{c}" for c in ending)

    def action_recall(self, back: int) -> None:
        if not self._recalled:
            self._history[0] = self.value
        if self._recalled + back < 0:
            self.screen.focus_next()
            return
        self._recalled = min(self._recalled + back, len(self._history) - 1)
        self.type_in(self._history[self._recalled])
