"""`carmtui bench`. Its parameters are made from the list in `bench.options`."""

import inspect
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from carmtui.bench.option_types import Option
from carmtui.bench.options import OPTIONS, BenchOptions, options_from
from carmtui.cli.common import EventsOption, ForceOption, JsonOption, StoreOption, warn
from carmtui.cli.jobs_options import submittable
from carmtui.cli.progress import reporting
from carmtui.errors import InputError, StoreError
from carmtui.events import Report, RunStored, ignore
from carmtui.model.run import Run
from carmtui.store import Store

_INTERRUPTED = 130
_LIST_FLAGS = {flag for option in OPTIONS if option.many for flag in option.spellings}
_VALUE_FLAGS = {flag for option in OPTIONS if not option.is_switch for flag in option.spellings}


def join_lists(words: list[str]) -> list[str]:
    """`--isa sse avx2` becomes `--isa 'sse avx2'`, as click takes one word for each value."""
    joined: list[str] = []
    in_list = awaits_value = False
    for word in words:
        if awaits_value:
            joined.append(word)
            awaits_value = False
        elif word.startswith("-"):
            joined.append(word)
            in_list = word.partition("=")[0] in _LIST_FLAGS
            awaits_value = word in _VALUE_FLAGS
        elif in_list and not word.lower().endswith((".conf", ".toml")):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
            in_list = False
    return joined


class _ListCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, join_lists(args))


COMMAND_SETTINGS = {"cls": _ListCommand}


def _parameter(option: Option) -> inspect.Parameter:
    kind: Any = bool if option.is_switch else list[str] | None if option.many else str | None
    choices = f" Choose from: {', '.join(option.choices)}." if option.choices else ""
    metavar = None if option.is_switch else option.metavar + "..." * option.many
    if option.is_positional:
        info = typer.Argument(metavar=metavar, help=option.help)
    else:
        info = typer.Option(*option.spellings, metavar=metavar, help=option.help + choices)
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if option.is_switch else None,
        annotation=Annotated[kind, info],
    )


def _with_bench_options(command: Any) -> Any:
    *shared, _ = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*map(_parameter, OPTIONS), *shared])
    return command


@submittable
@_with_bench_options
def bench(
    *,
    force: ForceOption = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
    events: EventsOption = None,
    **typed: Any,
) -> None:
    """Measure this machine's roofs, store them and draw them.

    It takes the options of the CARM Tool's run.py. Lists are separated by spaces, as in:
    carmtui bench --isa sse avx2 --threads 1 2
    """
    from carmtui.cli import bench_files

    options = options_of(typed)
    if force and not options.dry_run:
        raise InputError("--force is for --dry-run. A measurement always writes new files.")
    if options.dry_run:
        bench_files.write_assembly(options, force, as_json)
        return
    from carmtui.bench.measure import measure

    opened = Store(store)
    opened.check_writable()
    bench_files.prepare_folder(options)
    with reporting(events) as shown:
        report = shown if options.verbose or events else ignore
        run = measure(options, report)
        _keep(run, opened, as_json, options.verbose, report)
        bench_files.write_results(run, options, report)
    if not run.complete:
        raise typer.Exit(_INTERRUPTED)


def options_of(typed: dict[str, Any]) -> BenchOptions:
    words = {
        name: " ".join(value) if isinstance(value, list) else value for name, value in typed.items()
    }
    # The message for an unknown ISA lists those of this machine, which parsing knows nothing of.
    from carmtui.bench.setting import refuse_unknown_isas

    refuse_unknown_isas(words["isa"] or "")
    return options_from(words)


def _keep(run: Run, store: Store, as_json: bool, verbose: int, report: Report) -> None:
    from carmtui.cli.results import keep, present

    if verbose >= 2 or as_json:
        keep(run, store, as_json, report)
        return
    try:
        store.save(run)
    except StoreError:
        present(run, as_json)
        raise
    report(RunStored(run.id))
    for line in (*run.notes, f"Stored as run {run.id}.") if verbose else ():
        warn(line)
