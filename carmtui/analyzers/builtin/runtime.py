"""The assembled form of runtime.S."""

import json
from pathlib import Path

_ASSEMBLED = json.loads(Path(__file__).with_name("runtime.json").read_text())

CODE = bytes.fromhex(_ASSEMBLED["code"])
LABELS: dict[str, int] = _ASSEMBLED["labels"]
