"""Region markers for C, C++, Fortran and Python: `with region("solve"): ...`."""

from carmtui.roi.carm_roi import region

__all__ = ["region"]
