"""The builtin back end: binary translation under ptrace, for x86-64 Linux. See docs/engine.md."""

import platform
import sys
from typing import TYPE_CHECKING

from carmtui.analyzers.backend import Settings
from carmtui.analyzers.launch import Launcher
from carmtui.errors import MeasurementError
from carmtui.events import Report

if TYPE_CHECKING:
    from carmtui.analyzers.blocks import BlockCounts


def check(settings: Settings) -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise MeasurementError(
            f"The builtin back end runs on x86-64 Linux, and this is {platform.machine()}.",
            "Use --backend dynamorio.",
        )
    from carmtui.analyzers.builtin.session import check_ptrace

    check_ptrace()


def count(launcher: Launcher, settings: Settings, report: Report) -> "BlockCounts":
    from carmtui.analyzers.builtin import engine  # iced-x86 is for x86-64 only

    with launcher() as launch:
        if settings.simulation:
            return engine.count_and_simulate(launch, settings.simulation, settings.compiler)
        return engine.count_blocks(launch, report)
