"""The back end that counts under DynamoRIO, with a small client of our own."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from carmtui.analyzers import launch
from carmtui.analyzers.backend import Launcher, Settings
from carmtui.analyzers.dynamorio.installation import find_installation
from carmtui.analyzers.dynamorio.journal import Journal
from carmtui.errors import MeasurementError
from carmtui.events import Report

if TYPE_CHECKING:
    from carmtui.analyzers.blocks import BlockCounts


def check(settings: Settings) -> None:
    """Build the client, and count a trivial program with it."""
    installation = find_installation(settings.tool_home)
    with Journal() as journal:
        installation.try_out(installation.build_client(settings.compiler), journal.path)
        journal.check_counted()


def count(launcher: Launcher, settings: Settings, report: Report) -> "BlockCounts":
    # NumPy waits until the timed run is over.
    from carmtui.analyzers.dynamorio.counts import Reading

    installation = find_installation(settings.tool_home)
    client = installation.build_client(settings.compiler)
    simulation = settings.simulation
    with Journal() as journal, launcher() as program:
        arguments = [journal.path, *([simulation.ledger_path] if simulation else [])]
        try:
            launch.run(
                program,
                installation.command(
                    client, arguments, _words(program.executable, program.command)
                ),
                installation.environment(program.environment, program.scratch),
            )
        except MeasurementError:
            journal.check()
            raise
        journal.check_counted()
        reading = Reading(journal, installation.arch)
    if simulation:
        simulation.collect(reading.locate)
    return reading.block_counts()


def _words(executable: Path, command: Sequence[str]) -> list[str]:
    """Unlike a shell, drrun starts no scripts, and looks in the present directory first."""
    name, *arguments = command
    with executable.open("rb") as file:
        first_line = file.readline(256)
    if first_line.startswith(b"#!"):
        interpreter = [os.fsdecode(word) for word in first_line[2:].strip().split(maxsplit=1)]
        return _words(Path(interpreter[0]), [*interpreter, str(executable), *arguments])
    is_shadowed = "/" not in name and os.path.lexists(name)
    return [str(executable) if is_shadowed else name, *arguments]
