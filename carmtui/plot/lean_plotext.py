"""plotext, imported without its manual and its image support, which are most of its start-up."""

import sys
from types import SimpleNamespace
from typing import Any

_STAND_INS: dict[str, Any] = {"plotext._doc.doc": SimpleNamespace(docs=None), "PIL": None}

_absent = _STAND_INS.keys() - sys.modules.keys()
sys.modules.update({name: _STAND_INS[name] for name in _absent})
try:
    import plotext
finally:
    for _name in _absent:
        del sys.modules[_name]

__all__ = ["plotext"]
