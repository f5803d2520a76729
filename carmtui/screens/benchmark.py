"""The Benchmark screen: a field for every option, and the roofs as they are measured."""

from collections import Counter
from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from carmtui.bench import options as bench
from carmtui.bench.option_types import Option
from carmtui.bench.preview import Preview, preview
from carmtui.errors import InputError
from carmtui.model import display
from carmtui.model.machine import Machine
from carmtui.model.run import Run
from carmtui.plot.catalogue import first_figure
from carmtui.plot.figure import Figure
from carmtui.plot.view import View
from carmtui.screens.assembly import Assembly
from carmtui.screens.dialogs import Reading
from carmtui.screens.form import SWITCH, Field
from carmtui.screens.inputs import PathInput, expanded
from carmtui.screens.keys import key
from carmtui.screens.launcher import Launcher, Request
from carmtui.screens.plot_view import PlotView
from carmtui.screens.text import Pane, plain
from carmtui.screens.watcher import Snapshot

_PATHS = ("CONFIG", "DIR")  # what options call a value that is a path


def _field(option: Option) -> Field:
    default = getattr(bench.DEFAULTS, option.name)
    is_choice = bool(option.choices) and not option.many
    listed = (
        f" One or more of: {' '.join(option.choices)}." if option.choices and option.many else ""
    )
    stated = option.help.partition("Default: ")[2].rstrip(".")
    placeholder = " ".join(option.words(default)) if default else stated or "default"
    return Field(
        name=option.name,
        label=option.label + {"KIB": " (KiB)", "GHZ": " (GHz)"}.get(option.metavar, ""),
        help=option.help + listed,
        group=option.group,
        placeholder=placeholder,
        choices=SWITCH if option.is_switch else option.choices if is_choice else (),
        editor=PathInput(placeholder="none") if option.metavar in _PATHS else None,
    )


def _typed(option: Option, text: str) -> str | bool:
    if option.is_switch:
        return text == "yes"
    return str(expanded(text)) if option.metavar in _PATHS else text


def _options(values: Mapping[str, str]) -> bench.BenchOptions:
    given = [option for option in bench.OPTIONS if option.name in values]
    return bench.options_from({o.name: _typed(o, values[o.name]) for o in given})


def _is_wrong(option: Option, text: str | None) -> bool:
    try:
        if text and not option.is_switch:
            option.parse(text)
    except InputError:
        return True
    return False


class BenchmarkScreen(Launcher):
    KIND = "bench"
    AUTO_FOCUS = "Choice"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+g", "assembly", "Assembly", "The kernels' generated assembly", show=True),
    ]

    def __init__(self) -> None:
        fields = [_field(option) for option in bench.OPTIONS]
        super().__init__(fields, place_at=sum(f.group == fields[0].group for f in fields))
        self.plot, self._plan = PlotView(), Pane("plan")
        self._taken_over: Mapping[str, str] = {}

    def compose_monitor(self) -> ComposeResult:
        yield self._plan
        yield self.plot
        yield self.output

    def on_screen_resume(self) -> None:
        settings = dict(self.carm.machine_settings)
        self.form.fill({k: v for k, v in settings.items() if v != self._taken_over.get(k, "")})
        self._taken_over = settings

    def adapt_form(self) -> None:
        super().adapt_form()
        test = self.form.values["test"]
        self.form.offer({option.name: option.applies_to(test) for option in bench.OPTIONS})
        values = self.form.values
        self.form.flag([o.name for o in bench.OPTIONS if _is_wrong(o, values.get(o.name))])

    def request(self, values: Mapping[str, str], is_here: bool) -> Request:
        options = _options(values)
        arguments = [self.KIND, *bench.arguments(options)]
        if not is_here:
            return Request(arguments, "The compute node's own CPU decides what is measured.")
        plan = preview(options)
        kernels = display.plural(len(plan.kernels), "kernel")
        outlook = f"{kernels}, about {max(plan.expected_seconds, 1):.0f} s."
        return Request(arguments, outlook, [*plan.lines, *plan.notes, "", *_kernel_counts(plan)])

    def accept(self, request: Request) -> None:
        super().accept(request)
        if not self.has_class("busy"):
            self.query_one("#monitor").border_title = "Plan"
            self._plan.show(plain("\n".join(request.plan)))

    def show_job(self, seen: Snapshot) -> None:
        super().show_job(seen)
        self.plot.show(_so_far(seen))
        self.set_class(self.plot.figure is not None, "drawing")
        if seen.status.finished:
            self.on_form_changed()
        if seen.status.state == "done" and not seen.status.run_ids and self.is_active:
            self.app.push_screen(Reading("Done", plain(seen.output.strip())))

    def action_assembly(self) -> None:
        def show(plan: Preview) -> None:
            self.app.push_screen(Assembly(plan))

        values = self.form.values
        self.in_background(lambda: preview(_options(values)), show, slot="assembly")


def _kernel_counts(plan: Preview) -> list[str]:
    counts = Counter(f"{k.spec.target.isa} {k.spec.target.precision}" for k in plan.kernels)
    lines = [f"  {setting}: {count}" for setting, count in counts.items()]
    return ["Kernels, which ctrl+g shows. Each roof is the best of several.", *lines]


def _so_far(seen: Snapshot) -> Figure | None:
    """The roofline of the latest setting, or the curve."""
    if not seen.roofs:
        return None
    last = seen.roofs[-1]
    is_curve = "MEM" in seen.job.request.arguments
    name = "So far"
    roofs, curve = ((), seen.roofs) if is_curve else (seen.roofs, ())
    run = Run(kind="bench", name=name, machine=Machine(name=name), roofs=roofs, curve=curve)
    view = (
        View() if is_curve else View(isa=last.isa, precision=last.precision, threads=last.threads)
    )
    return first_figure([run], view)
