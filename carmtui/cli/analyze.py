"""`carmtui analyze`: put a program on the roofline."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from carmtui.analyzers.options import AUTO, BACKENDS, AnalyzeOptions
from carmtui.cli.common import CompilerOption, EventsOption, JsonOption, StoreOption
from carmtui.cli.jobs_options import submittable
from carmtui.cli.progress import reporting
from carmtui.cli.results import keep
from carmtui.store import Store


class _OptionalConfig(TyperCommand):
    """Typer has no option whose value may be left out, so a bare --cache-sim gets an empty one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = list(args)
        takes_value = {
            name
            for parameter in self.params
            for name in parameter.opts
            if name.startswith("-") and not getattr(parameter, "is_flag", False)
        }
        index = 0
        while index < len(words) and words[index].startswith("-") and words[index] != "--":
            following = words[index + 1] if index + 1 < len(words) else "--"
            if words[index] == "--cache-sim" and following.startswith("-"):
                words[index] += "="
            index += 2 if words[index] in takes_value else 1
        return super().parse_args(ctx, words)


COMMAND_SETTINGS = {
    "cls": _OptionalConfig,
    "context_settings": {"allow_interspersed_args": False},
}


@submittable
def analyze(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND...", help="The program and its arguments."),
    ] = None,
    backend: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help=f"What counts the work: {', '.join(BACKENDS)}, "
            f"or {AUTO} for the most exact one that works here.",
        ),
    ] = AUTO,
    cache_sim: Annotated[
        str | None,
        typer.Option(
            metavar="[CONFIG]",
            help="Also simulate the caches of this machine, or of a configuration such as a64fx.",
        ),
    ] = None,
    app_name: Annotated[
        str | None,
        typer.Option("--app-name", metavar="NAME", help="The run's name. Default: the program's."),
    ] = None,
    tool_home: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where DynamoRIO, SDE or PAPI is installed.")
    ] = None,
    compiler: CompilerOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    events: EventsOption = None,
) -> None:
    """Put a program on the roofline, with its marked regions and its hot functions and loops.

    The program runs twice, with the same input: once as it is, for its time, and once counted.
    """
    from carmtui.cluster.dispatch import analyze as run_analysis

    options = AnalyzeOptions(
        command=tuple(command or ()),
        backend=backend.lower(),
        app_name=app_name,
        compiler=compiler,
        tool_home=tool_home,
        cache_sim=cache_sim,
        output_to_stderr=as_json,
    )
    with reporting(events) as report:
        opened = Store(store)
        opened.check_writable()
        keep(run_analysis(options, opened, report), opened, as_json, report)
