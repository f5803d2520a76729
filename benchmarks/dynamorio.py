"""The dynamorio back end against builtin: do they count the same, and how long does it take?

Needs x86-64, and a DynamoRIO in DYNAMORIO_HOME.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from common import CARMTUI, ROOT, heading, row, run

from carmtui.analyzers import launch, steps
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.events import ignore

BACKENDS = ("dynamorio", "builtin")


def programs(folder: Path) -> dict[str, list[object]]:
    marker_flags = run(CARMTUI, "roi", "--cflags").stdout.split()

    def built(source: str) -> list[object]:
        program = folder / Path(source).stem
        run("cc", "-O3", "-march=native", "-fopenmp", *marker_flags, ROOT / source, "-o", program)
        return [program]

    data = folder / "data"
    data.write_bytes(b"".join(path.read_bytes() for path in sorted(ROOT.glob("carmtui/**/*.py"))))
    return {
        "triad": built("examples/triad.c"),
        "a million short regions": built("examples/short_region.c"),
        "threads, fork and exec": built("tests/dynamorio/programs/family.c"),
        "masks, gathers and rep": built("tests/dynamorio/programs/lanes.c"),
        "NumPy product": [
            sys.executable,
            "-c",
            "import numpy; a = numpy.ones((2000, 2000)); a @ a",
        ],
        "perl": ["perl", "-e", "$sum += sqrt for 1 .. 3e6"],
        "xz -T2": ["xz", "-T2", "--block-size=100k", "-kf", data],
        "gcc": ["gcc", "-O2", "-c", *marker_flags, ROOT / "examples/triad.c", "-o", folder / "a.o"],
    }


def count(backend: str, command: list[object]):
    """The program's point, and the seconds that the counting run and its evaluation took."""
    options = AnalyzeOptions(command=tuple(map(str, command)), backend=backend)
    steps.choose_backend(options)
    with launch.launching(options.command) as launcher:
        with launcher():  # only the first launch would show the program's output
            pass
        start = time.perf_counter()
        counted = steps.count_program(options, backend, launcher, None, ignore)
    return counted.points[0], time.perf_counter() - start


def main() -> None:
    # Spinning threads and random hash seeds would make the two runs do different work.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="passive", PYTHONHASHSEED="0")
    with tempfile.TemporaryDirectory() as folder:
        results = {
            name: [count(backend, command) for backend in BACKENDS]
            for name, command in programs(Path(folder)).items()
        }
    heading("The whole program's counts, dynamorio against builtin")
    for name, ((ours, _), (peer, _)) in results.items():
        if peer.flops:
            row(f"{name}, FLOPs", ours.flops, peer.flops, at_least=0.999, at_most=1.001)
        row(f"{name}, bytes", ours.bytes, peer.bytes, at_least=0.999, at_most=1.001)
    heading("Time to count, dynamorio against builtin")
    for name, ((_, ours), (_, peer)) in results.items():
        row(name, ours, peer, "s")


if __name__ == "__main__":
    main()
