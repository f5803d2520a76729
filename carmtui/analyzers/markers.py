"""The region markers, compiled for the languages that cannot include a C header."""

import os
from pathlib import Path

from carmtui import toolchain
from carmtui.errors import MeasurementError
from carmtui.roi import carm_roi

DIRECTORY = Path(carm_roi.__file__).resolve().parent
_SOURCES = ("carm_roi_calls.c", "carm_roi.h", "carm_roi_cpu.h", "carm_roi_timing.h")


def fortran_object(compiler: str) -> Path:
    return _build(compiler, "-c", "carm_roi_calls.o")


def provide_python_markers(compiler: str) -> bool:
    """Put the library where carm_roi.py looks. Most programs never do, so failing is no error."""
    link = carm_roi.library_path()
    try:
        # A thousand ranks must not each ask the compiler for its version.
        changed = max((DIRECTORY / name).stat().st_mtime for name in _SOURCES)
        if not link.exists() or link.lstat().st_mtime < changed:
            draft = link.with_suffix(f".{os.urandom(4).hex()}")
            draft.symlink_to(_build(compiler, "-shared", "carm_roi.so"))
            draft.replace(link)
    except (MeasurementError, OSError):
        return link.exists()
    return True


def _build(compiler: str, kind: str, output: str) -> Path:
    sources = {name: (DIRECTORY / name).read_text() for name in _SOURCES}
    return toolchain.build(compiler, sources, ["-O2", "-fPIC", kind], output)
