"""The `sde` back end: Intel's Software Development Emulator, with its instruction mix tool."""

import os
import platform
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from carmtui.analyzers.backend import Settings, Totals
from carmtui.analyzers.launch import Launch, Launcher, run
from carmtui.analyzers.native.records import Timing
from carmtui.analyzers.ranks import own_rank
from carmtui.analyzers.trial import try_tool
from carmtui.errors import InputError, MeasurementError
from carmtui.events import Notice, Report
from carmtui.formats.sde import Mix
from carmtui.formats.source import Source, file_holds
from carmtui.machine.cpuinfo import read_cpuinfo
from carmtui.model.point import Point

Marks = tuple[int, int]  # the ids that start and stop a region

_OUR_MARKS = (0x4A1, 0x4A2)
_KNOWN_MARKS = (_OUR_MARKS, (0xFACE, 0xDEAD), (0x111, 0x222))
# By default SDE plays its newest chip, and libraries would pick other code than in the timed run.
_CHIPS = {
    "amx_tile": "-spr",
    "avx512_vbmi2": "-icx",
    "avx512f": "-skx",
    "avx2": "-hsw",
    "avx": "-snb",
}
_REMEDY = "Download it from Intel, and put sde64 on the PATH or name its folder with --tool-home."


def check(settings: Settings) -> None:
    if platform.machine() != "x86_64":
        raise MeasurementError("Intel SDE runs on x86-64 only.", "Use --backend dynamorio.")
    with tempfile.TemporaryDirectory() as scratch:
        command = [*_command(settings, Path(scratch), None), "/bin/true"]
        trial = try_tool("Intel SDE", command, _REMEDY, directory=scratch)
        if trial.returncode or not _outputs(Path(scratch), "mix"):
            said = " ".join((trial.stdout + trial.stderr).split())[:400] or "it wrote no output"
            raise MeasurementError(
                f"Intel SDE failed on /bin/true: {said}",
                "It needs ptrace: see kernel.yama.ptrace_scope. Or use --backend builtin.",
            )


def count(launcher: Launcher, settings: Settings, report: Report) -> Totals:
    with launcher() as launch:
        whole = _count_once(launch, settings, None)
        marks = _marks(launch.executable, whole, settings.timing)
    points = [whole.total(Point(scope="program", name=""))]
    notes = list(whole.notes())
    overlap = _regions_overlap(settings.timing)
    if overlap:
        notes.append("The regions are left out: SDE cannot follow ones that nest or overlap.")
    # MPI ranks start each run together, so none may stay away.
    if marks and (not overlap or own_rank()):
        report(Notice("The program runs once more under SDE, to count its marked regions."))
        with launcher() as launch:
            region = _count_once(launch, settings, marks).total(Point(scope="region", name=""))
        if region.instructions and not overlap:
            # Any one thread's end mark stops the count for all.
            points.append(replace(region, estimated=region.estimated or (region.threads or 1) > 1))
    # The threads that SDE lists need not have run side by side; the timed run knows.
    points = [replace(point, threads=None) for point in points]
    return Totals((*points, *whole.functions()), tuple(notes))


def _marks(executable: Path, whole: Mix, timing: Timing | None) -> Marks | None:
    if timing and timing.regions:
        return _OUR_MARKS
    for start, stop in _KNOWN_MARKS:
        code = b"\xbb" + start.to_bytes(4, "little") + b"\x64\x67\x90"
        if whole.histogram[f"*sscmark-{start:#x}"] or file_holds(executable, code):
            return start, stop
    return None


def _regions_overlap(timing: Timing | None) -> bool:
    if timing is None or timing.marked_s is None:
        return False
    return sum(region.time_s or 0 for region in timing.regions.values()) > 1.001 * timing.marked_s


def _count_once(launch: Launch, settings: Settings, marks: Marks | None) -> Mix:
    name, *arguments = launch.command
    program = name if os.sep in name else str(launch.executable)
    run(launch, [*_command(settings, launch.scratch, marks), program, *arguments])
    mixes, masks = _outputs(launch.scratch, "mix"), _outputs(launch.scratch, "masks")
    if not mixes:
        raise MeasurementError("Intel SDE wrote no output, so nothing was measured.")
    try:
        return Mix.read(mixes, masks if len(masks) == len(mixes) else [])
    except InputError as error:
        raise MeasurementError(f"Intel SDE's output cannot be used: {error.cause}") from error


def _outputs(folder: Path, kind: str) -> Sequence[Source]:
    """One for each process."""
    return [Source(path) for path in sorted(folder.glob(f"{kind}*")) if path.stat().st_size]


def _command(settings: Settings, folder: Path, marks: Marks | None) -> list[str]:
    options = ["-mix", "-iform", "-omix", str(folder / "mix.txt"), "-i"]
    options += ["-dyn_mask_profile", "-odyn_mask_profile", str(folder / "masks.txt")]
    if marks:
        start, stop = (f"{mark:X}:repeat" for mark in marks)
        options += ["-global_region", "-start_ssc_mark", start, "-stop_ssc_mark", stop]
    return [_find(settings), _chip(), "-chip_check_disable", *options, "--"]


def _chip() -> str:
    features = next(iter(read_cpuinfo(Path("/")).values())).features
    return next((chip for feature, chip in _CHIPS.items() if feature in features), "-nhm")


def _find(settings: Settings) -> str:
    home = settings.tool_home
    found = shutil.which("sde64", path=home) or shutil.which("sde", path=home)
    if found is None:
        place = f"in {home}" if home else "on the PATH"
        raise MeasurementError(f"Intel SDE was not found {place}.", _REMEDY)
    return str(Path(found).absolute())
