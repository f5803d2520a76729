"""`carmtui analyze` against known answers and bare runs: counts, reported time and memory."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import CARMTUI, ROOT, heading, row, run

ISA_FLAGS = {
    "scalar": [],
    "sse": ["-DVECTOR_BYTES=16"],
    "avx2": ["-DVECTOR_BYTES=32", "-mavx2", "-mfma"],
    "avx512": ["-DVECTOR_BYTES=64", "-mavx512f"],
}
REPEATS = 5
WITH_PEAK = """
import atexit, re
from carmtui.cli.main import main
atexit.register(lambda: print(re.search("VmHWM.*", open("/proc/self/status").read())[0]))
main()
"""


class Workshop:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.marker_flags = run(CARMTUI, "roi", "--cflags").stdout.split()

    def build(self, example: str, *flags: str, name: str = "app") -> Path:
        program = self.folder / name
        run("cc", "-O2", *self.marker_flags, *flags, ROOT / "examples" / example, "-o", program)
        return program

    def command(self, *program: object) -> list[object]:
        return [CARMTUI, "analyze", "--store", self.folder / "store", "--json", "--", *program]

    def analyze(self, *program: object) -> dict:
        points = json.loads(run(*self.command(*program)).stdout)["points"]
        return {(point["scope"], point["name"]): point for point in points}


def counts(workshop: Workshop) -> None:
    heading("Counts against the formula: the worst of triad, dot, cubic and divide")
    isas = json.loads(run(CARMTUI, "machine", "--json").stdout)["isas"]
    for isa in filter(ISA_FLAGS.__contains__, isas):
        for real in ("double", "float"):
            flags = (*ISA_FLAGS[isa], f"-DREAL={real}", "-fno-tree-vectorize")
            program = workshop.build("known_answers.c", *flags)
            points = workshop.analyze(program, 100)
            answers = [line.split() for line in run(program, 100).stdout.splitlines()]
            for column, field, slack in ((1, "flops", 0), (2, "bytes", 0.01)):
                pairs = [(points["region", each[0]][field], int(each[column])) for each in answers]
                worst = max(pairs, key=lambda pair: abs(pair[0] / pair[1] - 1))
                row(f"{isa} {real}, {field}", *worst, at_least=1 - slack, at_most=1 + slack)
    n = 1500
    points = workshop.analyze(sys.executable, ROOT / "examples" / "matrix_product.py", n)
    flops = points["region", "product"]["flops"]
    row("NumPy matrix product against 2n^3", flops, 2 * n**3, at_least=0.99, at_most=1.01)


def times(workshop: Workshop) -> None:
    heading("Reported time against a bare run (medians, interleaved)")
    marked = workshop.build("short_region.c", name="marked")
    bare = workshop.build("short_region.c", "-DBARE", name="bare")
    additions = round(1e-6 * 1e8 / float(run(bare, 10**6, 100).stdout.split()[0]))
    triad = workshop.build("triad.c", "-O3", "-march=native", name="triad")
    short = ((marked, additions), (bare, additions))
    cases = {
        ("1 us region entered a million times", "region", "step"): short,
        ("the program around it", "program", "marked"): short,
        ("triad, program", "program", "triad"): ((triad, 16384, 300000),) * 2,
        ("triad, function (sampled)", "function", "triad"): ((triad, 16384, 300000),) * 2,
    }
    rounds = {
        commands: [
            (workshop.analyze(*commands[0]), run(*commands[1]).seconds) for _ in range(REPEATS)
        ]
        for commands in dict.fromkeys(cases.values())
    }
    for (label, scope, name), commands in cases.items():
        ours = statistics.median(points[scope, name]["time_s"] for points, _ in rounds[commands])
        theirs = statistics.median(seconds for _, seconds in rounds[commands])
        row(label, ours, theirs, "s", at_least=0.95, at_most=1.05)


def memory(workshop: Workshop) -> None:
    heading("Our own memory: not the program's, nor the working set that measures the DRAM roof")

    def peak_mib(*program: object) -> float:
        output = run(sys.executable, "-c", WITH_PEAK, *workshop.command(*program)[1:]).stdout
        return int(output.split()[-2]) / 1024

    program = workshop.build("short_region.c")
    short, long = peak_mib(program, 1000, 500_000), peak_mib(program, 1000, 10_000_000)
    large = peak_mib(sys.executable, ROOT / "examples" / "matrix_product.py", 200)
    row("a small program against the limit", short, 300, "MiB", at_most=1)
    row("Python with NumPy against the limit", large, 300, "MiB", at_most=1)
    row("a run 20 times as long against the short one", long, short, "MiB", at_most=1.05)


def main() -> None:
    sections = {"counts": counts, "times": times, "memory": memory}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or sections:
            try:
                sections[name](Workshop(Path(folder)))
            except subprocess.CalledProcessError as error:
                sys.exit(f"{name}: {error}")


if __name__ == "__main__":
    main()
