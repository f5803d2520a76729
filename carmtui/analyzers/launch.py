"""How the analysed program is started. Every run of it starts the same way."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    executable: Path  # `command[0]`, looked up
    environment: Mapping[str, str]
    stdin: int  # open descriptors, which stay the caller's
    stdout: int
    stderr: int
    scratch: Path  # an empty directory, removed afterwards
