"""What to analyse, and how."""

from dataclasses import dataclass
from pathlib import Path

AUTO = "auto"
BACKENDS = ("builtin", "dynamorio", "sde", "papi", "perf")  # the most exact first


@dataclass(frozen=True, kw_only=True)
class AnalyzeOptions:
    command: tuple[str, ...]
    backend: str = AUTO
    app_name: str | None = None
    compiler: str | None = None
    tool_home: Path | None = None  # where DynamoRIO, SDE or PAPI is installed
    cache_sim: str | None = None  # the machine to simulate; "" is this one
    output_to_stderr: bool = False  # the program's standard output, when ours is taken
