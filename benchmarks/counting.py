"""The builtin back end: counting against a bare run, and its fixed cost beside callgrind."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import CARMTUI, ROOT, heading, median_seconds, row, run

LOOPS = {
    "triad_l1": "Triad in L1",
    "triad_dram": "Triad in DRAM",
    "stencil": "Stencil",
    "sparse": "Sparse matrix times vector",
    "blas": "OpenBLAS dgemm",
}
CALLS = {"libm": "sin, exp and log", "sort": "qsort", "recursion": "Recursive Fibonacci"}
REPEATS = 2


def build(folder: Path) -> Path:
    flags = ("-O3", "-march=native", f"-I{ROOT / 'carmtui' / 'roi'}")
    libraries = ("-lm", "-lopenblas")
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["cc", *flags, source, "-o", folder / "work", *libraries], check=True)
    return folder / "work"


def both_runs(program: Path, *arguments: str) -> tuple[float, float]:
    """The best times that the program itself took: counted, and bare."""
    log = program.with_name("times")
    log.write_text("")
    for _ in range(REPEATS):
        run(CARMTUI, "analyze", "--", program, log, *arguments)
    times = [float(line) for line in log.read_text().split()]
    return min(times[1::2]), min(times[::2])


def slow_down(program: Path) -> None:
    heading("Counting run against a bare run")
    for workloads, limit in ((LOOPS, 1.5), (CALLS, 4)):
        for name, title in workloads.items():
            row(title, *both_runs(program, name), "s", at_most=limit)
            row(f"{title}, in a region", *both_runs(program, name, "marked"), "s", at_most=limit)


def fixed_cost() -> None:
    heading("The whole of `carmtui analyze` against callgrind")
    callgrind = ("valgrind", "--tool=callgrind", f"--callgrind-out-file={os.devnull}")
    for title, command, limit in (
        ("/bin/true", ("/bin/true",), 3),
        ("Python importing NumPy", (sys.executable, "-c", "import numpy"), 0.5),
    ):
        analyze = (CARMTUI, "analyze", "--", *command)
        run(*analyze)  # measures any missing roofs
        shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "carmtui", "translations"))
        first, ours = run(*analyze).seconds, median_seconds(*analyze)
        peer = median_seconds(*callgrind, *command)
        row(title, ours, peer, "s", at_most=limit)
        row(f"{title}, before its libraries' translations are cached", first, peer, "s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CARMTUI_STORE=f"{folder}/store", XDG_CACHE_HOME=f"{folder}/cache")
        if shutil.which("valgrind"):
            fixed_cost()
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        slow_down(build(Path(folder)))


if __name__ == "__main__":
    main()
