"""The steps of an analysis. An MPI rank takes them in separate launches, so each stands alone."""

import importlib
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from carmtui.analyzers.backend import Backend, Settings
from carmtui.analyzers.cachesim.build import build_library
from carmtui.analyzers.cachesim.geometry import choose_hierarchy
from carmtui.analyzers.launch import Launcher, run_timed
from carmtui.analyzers.markers import provide_python_markers
from carmtui.analyzers.native.records import Timing as Timing
from carmtui.analyzers.options import AUTO, BACKENDS, AnalyzeOptions
from carmtui.errors import InputError, MeasurementError
from carmtui.events import Progress, Report
from carmtui.model.display import storable
from carmtui.model.point import Point
from carmtui.toolchain import choose_compiler

if TYPE_CHECKING:
    from carmtui.analyzers.cachesim.simulation import Simulation

_SEE_EVERY_ACCESS = ("builtin", "dynamorio")
_WITH_A_HOME = ("dynamorio", "sde", "papi")


class Counted(NamedTuple):
    points: tuple[Point, ...]
    notes: tuple[str, ...]


def load_backend(name: str) -> Backend:
    return cast(Backend, importlib.import_module(f"carmtui.analyzers.{name}"))


def program_name(options: AnalyzeOptions) -> str:
    return storable(options.app_name or Path(options.command[0]).name)


def choose_backend(options: AnalyzeOptions) -> str:
    """The one asked for, or the most exact one that works here. Raises before anything has run."""
    candidates = _candidates(options)
    if options.cache_sim is not None:
        choose_hierarchy(options.cache_sim)
        build_library(choose_compiler(options.compiler))
    refusals = []
    for name in candidates:
        try:
            load_backend(name).check(_settings(options))
        except MeasurementError as error:
            if options.backend != AUTO:
                raise
            refusals.append(f"\n  {name}: {error.cause} {error.remedy or ''}".rstrip())
        else:
            return name
    raise MeasurementError("No back end works here." + "".join(refusals))


def time_program(launcher: Launcher, report: Report, compiler: str | None = None) -> Timing:
    has_markers = provide_python_markers(choose_compiler(compiler))
    report(Progress("Timing the program"))
    with launcher() as launch:
        timing = run_timed(launch)
    if not has_markers and any("python" in (site.module or "") for site in timing.profile):
        note = "Regions marked in Python are left out: their library needs a C compiler (--cc)."
        return timing._replace(notes=(*timing.notes, note))
    return timing


def count_program(
    options: AnalyzeOptions, backend: str, launcher: Launcher, timing: Timing | None, report: Report
) -> Counted:
    # Only now: NumPy's threads spin for a while once loaded, and would disturb the timed run.
    from carmtui.analyzers.points import counted_points

    report(Progress("Counting its work"))
    with _simulation(options, report) as simulation:
        settings = replace(_settings(options), timing=timing, simulation=simulation)
        start = time.perf_counter()
        counted = load_backend(backend).count(launcher, settings, report)
        counting_s = time.perf_counter() - start
    return Counted(*counted_points(counted, program_name(options), timing, simulation, counting_s))


def _simulation(
    options: AnalyzeOptions, report: Report
) -> "AbstractContextManager[Simulation | None]":
    if options.cache_sim is None:
        return nullcontext()
    from carmtui.analyzers.cachesim.simulation import Simulation

    return Simulation(choose_hierarchy(options.cache_sim), report)


def _settings(options: AnalyzeOptions) -> Settings:
    return Settings(choose_compiler(options.compiler), options.tool_home)


def _candidates(options: AnalyzeOptions) -> list[str]:
    if options.backend not in (AUTO, *BACKENDS):
        raise InputError(
            f"There is no back end '{options.backend}'.", f"Choose from: {', '.join(BACKENDS)}."
        )
    names = list(BACKENDS) if options.backend == AUTO else [options.backend]
    for option, is_given, able in (
        ("--cache-sim", options.cache_sim is not None, _SEE_EVERY_ACCESS),
        ("--tool-home", options.tool_home is not None, _WITH_A_HOME),
    ):
        names = [name for name in names if name in able or not is_given]
        if not names:
            raise InputError(
                f"{option} does not work with the {options.backend} back end.",
                f"Use --backend {' or '.join(able)}.",
            )
    return names
