"""The app in a real pseudo-terminal: start-up, key presses, idling, and its effect on roofs."""

import fcntl
import os
import pty
import random
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from common import CARMTUI, ROOT, heading, row, run
from msgspec.structs import replace

from carmtui.model.verdict import judge
from carmtui.screens.page import PAGES
from carmtui.store import Store

sys.path.insert(0, str(ROOT))
from tests import factories

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("appeared")
Empty().run()
"""
PLOTTED = b"GFLOP/s"
DOWN, PAGE_DOWN = b"\x1b[B", b"\x1b[6~"
KEY_BUDGET_MS = 50


class Terminal:
    def __init__(self, *command, size=(200, 60)):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def seconds_until(self, text):
        seen = b""
        while text not in seen:
            assert select.select([self.master], [], [], 60)[0], f"{text} never came"
            seen = seen[-len(text) :] + os.read(self.master, 1 << 16)
        return time.perf_counter() - self.started

    def settle(self, quiet_s=0.15):
        """When the last byte came."""
        last = time.perf_counter()
        while select.select([self.master], [], [], quiet_s)[0]:
            os.read(self.master, 1 << 16)
            last = time.perf_counter()
        return last

    def redraw_ms(self, key):
        pressed = time.perf_counter()
        os.write(self.master, key)
        select.select([self.master], [], [], 5)
        return (self.settle() - pressed) * 1e3

    def idle_cpu_ms(self, seconds=4):
        def used_ns():
            tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
            return sum(int(task.read_text().split()[0]) for task in tasks)

        self.settle(1)
        before = used_ns()
        time.sleep(seconds)
        return (used_ns() - before) / 1e6 / seconds


def app(store, **options):
    return Terminal(CARMTUI, "--store", store.path, **options)


def empty_app():
    return Terminal(sys.executable, "-c", EMPTY_APP)


def scattered_points(count, **fields):
    choose = random.Random(count).uniform
    return [
        factories.point(f"piece {i}", 10 ** choose(-1.7, 1), 10 ** choose(-0.5, 1.2), **fields)
        for i in range(count)
    ]


def judged_run(points):
    run = factories.analyze_run("solver", points)
    return replace(run, points=tuple(judge(point, run.roofs, run.machine) for point in points))


def start_up(store):
    template = factories.bench_run()
    for index in range(1000):
        store.save(replace(template, id=f"{index:010x}"))
    ours, peer = [], []
    for _ in range(9):  # the first also writes the byte code
        with app(store) as terminal:
            ours.append(terminal.seconds_until(PLOTTED))
        with empty_app() as terminal:
            peer.append(terminal.seconds_until(b"appeared"))
    name = "First plot with 1,000 runs, against an empty Textual app"
    row(name, statistics.median(ours), statistics.median(peer), "s", at_most=2.5)


def key_presses(store, what, sizes, first=b""):
    for size in sizes:
        with app(store, size=size) as terminal:
            terminal.seconds_until(PLOTTED)
            terminal.settle(1)
            if first:
                terminal.redraw_ms(first)
            keys = [DOWN] * 8 + [PAGE_DOWN, b"+", b"l", b"h", b"-", DOWN, DOWN]
            times = [terminal.redraw_ms(key) for key in keys]
            name = f"Key press with {what} at {size[0]}x{size[1]} (slowest {max(times):.0f} ms)"
            row(name, statistics.median(times), KEY_BUDGET_MS, "ms", at_most=1)


def screens(store):
    with app(store) as terminal:
        terminal.seconds_until(PLOTTED)
        terminal.settle(1)
        for key, name in list(enumerate(PAGES, 1))[1:]:
            times = []
            for _ in range(2):
                times.append(terminal.redraw_ms(b"%d" % key))
                terminal.settle(2)
                for back in (b"\x1b", b"1"):
                    terminal.redraw_ms(back)
            title = f"Opening the {name} screen again (at first {times[0]:.0f} ms)"
            row(title, times[1], KEY_BUDGET_MS, "ms")


def many_ranks():
    run = judged_run(scattered_points(50, ranks=4096))
    choose = random.Random(0).uniform
    ranks = [
        replace(point, rank=rank, ranks=None, gflops=point.gflops * choose(0.5, 1))
        for point in run.points
        for rank in range(4096)
    ]
    return replace(run, points=(*run.points, *ranks))


def idling(store):
    with app(store) as ours, empty_app() as peer:
        ours.seconds_until(PLOTTED)
        name = "CPU time when idle, against an empty Textual app"
        row(name, ours.idle_cpu_ms(), peer.idle_cpu_ms(), "ms/s", at_most=1)


def roofs_from_the_app(folder, repeats=3):
    stores = Store(folder / "app"), Store(folder / "command")
    for done in range(repeats):
        run(CARMTUI, "bench", "--store", stores[1].path)
        with app(stores[0]) as terminal:
            terminal.seconds_until(b"Benchmark")
            terminal.settle(0.5)
            os.write(terminal.master, b"3")
            terminal.seconds_until(b"kernels")
            os.write(terminal.master, b"\r")
            while len(stores[0].listing().entries) == done:
                terminal.settle(0.5)
    ours, peer = (
        [[roof.rate for roof in store.load(entry.id).roofs] for entry in store.listing().entries]
        for store in stores
    )
    # The best of the repeats for each roof, since a neighbour can only lower it.
    best = [[max(rates) for rates in zip(*runs, strict=True)] for runs in (ours, peer)]
    name = "Roofs from the app, against the command line (geometric mean)"
    row(name, *map(statistics.geometric_mean, best), at_least=0.97, at_most=1.03)


def main(parts):
    heading("The app")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        store = Store(folder / "store")
        if "start" in parts:
            start_up(store)
        store.save(judged_run(scattered_points(500)))
        if "keys" in parts:
            key_presses(store, "500 points", [(80, 24), (200, 60)])
        if "screens" in parts:
            screens(store)
        if "idle" in parts:
            idling(store)
        if "ranks" in parts:
            store.save(many_ranks())
            key_presses(store, "4,096 ranks of 50 regions", [(200, 60)])
            key_presses(store, "one region's 4,096 ranks listed", [(200, 60)], first=b"r")
        if "roofs" in parts:
            roofs_from_the_app(folder)


if __name__ == "__main__":
    main(sys.argv[1:] or ["start", "keys", "screens", "idle", "ranks", "roofs"])
