"""Which PAPI events this CPU has, and how many runs they take."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from carmtui import toolchain
from carmtui.analyzers.backend import Settings
from carmtui.analyzers.perf.events import USE_BUILTIN, counting_unit, no_counters
from carmtui.analyzers.trial import try_tool
from carmtui.errors import MeasurementError

# Of each list, the first choice whose events all work is taken. Presets come before native events.
_FLOPS = (
    ("PAPI_DP_OPS", "PAPI_SP_OPS"),
    ("PAPI_FP_OPS",),
    ("RETIRED_SSE_AVX_FLOPS:ANY",),
    ("FP_FIXED_OPS_SPEC", "FP_SCALE_OPS_SPEC"),
)
_ACCESSES = (
    ("PAPI_LD_INS", "PAPI_SR_INS"),
    tuple(f"LS_DISPATCH:{kind}_DISPATCH" for kind in ("LD", "STORE", "LD_ST")),
    ("PAPI_LST_INS",),
)
_WIDTHS = (
    ("PAPI_VEC_DP", "PAPI_VEC_SP"),
    tuple(
        f"RETIRED_FP_OPS_BY_WIDTH:{width}_UOPS_RETIRED"
        for width in ("SCALAR", "PACK128", "PACK256", "PACK512")
    ),
    ("RETIRED_MMX_FP_INSTRUCTIONS:SSE_INSTR",),
    ("VFP_SPEC", "ASE_SPEC", "SVE_INST_SPEC"),
)


def helper(settings: Settings) -> str:
    sources = {"helper.c": Path(__file__).with_name("helper.c").read_text()}
    flags = ["-O1", "-std=gnu99", *_library_flags(settings), "-lpapi"]
    try:
        return str(toolchain.build(settings.compiler, sources, flags, "papi-helper"))
    except toolchain.CompileError as error:
        raise MeasurementError(
            "PAPI's header and library were not found.",
            f"Load or install PAPI (libpapi-dev), or set PAPI_DIR. {USE_BUILTIN}",
        ) from error


def plan_runs(settings: Settings) -> list[list[str]]:
    """The events of each run. The first run counts FLOPs."""
    counting_unit()
    needs = (_FLOPS, _ACCESSES, _WIDTHS)
    working = _try(settings, [event for need in needs for choice in need for event in choice])
    flops, accesses, widths = (
        next((choice for choice in need if working.keys() >= set(choice)), ()) for need in needs
    )
    if not flops:
        raise no_counters("PAPI", "it has no floating-point event that works")
    if not working[flops[0]][1]:
        raise no_counters("PAPI", f"{flops[0]} stays at 0")
    runs = defaultdict(list)
    for event, (run, _) in _try(settings, [*flops, *accesses, *widths]).items():
        runs[run].append(event)
    return list(runs.values())


def _try(settings: Settings, events: Sequence[str]) -> dict[str, tuple[int, int]]:
    """For each event that works, its run and its trial count."""
    trial = try_tool("PAPI", [helper(settings), "plan", *events], USE_BUILTIN)
    if trial.returncode:
        cause = trial.stderr.strip().rpartition("\n")[2] or f"status {trial.returncode}"
        raise MeasurementError(f"PAPI does not run: {cause}.", USE_BUILTIN)
    rows = [line.split() for line in trial.stdout.splitlines() if line.strip()]
    if failure := next((row for row in rows if row[0] == "error"), None):
        raise no_counters("PAPI", f"PAPI says: {' '.join(failure[1:])}")
    return {row[0]: (int(row[1]), int(row[2])) for row in rows if row[0] in events}


def _library_flags(settings: Settings) -> list[str]:
    """Environment modules set one of these variables, or only put PAPI's tools on the PATH."""
    tool = shutil.which("papi_avail")
    named = settings.tool_home or os.environ.get("PAPI_DIR") or os.environ.get("PAPI_ROOT")
    home = Path(named).absolute() if named else Path(tool).resolve().parent.parent if tool else None
    if home is None or home == Path("/usr"):
        return []
    if named and not (home / "include/papi.h").is_file():
        raise MeasurementError(f"There is no include/papi.h in {home}.", "Name PAPI's own folder.")
    folders = [home / "lib", home / "lib64"]
    return [f"-I{home}/include", *(f"{flag}{f}" for f in folders for flag in ("-L", "-Wl,-rpath,"))]
