"""Region markers for `carmtui analyze`, for Python.

    from carm_roi import region

    with region("solve"):
        ...

This file stands alone, so any Python 3 can use it: put its directory on PYTHONPATH, or copy it.
It calls the C markers, which `carmtui analyze` builds into the user's cache before it runs a
program. Where they have never been built, a region does nothing.
"""

import ctypes
import os
from contextlib import ContextDecorator
from pathlib import Path


def library_path() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME", "").strip() or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(cache, "carmtui", f"carm_roi-{os.uname().machine}.so")


def _load_markers() -> "ctypes.CDLL | None":
    try:
        # It keeps the interpreter's lock, so that a marker never waits for another thread.
        return ctypes.PyDLL(str(library_path()))
    except OSError:
        return None


_markers = _load_markers()


class region(ContextDecorator):
    """Marks a `with` block, or as a decorator each call of a function."""

    def __init__(self, name: str) -> None:
        self._name = name.encode(errors="backslashreplace")

    def __enter__(self) -> None:
        if _markers:
            _markers.carm_roi_begin(self._name)

    def __exit__(self, *exception: object) -> None:
        if _markers:
            _markers.carm_roi_end(self._name)
