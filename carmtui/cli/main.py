"""The `carmtui` command. A subcommand's module is imported only when it is used."""

import gc
import importlib
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

from carmtui import __version__
from carmtui.errors import CarmError

INTERRUPTED = 130


class Command(NamedTuple):
    """A module may set `COMMAND_SETTINGS`: keyword arguments for `Typer.command`."""

    module: str
    function: str
    summary: str | None  # None hides it


COMMANDS = {
    "bench": Command("bench", "bench", "Measure this machine's roofs."),
    "analyze": Command("analyze", "analyze", "Put a program on the roofline."),
    "plot": Command("plot", "plot", "Draw runs in the terminal, or as SVG, PDF or PNG."),
    "compare": Command("compare", "compare", "Compare versions of a program, or machines."),
    "list": Command("results", "list_runs", "List the stored runs."),
    "show": Command("results", "show", "Show a run's roofs, points and verdicts."),
    "rm": Command("results", "remove", "Delete runs."),
    "export": Command("results", "export", "Write runs as CSV, JSON or Parquet."),
    "import": Command("importing", "import_files", "Read other tools' results."),
    "jobs": Command("jobs", "jobs", "Follow or cancel detached and Slurm jobs."),
    "machine": Command("machine", "machine", "Show the detected CPUs, caches and ISAs."),
    "doctor": Command("doctor", "doctor", "Say what works here, and the remedy if not."),
    "roi": Command("roi", "roi", "Print the flags for the region markers."),
}


def load_command(name: str) -> Any:
    entry = COMMANDS[name]
    module = importlib.import_module(f"carmtui.cli.{entry.module}")
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    settings = getattr(module, "COMMAND_SETTINGS", {})
    single.command(name, **settings)(getattr(module, entry.function))
    return typer.main.get_command(single)


class LazyGroup(TyperGroup):
    """Help and completion list placeholders; only the chosen command is loaded."""

    def __init__(self, **settings: Any) -> None:
        settings["commands"] = {
            name: TyperCommand(name, help=entry.summary, hidden=entry.summary is None)
            for name, entry in COMMANDS.items()
        }
        super().__init__(**settings)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.commands[args[0]] = load_command(args[0])
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=LazyGroup,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    store: Annotated[Path | None, typer.Option(metavar="DIR", help="Where runs are kept.")] = None,
    first_run: Annotated[
        bool, typer.Option("--first-run", help="In the app, measure at once if the store is empty.")
    ] = False,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """The Cache-Aware Roofline Model in a terminal. Without a command, it opens the app."""
    if version:
        print(f"carmtui {__version__}")
        raise typer.Exit
    if context.invoked_subcommand:
        if first_run:
            context.fail("--first-run is for the app, and does not go with a command.")
        if store:
            context.default_map = {context.invoked_subcommand: {"store": store}}
    elif os.isatty(0) and os.isatty(1):
        from carmtui.cli.app import open_app
        from carmtui.store import Store

        open_app(Store(store), benchmark_if_empty=first_run)
    else:
        print(context.get_help())


def main() -> None:
    """The one place where an expected error becomes a message and an exit code."""
    if sys.stdout is None:
        sys.exit("Error: Standard output is closed. To discard it, use >/dev/null.")
    # By default, a tenth of a short command goes into searching newly imported modules for cycles.
    gc.set_threshold(50_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # A time limit or a closed terminal ends the work as Ctrl-C does, keeping what is finished.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="carmtui")
    except CarmError as error:
        from carmtui.model.display import printable

        print("Error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # spares the interpreter a last search
