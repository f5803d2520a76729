"""The steps of examples/dgemm, and its last ones against OpenBLAS in the same main program."""

import json
import os
import tempfile
from pathlib import Path

from common import CARMTUI, ROOT, heading, row, run

EXAMPLE = ROOT / "examples" / "dgemm"
SIZES = (1536, 3072)  # the tutorial's, and one with eight times the work
OPENBLAS = """
#include <cblas.h>
void dgemm(int n, const double *a, const double *b, double *c) {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 1, c, n);
}"""


def gflops(program: Path, size: int, repeats: int, threads: int | None = None) -> float:
    # OpenBLAS must choose its own kernel for this CPU.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= {"OPENBLAS_NUM_THREADS": str(threads)} if threads else {}
    command = (CARMTUI, "analyze", "--json", "--", program, size)
    runs = (json.loads(run(*command, env=environment).stdout) for _ in range(repeats))
    return max(p["gflops"] for each in runs for p in each["points"] if p["scope"] == "region")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["CARMTUI_STORE"] = str(folder / "store")
        run("make", "-C", EXAMPLE, "programs", f"BUILD={folder}", f"CARMTUI={CARMTUI}")
        steps = sorted(folder.glob("[1-9]-*"))
        peer = folder / "openblas"
        peer.with_suffix(".c").write_text(OPENBLAS)
        sources = (EXAMPLE / "main.c", peer.with_suffix(".c"))
        run("cc", "-O2", f"-I{ROOT / 'roi'}", *sources, "-lopenblas", "-o", peer)

        heading("Each step against the first")
        rates = [gflops(step, SIZES[0], 1) for step in steps]
        for step, rate in zip(steps, rates, strict=True):
            row(step.name, rate, rates[0], "GFLOP/s")
        heading("Against OpenBLAS, the best of three runs")
        for size in SIZES:
            for step, threads in ((steps[-2], 1), (steps[-1], None)):
                pair = gflops(step, size, 3), gflops(peer, size, 3, threads)
                row(f"{step.name}, n = {size}", *pair, "GFLOP/s", at_least=0.7)


if __name__ == "__main__":
    main()
