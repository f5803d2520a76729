"""What the benchmark scripts share: timing a command, and the table of ratios to a peer."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
CARMTUI = str(Path(sys.executable).with_name("carmtui"))
# An installed package has its byte code, and a checkout may be kept from writing any.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Usage(NamedTuple):
    seconds: float
    peak_mib: float  # of the largest process in the tree
    stdout: str


def run(*command, **options) -> Usage:
    """Run a command to its end, and fail if it does."""
    options.setdefault("stderr", subprocess.DEVNULL)
    options.setdefault("stdin", subprocess.DEVNULL)
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **options) as process:
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(seconds, usage.ru_maxrss / 1024, stdout.decode(errors="replace"))


def median_seconds(*command, repeats=5, **options) -> float:
    return statistics.median(run(*command, **options).seconds for _ in range(repeats))


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| | Ours | Peer | Ratio | Target | |\n{'| --- ' * 6}|", flush=True)


def row(name, ours, peer, unit="", at_least=None, at_most=None) -> None:
    """One line of the table. The targets bound the ratio of ours to the peer."""
    ratio = ours / peer
    bounds = [f"at least {at_least}"] * (at_least is not None)
    bounds += [f"at most {at_most}"] * (at_most is not None)
    met = (at_least is None or ratio >= at_least) and (at_most is None or ratio <= at_most)
    state = "" if not bounds else "met" if met else "SHORT"
    cells = (
        name,
        f"{ours:.4g} {unit}",
        f"{peer:.4g} {unit}",
        f"{ratio:.3f}",
        ", ".join(bounds),
        state,
    )
    print("| " + " | ".join(cell.strip() for cell in cells) + " |", flush=True)
