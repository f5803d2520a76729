"""The `perf` back end: hardware counters through `perf stat`, for the whole program."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from carmtui import toolchain
from carmtui.analyzers.backend import Settings, Totals
from carmtui.analyzers.launch import Launcher, check_exit, run
from carmtui.analyzers.perf import events
from carmtui.analyzers.ranks import own_rank
from carmtui.analyzers.trial import try_tool
from carmtui.errors import InputError, MeasurementError
from carmtui.events import Notice, Report
from carmtui.formats import counters
from carmtui.formats.perf import Reading, multiplexing_note, readings, totals
from carmtui.formats.source import Source
from carmtui.model.point import Point

_PLAIN_NUMBERS = {"LC_ALL": "C"}
_EVENTS_THAT_FIT = 3  # of four counters, the kernel's watchdog may hold one
_ENOUGH_TO_SHARE_S = 2.0  # hundreds of turns on the counters, so that scaling is fair


def check(settings: Settings) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "counts")
        command = [*_stat(events.event_options()[:1], output), _relay(settings)]
        trial = try_tool("perf", command, events.USE_BUILTIN, os.environ | _PLAIN_NUMBERS)
        if trial.returncode:
            raise events.no_counters("perf", _complaint(trial.stderr))
        counts = totals(_read(output))
    if not counters.has_flops(counts):
        raise events.no_counters("perf", "its FLOP event is not supported")
    # A CPU takes any raw code, and counts nothing for one that it does not have.
    if not any(counts.get(event) for event in counters.FLOP_EVENTS):
        raise events.no_counters("perf", "its FLOP event stays at 0")


def count(launcher: Launcher, settings: Settings, report: Report) -> Totals:
    options = events.event_options()
    found = _count_once(launcher, settings, options)
    # MPI ranks start each run together, so none may decide on more runs by itself.
    if _multiplexing_is_unfair(found) and own_rank() is None:
        starts = range(0, len(options), _EVENTS_THAT_FIT)
        report(Notice(f"The run is too short to share counters: it runs {len(starts)} more times."))
        batches = (options[start : start + _EVENTS_THAT_FIT] for start in starts)
        found = [reading for batch in batches for reading in _count_once(launcher, settings, batch)]
    counts = {**totals(found), **counters.vector_length(events.sve_bits())}
    if not counters.has_flops(counts):
        raise events.no_counters("perf", "its FLOP events were not counted")
    point = counters.counted(Point(scope="program", name=""), counts)
    return Totals((point,), (*counters.notes(counts), *multiplexing_note(found)))


def _multiplexing_is_unfair(found: Sequence[Reading]) -> bool:
    elapsed_ns = totals(found).get("duration_time")
    is_short = elapsed_ns is not None and elapsed_ns < _ENOUGH_TO_SHARE_S * 1e9
    return is_short and any(reading.running < 1 for reading in found)


def _count_once(launcher: Launcher, settings: Settings, options: Sequence[str]) -> list[Reading]:
    with launcher() as launch:
        output, environment, status = (
            launch.scratch / name for name in ("counts", "env", "status")
        )
        entries = (f"{name}={value}\0" for name, value in launch.environment.items())
        environment.write_bytes(os.fsencode("".join(entries)))
        relay = [_relay(settings), str(environment), str(status), str(launch.executable)]
        command = [*_stat(options, output), *relay, *launch.command]
        run(launch, command, {**launch.environment, **_PLAIN_NUMBERS})
        if not status.exists():
            raise MeasurementError("perf ended before the program did, so nothing was measured.")
        check_exit(launch, int(status.read_text()))
        return _read(output)


def _stat(options: Sequence[str], output: Path) -> list[str]:
    perf = shutil.which("perf")
    if perf is None:
        raise MeasurementError(
            "perf was not found on the PATH.", f"Install it (linux-perf). {events.USE_BUILTIN}"
        )
    chosen = [word for option in (*options, "duration_time") for word in ("-e", option)]
    return [str(Path(perf).absolute()), "stat", "-x", ";", "-o", str(output), *chosen, "--"]


def _relay(settings: Settings) -> str:
    sources = {"relay.c": Path(__file__).with_name("relay.c").read_text()}
    return str(toolchain.build(settings.compiler, sources, ["-O1", "-std=gnu99"], "perf-relay"))


def _read(output: Path) -> list[Reading]:
    source = Source(output)
    try:
        return readings(source, source.text())
    except InputError as error:
        raise MeasurementError(f"perf's output cannot be used: {error.cause}") from error


def _complaint(stderr: str) -> str:
    lines = [line.strip(" \\_.") for line in stderr.splitlines() if "syntax error" not in line]
    return next((f"perf says: {line}" for line in lines if line not in ("", "Error:")), "it failed")
