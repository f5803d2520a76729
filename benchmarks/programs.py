"""Programs that we did not write, through `carmtui analyze`, against their own FLOP counts.

    python benchmarks/programs.py [--python PYTHON] [NAME...]

Needs Debian's hpcc, libfftw3-dev, lammps, gromacs, mopac and likwid, and a PYTHON with SciPy and
Numba. A program that is missing is skipped.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from common import CARMTUI, ROOT, heading, row, run


class Result(NamedTuple):
    points: list[dict]
    output: str

    def flops(self, scope: str, pattern: str = "") -> int:
        return sum(
            point["flops"]
            for point in self.points
            if point["scope"] == scope and re.match(pattern, point["name"])
        )

    def stated(self, pattern: str, text: str | None = None) -> float:
        return float(re.search(pattern, text or self.output)[1])


class Check(NamedTuple):
    label: str
    ours: float
    theirs: float
    tolerance: float


Analyze = Callable[..., Result]


def hpcc(analyze: Analyze, python: str) -> list[Check]:
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[5], lines[10], lines[11] = "1000 N", "1 P", "1 Q"
    Path("hpccinf.txt").write_text("\n".join(lines) + "\n")
    result = analyze("hpcc")
    report = Path("hpccoutf.txt").read_text()
    assert "Success=1" in report
    # HPL, and the matrix product once for Star and once for Single.
    nominal = 2 / 3 * 1000**3 + 2 * 2 * result.stated(r"DGEMM_N=(\d+)", report) ** 3
    blas = result.flops("function", "dgemm|dtrsm|libopenblas")
    return [Check("hpcc: BLAS against HPL and DGEMM's formulas", blas, nominal, 0.05)]


FFTW = """
#include <fftw3.h>
#include <stdio.h>
#include "carm_roi.h"
int main(void) {
    static fftw_complex in[4096] = {{1, 2}}, out[4096];
    double add, mul, fma;
    fftw_plan plan = fftw_plan_dft_1d(4096, in, out, FFTW_FORWARD, FFTW_ESTIMATE | FFTW_NO_SIMD);
    fftw_flops(plan, &add, &mul, &fma);
    carm_region_begin("fft");
    for (int i = 0; i < 10000; i++) fftw_execute(plan);
    carm_region_end("fft");
    printf("FLOPs %.0f\\n", 10000 * (add + mul + 2 * fma));
}"""


def fftw(analyze: Analyze, python: str) -> list[Check]:
    Path("fft.c").write_text(FFTW)
    run("cc", "-O2", f"-I{ROOT / 'roi'}", "fft.c", "-lfftw3", "-o", "fft")
    result = analyze("./fft")
    stated = result.stated(r"FLOPs (\d+)")
    return [Check("FFTW against fftw_flops", result.flops("region"), stated, 0.01)]


def likwid(analyze: Analyze, python: str) -> list[Check]:
    result = analyze("likwid-bench", "-t", "stream_sse", "-W", "N:24kB:1", "-i", 500000)
    kernel = next(point for point in result.points if point["scope"] == "function")
    volume = result.stated(r"Data volume \(Byte\):\s+(\d+)")
    return [
        Check("likwid-bench, FLOPs", kernel["flops"], result.stated(r"of Flops:\s+(\d+)"), 0.01),
        Check("likwid-bench, bytes", kernel["bytes"], volume, 0.01),
    ]


MELT = """
lattice fcc 0.8442
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neighbor 0.0 bin
neigh_modify every 1 delay 0 check no
fix 1 all nve
run 100
"""


def lammps(analyze: Analyze, python: str) -> list[Check]:
    Path("in.melt").write_text(MELT)
    result = analyze("lmp", "-in", "in.melt", "-log", "none")
    pairs = 101 * result.stated(r"Total # of neighbors = (\d+)")
    ours = result.flops("function", r"LAMMPS_NS::PairLJCut::compute")
    # Distance 8, force 8, and 9 to apply it to both atoms.
    return [Check("LAMMPS pair forces against 25 FLOPs a pair", ours, 25 * pairs, 0.05)]


def gromacs(analyze: Analyze, python: str) -> list[Check]:
    Path("topol.top").write_text(
        '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n'
        "[ system ]\nwater\n[ molecules ]\n"
    )
    Path("grompp.mdp").write_text("nsteps = 300\ndt = 0.002\ncoulombtype = reaction-field\n")
    run("gmx", "solvate", "-cs", "spc216", "-box", 3, "-o", "conf.gro", "-p", "topol.top")
    Path("settle.mdp").write_text("integrator = steep\nnsteps = 30\n")
    run("gmx", "grompp", "-f", "settle.mdp")
    run("gmx", "mdrun", "-ntmpi", 1, "-ntomp", 1)
    run("gmx", "grompp", "-c", "confout.gro")
    result = analyze("gmx", "mdrun", "-ntmpi", 1, "-ntomp", 1)
    stated = 1e6 * result.stated(r"\n Total\s+([\d.]+)\s+100.0\n", Path("md.log").read_text())
    label = "GROMACS against its own table, which is a flat rate for each interaction"
    return [Check(label, result.flops("program"), stated, 0.05)]


def mopac(analyze: Analyze, python: str) -> list[Check]:
    chain = "\n".join(
        f"{atom} {1.27 * i} {0.43 * (-1) ** i + dy * (-1) ** i} {dz}"
        for i in range(40)
        for atom, dy, dz in (("C", 0, 0), ("H", 0.63, 0.89), ("H", 0.63, -0.89))
    )
    Path("ring.mop").write_text(f"PM7 1SCF\n\n\n{chain}\nH -0.9 -0.2 0\nH 50.43 0.2 0\n")
    heat = r"FINAL HEAT OF FORMATION =\s+(\S+)"
    run("mopac", "ring.mop")
    bare = Path("ring.out").read_text()
    result = analyze("mopac", "ring.mop")
    counted = result.stated(heat, Path("ring.out").read_text())
    label = "MOPAC (Fortran) states no count: its heat of formation, counted and bare"
    return [Check(label, counted, result.stated(heat, bare), 0)]


SCIPY = """
import numpy as np, scipy.linalg, scipy.sparse as sparse, scipy.sparse.linalg as solvers
from carm_roi import region
line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(300, 300))
matrix, steps = sparse.kronsum(line, line).tocsr(), []
with region("cg"):
    solvers.cg(matrix, np.ones(90000), callback=steps.append)
print("CG", len(steps) * (2 * matrix.nnz + 12 * 90000))
dense = np.eye(1500) * 1500 + 1
with region("lu"):
    scipy.linalg.lu_factor(dense)
"""


def scipy(analyze: Analyze, python: str) -> list[Check]:
    result = analyze(python, "-c", SCIPY)
    cg, lu = (result.flops("region", name) for name in ("cg", "lu"))
    return [
        Check("SciPy CG against 2 nnz + 12 n a step", cg, result.stated(r"CG (\d+)"), 0.01),
        Check("SciPy LU against 2/3 n^3", lu, 2 / 3 * 1500**3, 0.03),
    ]


NUMBA = """
import numba, numpy as np
from carm_roi import region
@numba.njit
def smooth(old, new):
    for i in range(1, 511):
        for j in range(1, 511):
            new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])
a, b = np.ones((512, 512)), np.ones((512, 512))
smooth(a, b)
with region("jacobi"):
    for _ in range(2000):
        smooth(a, b)
"""


def numba(analyze: Analyze, python: str) -> list[Check]:
    ours = analyze(python, "-c", NUMBA).flops("region")
    return [Check("Numba stencil against 4 FLOPs a cell", ours, 2000 * 4 * 510**2, 0.01)]


# Each with the command or Python module that it needs.
PROGRAMS = {
    hpcc: "hpcc",
    fftw: "fftw-wisdom",
    likwid: "likwid-bench",
    lammps: "lmp",
    gromacs: "gmx",
    mopac: "mopac",
    scipy: "scipy",
    numba: "numba",
}


def is_installed(need: str, python: str) -> bool:
    probe = [python, "-c", f"import {need}"]
    return bool(shutil.which(need)) or not subprocess.run(probe, capture_output=True).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    python = os.path.abspath(shutil.which(options.python))  # noqa: PTH100 (a venv's link must stay)
    os.environ |= {"PYTHONPATH": str(ROOT / "roi"), "OMP_NUM_THREADS": "1"}
    heading("Other people's programs")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        store = os.environ.get("CARMTUI_STORE", "store")

        def analyze(*command: object) -> Result:
            words = [CARMTUI, "analyze", "--store", store, "--json", "--", *map(str, command)]
            start = time.perf_counter()
            done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr)
            points = json.loads(done.stdout)["points"]
            seconds = time.perf_counter() - start
            row(
                f"{Path(words[6]).name}: analysis and roofs against a run",
                seconds,
                points[0]["time_s"],
                "s",
            )
            return Result(points, done.stderr)

        for program, need in PROGRAMS.items():
            if options.names and program.__name__ not in options.names:
                continue
            if not is_installed(need, python):
                print(f"| {program.__name__}: skipped, as {need} is missing | | | | | |")
                continue
            for label, ours, theirs, slack in program(analyze, python):
                row(label, ours, theirs, at_least=1 - slack, at_most=1 + slack)


if __name__ == "__main__":
    main()
