"""Start-up and the store: `--help`, and `list`, `show` and `export` with 1,000 and 10,000 runs."""

import json
import sys
import tempfile
from pathlib import Path

import msgspec
from common import CARMTUI, heading, median_seconds, row, run

from carmtui.model.run import Run
from carmtui.store import Store

with tempfile.TemporaryDirectory() as directory:
    store = Store(Path(directory, "store"))
    carmtui = (CARMTUI, "--store", store.path)
    measured = msgspec.convert(json.loads(run(*carmtui, "bench", "--json").stdout), Run)

    def fill(first, count):
        for number in range(first, count):
            store.save(msgspec.structs.replace(measured, id=f"{number:010x}"))

    heading("Start-up and the store, against the time to import typer and rich")
    fill(1, 1000)
    peer = median_seconds(sys.executable, "-c", "import typer, rich", repeats=21)
    row("`--help`", median_seconds(CARMTUI, "--help", repeats=21), peer, "s", at_most=2)
    row("`list`, 1,000 runs", median_seconds(*carmtui, "list", repeats=11), peer, "s", at_most=6)
    row("`show`, newest of 1,000 runs", median_seconds(*carmtui, "show"), peer, "s")
    for ending in ("svg", "png", "pdf"):
        seconds = median_seconds(
            *carmtui, "plot", "--force", "-o", f"{directory}/a.{ending}", repeats=3
        )
        row(f"`plot -o` {ending}", seconds, peer, "s")
    for ending in ("json", "csv", "parquet"):
        seconds = run(*carmtui, "export", "-o", f"{directory}/all.{ending}").seconds
        row(f"`export` 1,000 runs as {ending}", seconds, peer, "s")
    fill(1000, 10000)
    row("`list`, 10,000 runs", median_seconds(*carmtui, "list", repeats=3), peer, "s")
