"""The Machine screen: what was detected, what works here, and the configuration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.console import Group
from rich.padding import Padding
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical, VerticalScroll
from textual.widgets import Static

from carmtui.bench.options import OPTIONS
from carmtui.doctor import Check, check_backends
from carmtui.errors import CarmError
from carmtui.machine import summary
from carmtui.machine.config import MachineConfig, with_cache_sizes
from carmtui.machine.config_file import load_config, save_config, shipped_configs
from carmtui.machine.detect import describe_machine, detect_config
from carmtui.model.machine import Machine
from carmtui.screens.dialogs import AskPath, Reading
from carmtui.screens.form import Field, Form
from carmtui.screens.keys import key
from carmtui.screens.look import BAD, GOOD, QUIET, WARNING, stylesheet
from carmtui.screens.page import Page
from carmtui.screens.text import Pane, facts, plain, tabulated
from carmtui.screens.topology import topology

# The benchmark's own options, so that what is set here carries over to its form.
_SIZES = [option for option in OPTIONS if option.name in ("l1_size", "l2_size", "l3_size")]
_FIELDS = (
    Field("name", "Name", "The machine's name in the results.", placeholder="as shown"),
    *(Field(o.name, f"{o.label[:2]} (KiB)", o.help, placeholder="as shown") for o in _SIZES),
)


class MachineScreen(Page):
    DEFAULT_CSS = stylesheet("machine")
    AUTO_FOCUS = "#about"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "edit", "Edit", "Edit the name and the cache sizes", show=True),
        key("ctrl+s", "save", "Save", "Save a configuration file", show=True),
        key("ctrl+o", "load", "Load", "Load a configuration file", show=True),
        key("b", "backends", "Back ends", "Why each back end works or not", show=True),
        key("0", "reset", "Reset", "Back to what was detected", show=True),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.form = Form(_FIELDS)
        self.machine: Machine | None = None
        self.about, self.backends, self.outlook = Static(), Static(), Pane("outlook")
        self._checks: list[Check] = []
        self._source = ""  # the loaded configuration

    def compose_body(self) -> ComposeResult:
        with Container(id="body"):
            with VerticalScroll(id="about") as about:
                about.border_title = "Machine"
                yield self.about
            with Vertical(id="side"):
                with Vertical(id="setup") as setup:
                    setup.border_title = "Configuration"
                    yield self.form
                    yield self.outlook
                with VerticalScroll(id="backends") as backends:
                    backends.border_title = "Back ends"
                    yield self.backends

    def on_mount(self) -> None:
        self.backends.update(Text("Trying each…", QUIET))
        self.on_form_changed()
        self.in_background(check_backends, self._show_backends)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_form_changed(self) -> None:
        source, values = self._source, self.form.values

        def accept(machine: Machine) -> None:
            self.machine = machine
            self.carm.machine_settings = {f.name: "" for f in _FIELDS} | values | {"config": source}
            self.outlook.show(Text("Benchmarks use this." if values or source else "", GOOD))
            self._draw()

        def refuse(error: CarmError) -> None:
            self.outlook.show(plain(str(error).replace("\n", " "), BAD))

        self.in_background(
            lambda: describe_machine(_config(source, values)), accept, "detect", refuse
        )

    def _draw(self) -> None:
        if self._checks:
            brief = Group(*map(_state, self._checks))
            self.backends.update(_explained(self._checks) if self.has_class("wide") else brief)
        if machine := self.machine:
            note = summary.missing_caches_note(machine)
            self.about.update(
                Group(
                    facts(summary.machine_facts(machine)),
                    Text(),
                    topology(machine, self.query_one("#about").size.width - 1),
                    Text(),
                    tabulated(summary.cache_table(machine)) if machine.caches else "",
                    *([Text(note, WARNING)] if note else []),
                )
            )

    def _show_backends(self, checks: list[Check]) -> None:
        self._checks = checks
        self._draw()

    def action_backends(self) -> None:
        self.app.push_screen(Reading("Back ends", _explained(self._checks)))

    def action_edit(self) -> None:
        self.set_focus(self.form.editors["name"])

    def action_reset(self) -> None:
        self._start_from("")

    def action_save(self) -> None:
        source, values = self._source, self.form.values

        def write(path: Path, force: bool) -> None:
            save_config(detect_config(_config(source, values)), path, force)

        hint = "End the name in .toml, or in .conf for the CARM Tool's format."
        self.save_as("Save the configuration", hint, "machine.toml", write)

    def action_load(self) -> None:
        def load(path: Path) -> None:
            self.in_background(lambda: load_config(path), lambda _: self._start_from(str(path)))

        hint = f"A .toml or .conf file, or one of: {', '.join(shipped_configs())}."
        self.ask(AskPath("Load a configuration", hint), load)

    def _start_from(self, source: str) -> None:
        self._source = source
        self.form.fill({field.name: "" for field in _FIELDS})
        self.on_form_changed()


def _config(source: str, values: Mapping[str, str]) -> MachineConfig:
    sizes = [
        option.parse(values[option.name]) if option.name in values else None for option in _SIZES
    ]
    config = with_cache_sizes(load_config(source) if source else None, *sizes)
    return replace(config, name=values.get("name", config.name))


def _state(check: Check) -> Text:
    mark = ("✓ ", f"bold {GOOD}") if check.works else ("✗ ", f"bold {BAD}")
    return Text.assemble(mark, (check.name, "bold" if check.works else QUIET))


def _explained(checks: Sequence[Check]) -> Group:
    def reason(check: Check) -> Padding:
        text = " ".join(filter(None, (check.detail, check.remedy)))
        return Padding(plain(text, "" if check.works else QUIET), (0, 0, 1, 2))

    return Group(*(part for check in checks for part in (_state(check), reason(check))))
