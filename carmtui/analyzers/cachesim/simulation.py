"""One simulated run, as a back end and the analysis see it."""

import signal
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from carmtui.analyzers.cachesim.geometry import Hierarchy
from carmtui.analyzers.cachesim.ledger import Ledger, Rows
from carmtui.errors import MeasurementError
from carmtui.events import Progress, Report
from carmtui.model.display import count

_FIRST_REPORT_S = 2.0
_LONGEST_SILENCE_S = 30.0


class Origin(NamedTuple):
    """Who made the accesses of one of the ledger's rows."""

    thread: int
    regions: frozenset[str]  # both as in a `Tally`
    block_id: int
    offset: int  # of the instruction in its block
    address: int  # of the instruction, in the running process


Locate = Callable[[int, int], Origin | None]


class Simulation:
    """Holds the ledger and shows progress while a back end runs the program inside the block."""

    def __init__(self, hierarchy: Hierarchy, report: Report) -> None:
        self.hierarchy = hierarchy
        self.origins: list[Origin] = []  # for each of `rows`
        self.samples: dict[int, Rows] = {}  # by the `sample` of a row
        self.busy_s = 0.0
        self._report = report
        self._ledger = Ledger(hierarchy)
        self.ledger_path = self._ledger.path
        self.rows = self._ledger.rows()
        self._ended = threading.Event()
        self._reporter = threading.Thread(target=self._show_progress, daemon=True)

    def __enter__(self) -> "Simulation":
        # Ctrl-C must wake the main thread, which is waiting for the program.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self._reporter.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._ended.set()
        self._reporter.join()
        try:
            if error is None or isinstance(error, MeasurementError):
                self._ledger.check()
        finally:
            self._ledger.close()

    def collect(self, locate: Locate) -> None:
        """Read the counts after the run. `locate(context, site)` may give None to drop a row."""
        rows, self.busy_s = self._ledger.rows(), self._ledger.busy_s
        origins = list(map(locate, rows["context"].tolist(), rows["site"].tolist()))
        self.rows = rows[[index for index, origin in enumerate(origins) if origin]]
        self.origins = [origin for origin in origins if origin]
        offsets = self.rows["sample"][self.rows["sample"] != 0].tolist()
        self.samples = {offset: self._ledger.sample(offset) for offset in offsets}

    def _show_progress(self) -> None:
        # How long the program will run is unknown, so there is no fraction to show.
        start, pause_s = time.monotonic(), _FIRST_REPORT_S
        while not self._ended.wait(pause_s):
            done = f"{count(self._ledger.accesses)} accesses in {time.monotonic() - start:.0f} s"
            self._report(Progress(f"Simulating the caches: {done}; Ctrl-C stops it"))
            pause_s = min(pause_s * 1.25, _LONGEST_SILENCE_S)
