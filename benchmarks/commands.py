"""Start-up, and each command that measures nothing, on a usual store and on ten times as much."""

import json
import os
import sys
import tempfile
from pathlib import Path

import msgspec
from app import judged_run, scattered_points
from common import CARMTUI, heading, median_seconds, row, run
from msgspec.structs import replace

from carmtui.model.run import Run
from carmtui.store import Store

PANDAS = """
import glob, sys, pandas
files = glob.glob(sys.argv[1] + "/*.parquet")
pandas.concat(map(pandas.read_parquet, files)).to_parquet(sys.argv[2])
"""
COMMANDS = (
    "list",
    "show solver",
    "show solver --json",
    "compare before solver",
    "plot solver",
    *(f"plot solver --force -o plot.{ending}" for ending in ("svg", "pdf", "png")),
    *(f"export --force -o all.{ending}" for ending in ("json", "csv", "parquet")),
    "export 0000000000 --force --format carm-csv -o carm.csv",
)
IMPORTED = ("all.json", "all.csv", "all.parquet", "carm.csv", "typed.csv")


def fill(roofs: Run, runs: int, points: int) -> None:
    """A store, and a file of points as a person would type it, in this directory."""
    store, program = Store("store"), judged_run(scattered_points(points))
    for number in range(runs - 2):
        store.save(replace(roofs, id=f"{number:010x}"))
    store.save(replace(program, id="before", name="before"))
    store.save(program)
    rows = (f"{point.name},{point.ai},{point.gflops}\n" for point in program.points)
    Path("typed.csv").write_text("name,ai,gflops\n" + "".join(rows))


def time_commands() -> dict[str, float]:
    seconds = {
        command: median_seconds(CARMTUI, "--store", "store", *command.split(), repeats=3)
        for command in COMMANDS
    }
    for file in IMPORTED:
        seconds[f"import {file}"] = run(CARMTUI, "import", file, "--store", f"from-{file}").seconds
    seconds["rm before"] = run(CARMTUI, "--store", "store", "rm", "before").seconds
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CARMTUI_STORE"] = f"{folder}/measured"
        roofs = msgspec.convert(json.loads(run(CARMTUI, "bench", "--json").stdout), Run)
        timings = []
        for size in (1, 10):
            os.chdir(tempfile.mkdtemp(dir=folder))
            fill(roofs, 100 * size, 500 * size)
            timings.append(time_commands())
        usual, large = timings

        heading("Start-up, against the time to import typer and rich")
        peer = median_seconds(sys.executable, "-c", "import typer, rich", repeats=21)
        row("`--help`", median_seconds(CARMTUI, "--help", repeats=21), peer, "s", at_most=2)
        row("`list`, 1,000 runs", large["list"], peer, "s", at_most=6)
        for command in ("machine", "doctor", "jobs", "roi --cflags"):
            row(f"`{command}`", median_seconds(CARMTUI, *command.split()), peer, "s")
        heading("1,000 runs and 5,000 points, against 100 runs and 500 points")
        for command, seconds in large.items():
            row(f"`{command}`", seconds, usual[command], "s", at_most=10)
        heading("Against pandas, joining the same files")
        peer = run(sys.executable, "-c", PANDAS, "store", "pandas.parquet").seconds
        row("`export` 1,000 runs as Parquet", large["export --force -o all.parquet"], peer, "s")


if __name__ == "__main__":
    main()
