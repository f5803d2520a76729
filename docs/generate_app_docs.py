"""Writes docs/images/app.png and the key table in docs/app.md, from the app itself.

`keys` writes only the table. The screenshot shows real measurements, so use an idle machine.
"""

import asyncio
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from carmtui.screens.app import CarmApp
from carmtui.screens.keys import key_name
from carmtui.screens.page import PAGES
from carmtui.screens.table import RecordTable
from carmtui.store import Store

DOCS = Path(__file__).resolve().parent
MANUAL, KEYS_HEADING = DOCS / "app.md", "## Keys\n"
MACHINE_NAME = "node"
SIZE = (150, 42)


def key_tables():
    pages = {
        name: getattr(importlib.import_module(f"carmtui.screens.{name.lower()}"), f"{name}Screen")
        for name in PAGES
    }
    owners = {"Everywhere": CarmApp, "Tables": RecordTable} | pages
    lines = ["", "| Where | Keys | Action |", "| --- | --- | --- |"]
    for place, owner in owners.items():
        ours = [cls for cls in owner.__mro__ if cls.__module__.startswith("carmtui")]
        bindings = [binding for cls in ours for binding in vars(cls).get("BINDINGS", ())]
        for index, binding in enumerate(bindings):
            keys = " ".join(f"`{key_name(name)}`" for name in binding.key.split(","))
            lines.append(f"| {'' if index else place} | {keys} | {binding.tooltip} |")
    return "\n".join(lines) + "\n"


def write_keys():
    prose, _ = MANUAL.read_text().split(KEYS_HEADING)
    MANUAL.write_text(prose + KEYS_HEADING + key_tables())


def measured_store(folder):
    """One program's run, with nothing left in it that names this host."""
    os.chdir(folder)
    shutil.copy(DOCS / "images" / "solver.c", folder)
    flags = ["-O3", "-g", "-march=native", "-fno-inline"]
    flags += ["-mprefer-vector-width=512"] * (os.uname().machine == "x86_64")
    subprocess.run(["cc", *flags, "solver.c", "-o", "solver"], check=True)
    for command in (["bench"], ["analyze", "--", "./solver"]):
        carmtui = [sys.executable, "-m", "carmtui", "--store", "measured", *command]
        subprocess.run(carmtui, check=True, stdout=subprocess.DEVNULL)
    run, shown = Store("measured").newest(), Store("shown")
    shown.save(replace(run, machine=replace(run.machine, name=MACHINE_NAME, hostname=None)))
    return shown


async def screenshot(store):
    from screen_image import picture, screen_rows

    app = CarmApp(store)
    async with app.run_test(size=SIZE) as pilot:
        await app.workers.wait_for_complete()
        await pilot.pause(1)
        await pilot.press(*["down"] * [p.name for p in app.home.table.rows].index("stencil"))
        await pilot.pause(1)
        picture(screen_rows(app)).quantize(255).save(DOCS / "images" / "app.png", optimize=True)


if __name__ == "__main__":
    write_keys()
    if sys.argv[1:] != ["keys"]:
        with tempfile.TemporaryDirectory() as temporary:
            asyncio.run(screenshot(measured_store(temporary)))
