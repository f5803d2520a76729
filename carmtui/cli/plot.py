"""`carmtui plot`."""

from pathlib import Path
from typing import Annotated

import typer

from carmtui.cli.common import ForceOption, StoreOption, warn
from carmtui.cli.results import RUN_HELP
from carmtui.files import check_output
from carmtui.model.traffic import Model
from carmtui.plot import catalogue
from carmtui.plot.view import View
from carmtui.store import Store

_MIX_NAMES = {"1:0": "load-only", "0:1": "store-only"}  # as `bench` spells them


def plot(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help=f"{RUN_HELP} Default: the newest."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="An .svg, .pdf or .png. Default: the terminal."
        ),
    ] = None,
    kind: Annotated[
        catalogue.Kind | None,
        typer.Option(
            case_sensitive=False,
            help="Default: all that suit the runs, and in a file the first of them.",
        ),
    ] = None,
    model: Annotated[
        Model,
        typer.Option(case_sensitive=False, help="The last two need a run with cache traffic."),
    ] = "carm",
    isa: Annotated[
        str | None,
        typer.Option("--isa", metavar="ISA", help="Default: the verdicts', else the widest."),
    ] = None,
    precision: Annotated[
        str | None, typer.Option(metavar="P", help="Default: the verdicts', else dp.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: the verdicts', else the most.")
    ] = None,
    mix: Annotated[
        str | None,
        typer.Option(
            "--mix",
            metavar="MIX",
            help="2:1, 1:1, load-only or store-only. Default: the verdicts', else 2:1.",
        ),
    ] = None,
    core_kind: Annotated[
        str | None, typer.Option(metavar="KIND", help="On a hybrid CPU. Default: the fastest.")
    ] = None,
    path: Annotated[
        bool, typer.Option("--path", help="Join the runs, as versions of one program, in order.")
    ] = False,
    force: ForceOption = False,
    store: StoreOption = None,
) -> None:
    """Draw runs in the terminal, or as SVG, PDF or PNG. Several runs share one plot."""
    opened = Store(store)
    chosen = [opened.load(run) for run in runs] if runs else [opened.newest()]
    view = View(
        isa=isa and isa.lower(),
        precision=precision and precision.lower(),
        threads=threads,
        mix=mix and _MIX_NAMES.get(mix, mix.lower()),
        core_kind=core_kind,
        model=model,
        path=path,
    )
    figures = catalogue.figures(chosen, view, kind)
    if output:
        check_output(output, force)
        from carmtui.plot import paper

        paper.save(figures, output, force)
        warn(f"Wrote {output}.")
    else:
        from carmtui.plot.console import print_figures

        print_figures(figures if kind or path else catalogue.every_figure(chosen, view))
