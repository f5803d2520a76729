"""Driving the app by keys, as a user would."""

import asyncio
import functools
import os
import time
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from carmtui.model.diagnosis import Diagnosis, Limit
from carmtui.screens.app import CarmApp
from tests import factories

SMALL, LARGE = (80, 24), (200, 60)
SNAPSHOTS = Path(__file__).parent / "snapshots"
PATIENCE_S = 100


def in_event_loop(test):
    @functools.wraps(test)
    def run(*arguments, **options):
        asyncio.run(test(*arguments, **options))

    return run


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        rows = self.app.screen._compositor.render_strips()
        return "\n".join(row.text.rstrip() for row in rows) + "\n"

    @property
    def figure(self):
        return self.app.home.plots[0].figure

    @property
    def roof_labels(self):
        return [line.labels[0] for line in self.figure.lines if line.labels]

    @property
    def messages(self):
        return " ".join(notification.message for notification in self.app._notifications)

    async def press(self, *keys):
        for key in keys:
            self.app.simulate_key(key)
            await self.settle()

    async def paste(self, text):
        """Replace what the field in focus holds."""
        self.app.focused.value = ""
        self.app.focused.insert_text_at_cursor(text)
        await self.settle()

    async def settle(self):
        """Until no message waits and no worker runs, several times in a row."""
        calm = 0
        while calm < 3:
            await self.pilot.pause(0.001)
            calm = calm + 1 if all(worker.is_finished for worker in self.app.workers) else 0
        assert "Internal error" not in self.screen, self.screen

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0.02)
        await self.settle()

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def matches_snapshot(self, name):
        """Set CARMTUI_SNAPSHOTS=update to accept a new look."""
        path = SNAPSHOTS / f"{name}.txt"
        if os.environ.get("CARMTUI_SNAPSHOTS") == "update":
            await self.pilot.pause(1)
            path.write_text(self.screen)
        deadline = time.monotonic() + PATIENCE_S
        while self.screen != path.read_text() and time.monotonic() < deadline:
            await self.pilot.pause(0.02)
        assert self.screen == path.read_text()


@asynccontextmanager
async def opened(store, *runs, size=SMALL, **options):
    """The app on a store that holds these runs, the last one newest."""
    for age, run in enumerate(reversed(runs)):
        store.save(
            replace(run, created=datetime(2030, 1, 2, 12).astimezone() - timedelta(hours=age))
        )
    app = CarmApp(store, **options)
    app.NOTIFICATION_TIMEOUT = 10 * PATIENCE_S  # so that none is gone before a slow test looks
    async with app.run_test(size=size) as pilot:
        user = User(pilot)
        await user.settle()
        yield user


def limited(name, ai, gflops, roof, attainable, bound="memory-bound", **fields):
    above = Limit(label=roof, gflops=attainable)
    diagnosis = Diagnosis(bound=bound, above=above, below=None, share=gflops / attainable)
    verdict = f"{bound}: {name} is under the {roof} roof. Next: try harder."
    return factories.point(name, ai, gflops, verdict=verdict, diagnosis=diagnosis, **fields)


def solver(name="solver", speed=1, **fields):
    points = (
        limited(name, 0.2, 5 * speed, "DRAM", 8, scope="program"),
        limited("stencil", 0.25, 30 * speed, "L3", 40),
        limited("dgemm", 2, 110, "FMA", 128, "compute-bound", scope="function"),
        factories.point("setup", flops=0, flop_groups=()),
    )
    return factories.analyze_run(name, points, **{"id": name} | fields)
