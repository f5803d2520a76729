"""The Results screen: every stored run."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical
from textual.worker import get_current_worker

from carmtui.errors import CarmError, InputError
from carmtui.events import Event, Progress
from carmtui.formats.export import export
from carmtui.model.display import plural, printable
from carmtui.model.run import Run
from carmtui.plot.catalogue import first_figure
from carmtui.plot.figure import Figure, shortened
from carmtui.plot.view import View
from carmtui.runfile import Entry
from carmtui.screens.details import run_details
from carmtui.screens.dialogs import AskImport, Confirm, Reading
from carmtui.screens.keys import key
from carmtui.screens.look import ACCENT, BAD, QUIET, stylesheet
from carmtui.screens.page import Page
from carmtui.screens.plot_view import PlotView
from carmtui.screens.run_table import MARK_KEY, RunTable
from carmtui.screens.search import SearchLine
from carmtui.screens.text import Pane, bar, one_line, plain
from carmtui.store import Listing

_PREVIEW_POINTS = 20_000  # reading more would hold up the cursor
_PREVIEW_DELAY_S = 0.08  # runs that the cursor only passes are not read
_NAMES_ASKED_ABOUT = 8


class ResultsScreen(Page):
    DEFAULT_CSS = stylesheet("results")
    AUTO_FOCUS = "RunTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open", "Open", "Show this run on the roofline", show=True),
        MARK_KEY,
        key("c", "compare", "Compare", "Compare the marked runs", show=True),
        key("e", "export", "Export", "Write the marked runs, or this one, to a file", show=True),
        key("I", "import", "Import", "Read another tool's results", show=True),
        key("d,delete", "delete", "Delete", "Delete the marked runs, or this one", show=True),
        key("slash", "search", "Filter", "Filter the runs", show=True),
        key("D", "details", "Details", "All about this run"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table = RunTable(self._moved)
        self.details, self._preview, self._status = Pane("details"), PlotView(), Pane("progress")
        self._previewed: Entry | None = None
        self._imported = ""  # the run that the cursor goes to once it is listed

    def compose_body(self) -> ComposeResult:
        with Container(id="body"):
            with Vertical(id="rows"):
                yield self.table
                yield SearchLine(self.table)
                yield self._status
            with Vertical(id="side"):
                yield self._preview
                yield self.details

    def on_mount(self) -> None:
        self._status.display = False
        self.carm.job_changed.subscribe(
            self, lambda seen: self.reload() if seen.status.finished else None
        )

    def on_screen_resume(self) -> None:
        self.reload()

    def reload(self) -> None:
        self.in_background(self.carm.store.listing, self._list, "listing", self._unreadable)

    def _list(self, listing: Listing) -> None:
        self.table.list_runs(listing.entries)
        run_ids = [entry.id for entry in self.table.rows]
        if self._imported in run_ids:
            self.table.move_to(run_ids.index(self._imported))
        self._imported = ""
        causes = " ".join(error.cause for error in listing.damaged[:2])
        self._report(
            plain(f"Skipped {plural(len(listing.damaged), 'file')}: {causes}", BAD)
            if causes
            else None
        )

    def _report(self, text: Text | None) -> None:
        self._status.display = text is not None
        self._status.show(text or "")

    def _moved(self) -> None:
        self.refresh_bindings()
        entry = self.table.current
        if entry != self._previewed:
            self._previewed = entry
            self.set_timer(_PREVIEW_DELAY_S, lambda: self._read(entry))

    def _read(self, entry: Entry | None) -> None:
        if entry != self._previewed:
            return
        self.details.border_title = one_line(entry.name if entry else "")
        if entry and entry.points <= _PREVIEW_POINTS:
            self.in_background(
                lambda: self._glimpse(entry), self._show, "preview", self._unreadable
            )
        else:
            self._preview.show(None)
            self.details.show(
                Text("Too large for a preview: enter opens it." if entry else "", QUIET)
            )

    def _glimpse(self, entry: Entry) -> tuple[Run, Figure | None]:
        run = self.carm.store.load(entry.id)
        return run, first_figure([run], View())

    def _show(self, glimpse: tuple[Run, Figure | None]) -> None:
        run, figure = glimpse
        if self._previewed and self._previewed.id == run.id:
            self._preview.show(figure)
            self.details.show(run_details(run))

    def _unreadable(self, error: CarmError) -> None:
        self._preview.show(None)
        self.details.show(plain(str(error), BAD))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "compare":
            return len(self.table.marked) > 1
        return action in ("import", "search") or self.table.current is not None

    def action_search(self) -> None:
        self.query_one(SearchLine).open()

    def action_mark(self) -> None:
        self.table.toggle_mark()

    def action_open(self) -> None:
        assert self.table.current
        self.carm.show_runs([self.table.current.id])

    def action_details(self) -> None:
        entry = self.table.current
        assert entry

        def show(run: Run) -> None:
            self.app.push_screen(Reading(run.name, run_details(run)))

        self.in_background(lambda: self.carm.store.load(entry.id), show)

    def action_compare(self) -> None:
        entries = self.table.chosen()
        are_versions = sum(entry.points > 0 for entry in entries) > 1
        self.carm.show_runs([entry.id for entry in entries], as_path=are_versions)

    def action_export(self) -> None:
        entries = self.table.chosen()

        def write(path: Path, force: bool) -> None:
            is_carm_tool = path.name.lower().endswith("_roofline.csv")
            runs = [self.carm.store.load(entry.id) for entry in entries]
            export(runs, "carm-csv" if is_carm_tool else None, path, force)

        hint = "End the name in .csv, .json or .parquet, or in _roofline.csv for the CARM Tool."
        proposal = f"{entries[0].id if len(entries) == 1 else 'runs'}.csv"
        self.save_as(f"Export {plural(len(entries), 'run')}", hint, proposal, write)

    def action_delete(self) -> None:
        entries = self.table.chosen()
        run_ids = [entry.id for entry in entries]

        def deleted(_: object) -> None:
            self.reload()
            if any(run.id in run_ids for run in self.carm.home.runs):
                self.carm.home.open_newest()

        def delete(_: bool) -> None:
            self.in_background(lambda: self.carm.store.remove(*run_ids), deleted)

        names = [
            f"{e.id}  {shortened(printable(e.name), 50)}" for e in entries[:_NAMES_ASKED_ABOUT]
        ]
        names += ["…"] * (len(entries) > _NAMES_ASKED_ABOUT)
        question = "\n".join([*names, "", "This cannot be undone."])
        self.ask(Confirm(f"Delete {plural(len(entries), 'run')}?", question), delete)

    def action_import(self) -> None:
        self.ask(AskImport(), lambda asked: self._import(*asked))

    def _import(self, path: Path, time_s: float | None, sve_bits: int | None) -> None:
        from carmtui.formats.importer import Imported, import_paths

        def report(event: Event) -> None:
            if get_current_worker().is_cancelled:
                raise InputError("The import was stopped.")
            if isinstance(event, Progress):
                line = bar(event.fraction or 0, 20, ACCENT) + " " + one_line(event.stage)
                self.call_later(self._report, line)

        def imported(result: Imported) -> None:
            self._imported = result.runs[-1].id if result.runs else ""
            self.reload()
            known = len(result.already_stored)
            if result.runs:
                note = f" {plural(known, 'run')} had been imported before." if known else ""
                if result.skipped:
                    note += f" Skipped {plural(len(result.skipped), 'file')} of no known format."
                self.carm.say(f"Imported {plural(len(result.runs) - known, 'run')}.{note}")
            if result.refused:
                self.carm.explain("Not imported", "\n\n".join(map(str, result.refused)))
            if result.runs and not self.carm.home.runs:
                self.carm.home.open_newest()

        def failed(error: CarmError) -> None:
            self.reload()
            self.carm.complain(error)

        work = partial(import_paths, [path], self.carm.store, report, time_s, sve_bits)
        self.in_background(work, imported, otherwise=failed)
