"""The home screen: the plot, its points or roofs, and what is known about the one in focus."""

import re
from collections.abc import Callable, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from msgspec.structs import replace
from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical

from carmtui.errors import CarmError
from carmtui.model.run import Run
from carmtui.plot.catalogue import Kind
from carmtui.plot.figure import Figure
from carmtui.plot.view import FACETS, NEEDS_TRAFFIC, View, models_for, offered
from carmtui.runfile import Entry
from carmtui.screens import details
from carmtui.screens.keys import key
from carmtui.screens.look import QUIET, stylesheet
from carmtui.screens.newest import Newest, read_newest
from carmtui.screens.page import Page
from carmtui.screens.plot_view import PlotView
from carmtui.screens.scene import Scene, point_of
from carmtui.screens.search import SearchLine
from carmtui.screens.table import Listing, RecordTable
from carmtui.screens.text import Pane, one_line, plain
from carmtui.screens.view_bar import FACET_KEYS, view_bar
from carmtui.screens.welcome import WELCOME

Value = TypeVar("Value")
Opening = tuple[Scene | None, list[str]]  # the newest run, and what could not be read


class RooflineScreen(Page):
    DEFAULT_CSS = stylesheet("roofline")
    AUTO_FOCUS = "RecordTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "details", "Details", "All about the row in focus", show=True),
        key("plus,equals_sign", "zoom(1)", "Zoom", "Zoom in", show=True, key_display="+-"),
        key("minus", "zoom(-1)", "Zoom out", "Zoom out"),
        key("left,h", "pan(-1, 0)", "Pan left", "Pan left"),
        key("right,l", "pan(1, 0)", "Pan right", "Pan right"),
        key("shift+up,K", "pan(0, 1)", "Pan up", "Pan up"),
        key("shift+down,J", "pan(0, -1)", "Pan down", "Pan down"),
        key("0", "reset", "Reset", "Undo zoom, pan and choices"),
        key("r", "ranks", "Ranks", "List this point's ranks, or all points again", show=True),
        key("n", "next_piece", "Next piece", "Follow another region or function", show=True),
        key("o", "overlay", "Overlay", "Lay other machines' roofs over these", show=True),
        key("v", "versions", "Versions", "Show a program's versions as a path", show=True),
        key("e", "export", "Export", "Write the view as SVG, PDF, PNG or CSV", show=True),
        key("slash", "search", "Filter", "Filter the rows", show=True),
        key("f", "full", "Full", "The plot alone, or with its table again", show=True),
        key("m", "machine", "Machine", "Choose the machine"),
        *(
            key(letter, f"cycle({facet!r})", f"Next {FACETS[facet]}", f"The next {FACETS[facet]}")
            for facet, letter in FACET_KEYS.items()
        ),
        key("M", "model", "Model", "The CARM, classical or hierarchical model"),
        key("g", "kind", "Plot", "The next kind of plot"),
    ]

    def __init__(self, first: Callable[[], Newest]) -> None:
        super().__init__(classes="empty")
        self._first = first
        self.scene: Scene | None = None
        self.kind: Kind = "roofline"
        self.table: RecordTable[Any] = RecordTable(self._draw)
        self.plots = (PlotView(), PlotView("second"))  # some kinds have two panels
        self.details, self._view_bar, self._notice = Pane("details"), Pane("view"), Pane("notice")
        self._lists_ranks = False

    @property
    def runs(self) -> Sequence[Run]:
        return self.scene.runs if self.scene else ()

    def compose_body(self) -> ComposeResult:
        yield self._notice
        with Container(id="body"):
            with Vertical(id="plots"):
                yield self._view_bar
                yield from self.plots
            with Container(id="side"):
                with Vertical(id="rows"):
                    yield self.table
                    yield SearchLine(self.table)
                yield self.details

    def on_mount(self) -> None:
        def opened(found: Opening) -> None:
            if not self.scene:  # unless the user has opened a run meanwhile
                self._show_opening(found)
            self.call_after_refresh(self.carm.take_up_work, found[0] is None)

        reading = futures.ThreadPoolExecutor(1).submit(lambda: _opening(self._first()))
        # Usually it takes a moment, and then the first frame is already the plot.
        if futures.wait([reading], timeout=0.2).done and not reading.exception():
            opened(reading.result())
        else:
            self._notice.show(Text("Reading the store…", QUIET))
            self.in_background(reading.result, opened)

    def open_newest(self) -> None:
        store = self.carm.store
        self.in_background(lambda: _opening(read_newest(store)), self._show_opening, slot="open")

    def _show_opening(self, found: Opening) -> None:
        scene, problems = found
        self.show_scene(scene)
        if problems:
            more = f" {len(problems) - 1} more cannot be read." if problems[1:] else ""
            self.carm.say(problems[0] + more, is_warning=True)

    def open_runs(self, run_ids: Sequence[str], as_path: bool = False) -> None:
        shown = {run.id: run for run in self.runs}

        def load() -> Scene:
            runs = [shown.get(run_id) or self.carm.store.load(run_id) for run_id in run_ids]
            return Scene(runs, View(path=as_path))

        self._view_bar.show(Text(" Reading…", QUIET))
        self.in_background(load, self.show_scene, "open", self._cannot_open)

    def _cannot_open(self, error: CarmError) -> None:
        self._draw()
        self.carm.complain(error)

    def show_scene(self, scene: Scene | None) -> None:
        self.set_class(scene is None, "empty")
        self._notice.show(WELCOME)
        self.kind = scene.kinds[0] if scene else "roofline"
        self.scene = None  # the old rows do not go with the new kind
        self.query_one(SearchLine).action_drop()
        self._reset_plots()
        self._change(scene, cursor=0)

    def _change(self, scene: Scene | None, cursor: int | None = None) -> None:
        self.scene, self._lists_ranks = scene, False
        if scene:
            self._list(scene.listing(self.kind), self.table.cursor if cursor is None else cursor)
        self.refresh_bindings()

    def _list(self, listing: Listing[Any], cursor: int) -> None:
        self.table.fill(listing, cursor)
        # A short table leaves its room to the details.
        self.query_one("#rows").styles.max_height = max(len(listing.records) + 4, 12)

    def _draw(self) -> None:
        if scene := self.scene:
            record = self.table.current
            narrows = self.table.is_filtered and not (self._lists_ranks or scene.view.path)
            scene.roofline.narrow_to(self.table.rows if narrows else None)
            figures = scene.figures(self.kind, record)
            self.set_class(len(figures) > 1, "two-panels")
            for plot, figure in zip(self.plots, [*figures, None, None], strict=False):
                plot.show(figure and self._trimmed(figure, scene))
            self._view_bar.show(view_bar(scene, self.kind, point_of(record)))
            self.details.border_title = one_line(details.title_of(record) if record else "")
            self.details.show(details.describe(record, scene.run_of(record)) if record else "")

    def _trimmed(self, figure: Figure, scene: Scene) -> Figure:
        """Without what the bar above and the table's markers already say."""
        if self.kind != "roofline":
            return figure
        is_in_table = (
            self.has_class("low")
            and not self.has_class("full")
            and scene.view.model != "hierarchical"
        )
        legend = tuple(key for key in figure.legend if not (is_in_table and key.shape))
        return replace(figure, subtitle="", legend=legend)

    def _reset_plots(self) -> None:
        for plot in self.plots:
            plot.reset()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not (scene := self.scene):
            return False
        match action:
            case "cycle":
                return scene.is_open(str(parameters[0]), self.kind)
            case "model":
                return self.kind == "roofline"
            case "kind":
                return len(scene.kinds) > 1
            case "next_piece":
                return len(scene.pieces) > 1
            case "ranks":
                return scene.population.has_ranks
            case "versions":
                return bool(scene.population.points)
        return True

    def action_zoom(self, steps: int) -> None:
        for plot in self.plots:
            plot.zoom(1.5**steps)

    def action_pan(self, right: int, up: int) -> None:
        for plot in self.plots:
            plot.pan(right / 8, up / 8)

    def action_reset(self) -> None:
        self._choose(**dict.fromkeys(FACETS), model="carm")
        self._reset_plots()

    def action_cycle(self, facet: str) -> None:
        assert self.scene
        roofs = self.scene.roofline.main_roofs(point_of(self.table.current))
        shown = self.scene.view.chosen.get(facet, next(iter(offered(roofs, facet)), None))
        self._choose(**{facet: _after(shown, self.scene.choices(facet))})

    def action_model(self) -> None:
        assert self.scene
        models = models_for(self.scene.runs)
        if len(models) == 1:
            self.carm.say(f"The other models need {NEEDS_TRAFFIC}.")
        self._choose(model=_after(self.scene.view.model, models))

    def action_kind(self) -> None:
        assert self.scene
        self.kind = _after(self.kind, self.scene.kinds)
        self._change(self.scene, cursor=0)

    def action_next_piece(self) -> None:
        assert self.scene
        self._change(Scene(self.runs, self.scene.view, self.scene.piece + 1))

    def _choose(self, **choices: Any) -> None:
        assert self.scene
        self.scene.look(replace(self.scene.view, **choices))
        self._change(self.scene)

    def action_ranks(self) -> None:
        assert self.scene
        point = point_of(self.table.current)
        if self._lists_ranks:
            self.query_one(SearchLine).action_drop()
            self._change(self.scene)
            names = [(row.scope, row.name) for row in self.table.rows]
            whole = (point.scope, point.name) if point else None
            self.table.move_to(names.index(whole) if whole in names else 0)
        elif point and (ranks := self.scene.population.ranks_of(point)):
            self.query_one(SearchLine).action_drop()
            self._lists_ranks = True
            self._list(self.scene.list_ranks(ranks), cursor=0)

    def action_search(self) -> None:
        self.remove_class("full")
        self.query_one(SearchLine).open()

    def action_full(self) -> None:
        self.toggle_class("full")
        self._draw()

    def action_details(self) -> None:
        from carmtui.screens.dialogs import Reading

        if self.scene and (record := self.table.current):
            content = Group(
                plain(details.title_of(record), "bold"),
                details.describe(record, self.scene.run_of(record)),
            )
            self.app.push_screen(Reading("Details", content))

    def action_machine(self) -> None:
        self._pick("Choose a machine", _holds_roofs, (), self.open_runs)

    def action_overlay(self) -> None:
        programs = [run.id for run in self.runs if run.points]
        others = [run.id for run in self.runs if not run.points]
        # The first machine stays; unmarking takes the others off again.
        kept, marked = (programs, others) if programs else (others[:1], others[1:])
        as_path = bool(self.scene and self.scene.view.path)

        def overlay(run_ids: list[str]) -> None:
            self.open_runs([*kept, *run_ids], as_path)

        self._pick(
            "Overlay machines", lambda e: _holds_roofs(e) and e.id not in kept, marked, overlay
        )

    def action_versions(self) -> None:
        def versions(run_ids: list[str]) -> None:
            if run_ids:
                self.open_runs(run_ids, as_path=len(run_ids) > 1)

        marked = [run.id for run in self.runs]
        self._pick("Mark the versions", lambda entry: entry.points > 0, marked, versions)

    def _pick(
        self,
        heading: str,
        suits: Callable[[Entry], bool],
        marked: Sequence[str],
        then: Callable[[list[str]], object],
    ) -> None:
        from carmtui.screens.dialogs import ChooseRuns

        def ask(entries: list[Entry]) -> None:
            self.ask(ChooseRuns(heading, list(filter(suits, entries)), marked), then)

        self.in_background(lambda: self.carm.store.listing().entries, ask, slot="pick")

    def action_export(self) -> None:
        assert self.scene
        scene, kind, record = self.scene, self.kind, self.table.current
        windows = zip(scene.figures(kind, record, highlighted=False), self.plots, strict=False)
        figures = [replace(f, x=p.figure.x, y=p.figure.y) for f, p in windows if p.figure]

        def write(path: Path, force: bool) -> None:
            if path.suffix.lower() == ".csv":
                from carmtui.formats.export import export

                export(scene.numbers(kind, record), "csv", path, force)
            else:
                from carmtui.plot import paper

                paper.save(figures, path, force)

        stem = re.sub(r"\W+", "-", self.runs[0].name).strip("-")[:40] or "carm"
        hint = "End the name in .svg, .pdf or .png for the picture, or in .csv for its numbers."
        self.save_as("Export the view", hint, f"{stem}-{kind}.svg", write)


def _after(value: object, values: Sequence[Value]) -> Value:
    return values[(values.index(value) + 1) % len(values) if value in values else 0]


def _holds_roofs(entry: Entry) -> bool:
    return entry.kind != "analyze" and bool(entry.roofs or entry.curve)


def _opening(newest: Newest) -> Opening:
    return Scene([newest.run], View()) if newest.run else None, newest.problems
