"""Building small programs, and analysing them without measuring any roofs."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from carmtui.analyzers import steps
from carmtui.analyzers.launch import launching, run_timed
from carmtui.analyzers.markers import DIRECTORY
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.events import ignore

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
needs_builtin = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 CPU")
needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")

PRELUDE = """
#define _GNU_SOURCE 1
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include "carm_roi.h"

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}
/* `n` FLOPs, in the function where it stands. */
#define ADD(n) do { volatile double sum = 0; for (long i = 0; i < (n); i++) sum += 1; } while (0)
#define APART __attribute__((noinline))
#line 1
"""


def build(folder, source, *flags, name="app.c", compiler="cc"):
    """`source` is text, which gets the prelude, or a file."""
    if shutil.which(compiler) is None:
        pytest.skip(f"needs {compiler}")
    if isinstance(source, str):
        (folder / name).write_text(PRELUDE + source)
        source = folder / name
    program = folder / source.stem
    subprocess.run(
        [compiler, "-O2", "-g", "-pthread", f"-I{DIRECTORY}", source, *flags, "-o", program],
        check=True,
        cwd=folder,
    )
    return program


def timed(*command):
    with launching([*map(str, command)]) as launcher, launcher() as launch:
        return run_timed(launch)


class Analysis:
    def __init__(self, *command):
        options = AnalyzeOptions(command=tuple(map(str, command)))
        with launching(options.command) as launcher:
            self.timing = steps.time_program(launcher, ignore)
            self.points, self.notes = steps.count_program(
                options, "builtin", launcher, self.timing, ignore
            )
        self.program = self.points[0]
        self.regions, self.functions, self.loops = (
            {point.name: point for point in self.points if point.scope == scope}
            for scope in ("region", "function", "loop")
        )
