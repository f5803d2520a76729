"""`carmtui machine`"""

from pathlib import Path
from typing import Annotated

import typer

from carmtui.cli.common import ForceOption, JsonOption, print_json, print_table, print_wrapped, warn
from carmtui.machine.config_file import load_config, save_config, shipped_configs
from carmtui.machine.detect import describe_machine, detect_config
from carmtui.machine.summary import cache_table, machine_facts, missing_caches_note
from carmtui.model.display import printable
from carmtui.model.machine import Machine


def machine(
    config: Annotated[
        str | None,
        typer.Argument(
            metavar="[CONFIG]",
            help=f"A .conf or .toml file, or one of: {', '.join(shipped_configs())}.",
        ),
    ] = None,
    sysfs: Annotated[
        Path | None,
        typer.Option(metavar="ROOT", help="Read a copy of another machine's sys/ and proc/."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also save it as .toml or .conf."),
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show the usable CPUs, the caches and the ISAs that really run."""
    settings = None if config is None else load_config(config)
    described = describe_machine(settings, sysfs)
    if output:
        save_config(detect_config(settings, sysfs), output, force)
        warn(f"Saved {output}")
    if as_json:
        print_json(described)
    else:
        _print_machine(described, isas_were_run=sysfs is None)


def _print_machine(described: Machine, isas_were_run: bool) -> None:
    facts = machine_facts(described)
    width = max(len(label) for label, _ in facts)
    for label, text in facts:
        remark = " (as claimed, not tried)" if label == "ISAs" and not isas_were_run else ""
        print(printable(f"{label:{width}}  {text}{remark}"))
    if described.caches:
        print()
        print_table(cache_table(described))
    if note := missing_caches_note(described):
        print()
        print_wrapped(note)
