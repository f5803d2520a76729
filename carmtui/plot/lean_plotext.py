"""plotext, imported without its manual, tests and image support: most of its start-up."""

import sys
from types import SimpleNamespace
from typing import Any

_STAND_INS: dict[str, Any] = {
    "plotext._doc.doc": SimpleNamespace(docs=None),
    "plotext._tests.run": SimpleNamespace(test=None),
    "PIL": None,
}

_absent = _STAND_INS.keys() - sys.modules.keys()
sys.modules.update({name: _STAND_INS[name] for name in _absent})
try:
    import plotext
finally:
    for _name in _absent:
        del sys.modules[_name]

__all__ = ["plotext"]
