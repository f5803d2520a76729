"""Key bindings, and the footer, help and palette entries that are made from them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.console import RenderableType
from rich.style import Style
from rich.table import Table
from rich.text import Text
from textual.binding import ActiveBinding, Binding
from textual.keys import format_key
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from carmtui.screens.look import ACCENT, QUIET


def key(
    keys: str, action: str, label: str, tooltip: str, show: bool = False, **options: Any
) -> Binding:
    """One of ours. `label` is for the footer, where only `show=True` keys appear."""
    return Binding(keys, action, label, show, tooltip=tooltip, id=action, **options)


FIELD_KEYS = (
    key("down", "app.focus_next", "Field", "The next field", show=True, key_display="↑↓"),
    key("up", "app.focus_previous", "Previous field", "The previous field"),
)


class Action(NamedTuple):
    keys: list[str]  # as people write them
    active: ActiveBinding


def working_actions(screen: Screen[Any]) -> list[Action]:
    """Ours that work now: the screen's, then the focused widget's, then the app's."""
    actions: dict[str, Action] = {}
    for active in screen.active_bindings.values():
        if active.enabled and active.binding.id:
            action = actions.setdefault(active.binding.id, Action([], active))
            action.keys.append(key_name(active.binding.key))
    rank = {screen: 0, screen.app: 2}
    return sorted(actions.values(), key=lambda action: rank.get(action.active.node, 1))


def key_name(name: str) -> str:
    """Punctuation as itself, and special keys as words, which every terminal can show."""
    return format_key(name) if format_key(name).isascii() else name


def help_table(screen: Screen[Any]) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    table.add_column(style=f"bold {ACCENT}", justify="right", no_wrap=True)
    table.add_column()
    owner = None
    for keys, active in working_actions(screen):
        if owner is not None and active.node is not owner:
            table.add_row()
        owner = active.node
        table.add_row(Text(" ".join(keys)), Text(active.binding.tooltip))
    return table


class KeyBar(Widget):
    """The footer. Unlike Textual's it drops what does not fit, and always keeps the way to help."""

    def on_mount(self) -> None:
        self.auto_links = False  # clickable, but in our own colours
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Text:
        # While a field takes the digits and letters, the way out of it matters.
        extra = "back" if isinstance(self.screen.focused, Input) else None
        actions = working_actions(self.screen)
        shown = [a for a in actions if a.active.binding.show or a.active.binding.id == extra]
        always = Text().join(_entries([a for a in shown if a.active.node is self.app]))
        bar = Text(no_wrap=True, overflow="crop")
        for entry in _entries([a for a in shown if a.active.node is not self.app]):
            if bar.cell_len + entry.cell_len + always.cell_len <= self.size.width:
                bar += entry
        bar.pad_right(max(0, self.size.width - bar.cell_len - always.cell_len))
        return bar + always


def _entries(actions: list[Action]) -> Iterator[Text]:
    for keys, active in actions:
        binding = active.binding
        entry = Text.assemble(
            (f" {binding.key_display or keys[0]} ", f"bold {ACCENT}"),
            (f"{binding.description} ", QUIET),
        )
        entry.stylize(Style(meta={"@click": f"app.simulate_key({binding.key!r})"}))
        yield entry
