"""How the ranks of one launch find and wait for each other: through files in the shared store.

They cannot use MPI, which belongs to the program. A waiting rank lists a folder and does not
try a name, as NFS remembers for half a minute that a name was missing.
"""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from carmtui.analyzers.ranks import Rank, name_ranks, node_name
from carmtui.errors import CarmError, InputError, MeasurementError
from carmtui.model.display import storable

SHARED_STORE = "All nodes must see the store: put it on a shared file system with --store."
ARRIVAL_TIMEOUT_S = 120  # since the last rank that came; Python starts slowly from a busy server

RESULTS = "results"
_FAILED, _FINISHED = "failed", "finished"
Message = TypeVar("Message")


class Seat(Struct, frozen=True):
    node: str
    cpus: tuple[int, ...]


class Start(Struct, frozen=True, kw_only=True):
    """Rank 0's word that all are there."""

    ranks: int
    wall_clock_s: float
    leaders: tuple[int, ...]  # the first rank on each node, from the node with most CPUs down
    cpus: tuple[int, ...]  # of all ranks on the first of those nodes


class Failure(Struct, frozen=True, kw_only=True):
    rank: int
    node: str
    wall_clock_s: float
    cause: str
    remedy: str | None
    exit_code: int

    def error(self, followers: Sequence[int] = ()) -> CarmError:
        others = f" {name_ranks(followers)} failed after it." if followers else ""
        kind = InputError if self.exit_code == InputError.exit_code else MeasurementError
        heading = f"Rank {self.rank} on {self.node} failed, so there is no total.{others}"
        return kind(f"{heading}\n{self.cause}", self.remedy)


class Board:
    """A folder of topics, each with one message for each rank."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def post(self, topic: str, name: int | str, message: object) -> None:
        folder = self.path / topic
        draft = folder / f".{os.urandom(6).hex()}"
        try:
            folder.mkdir(exist_ok=True)
            draft.write_bytes(msgspec.msgpack.encode(message))
            draft.replace(folder / str(name))
        except OSError as error:
            raise MeasurementError(f"Cannot write to {folder}: {error.strerror}.") from error

    def names(self, topic: str) -> set[str]:
        return {name for name in _listing(self.path / topic) if not name.startswith(".")}

    def read(self, topic: str, name: int | str, kind: type[Message]) -> Message:
        return msgspec.msgpack.decode((self.path / topic / str(name)).read_bytes(), type=kind)

    def read_all(self, topic: str, size: int, kind: type[Message]) -> list[Message]:
        """In the order of the ranks."""
        if absent := self.absent(topic, size):
            raise MeasurementError(f"{name_ranks(absent)} left no result, so there is no total.")
        return [self.read(topic, rank, kind) for rank in range(size)]

    def absent(self, topic: str, size: int) -> list[int]:
        present = self.names(topic)
        return [rank for rank in range(size) if str(rank) not in present]

    def start(self) -> Start | None:
        """None unless all ranks of a launch have met here."""
        return (
            self.read("signals", "round-0", Start) if "round-0" in self.names("signals") else None
        )

    def failure(self) -> CarmError | None:
        """The first rank to fail often takes others with it, so its cause is the one to give."""
        failures = [self.read("failures", name, Failure) for name in self.names("failures")]
        if not failures:
            return None
        first, *later = sorted(failures, key=lambda failure: failure.wall_clock_s)
        return first.error(sorted(failure.rank for failure in later))


class Meeting(Board):
    """One rank's side of the board."""

    def __init__(self, path: Path, rank: Rank) -> None:
        super().__init__(path)
        self.rank = rank
        self._rounds = 0
        # Together the ranks ask the file server at most 20,000 times a second.
        self._poll_s = max(0.005, rank.size / 20_000)

    @classmethod
    def join(cls, lobby: Path, rank: Rank) -> "Meeting":
        """Meet ranks that were told no folder. Launches that were killed may have left theirs."""
        if rank.number == 0:
            path = lobby / os.urandom(8).hex()
            path.mkdir(mode=0o700, parents=True)
            meeting = cls(path, rank)
            meeting.synchronise()
            return meeting
        seen: set[str] = set()
        candidates: list[Meeting] = []
        for _ in _polling(max(0.02, rank.size / 20_000), 2 * ARRIVAL_TIMEOUT_S):
            for name in set(_listing(lobby)) - seen:
                seen.add(name)
                candidate = cls(lobby / name, rank)
                if str(rank.number) not in candidate.names("round-0"):
                    with contextlib.suppress(MeasurementError):
                        candidate._arrive()
                        candidates.append(candidate)
            for candidate in candidates:
                if candidate.start():
                    candidate._rounds = 1
                    return candidate
        raise MeasurementError(f"Rank {rank.number} did not find the other ranks.", SHARED_STORE)

    def synchronise(self) -> Start:
        """Return at the same moment in all ranks, or one rank's time would hold another's delay."""
        topic = self._arrive()
        if self.rank.number == 0:
            # Later rounds wait for the program, which may take any time.
            self.wait_for_all(topic, ARRIVAL_TIMEOUT_S if self._rounds == 0 else None)
            self.post("signals", topic, self._start(self.read_all(topic, self.rank.size, Seat)))
        for _ in _polling(self._poll_s):
            if self._has_signal(topic):
                break
        self._rounds += 1
        start = self.read("signals", topic, Start)
        time.sleep(min(max(0, start.wall_clock_s - time.time()), 2 * self._poll_s))
        return start

    def wait_for_all(self, topic: str, timeout_s: float | None = None) -> None:
        fewest, last_arrival = self.rank.size, time.monotonic()
        for _ in _polling(self._poll_s):
            self._has_signal(topic)
            absent = self.absent(topic, self.rank.size)
            if not absent:
                return
            if len(absent) < fewest:
                fewest, last_arrival = len(absent), time.monotonic()
            elif timeout_s and time.monotonic() - last_arrival > timeout_s:
                raise MeasurementError(
                    f"{name_ranks(absent)} did not start carmtui within {timeout_s} s.",
                    SHARED_STORE,
                )

    def finish(self, result: object) -> None:
        self.post(RESULTS, self.rank.number, result)
        if _FINISHED not in self.names("signals"):
            self.post("signals", _FINISHED, None)

    @contextlib.contextmanager
    def announcing_failure(self) -> Iterator[None]:
        """An error releases the ranks that wait for this one, and gets this rank's name."""
        try:
            yield
        except CarmError as error:
            raise self._fail(error) from error
        except AbandonedError:
            raise
        except Exception as error:
            self._fail(MeasurementError(f"carmtui itself failed there: {error!r}"))
            raise

    def _fail(self, error: CarmError) -> CarmError:
        failure = Failure(
            rank=self.rank.number,
            node=node_name(),
            wall_clock_s=time.time(),
            cause=storable(error.cause),
            remedy=error.remedy and storable(error.remedy),
            exit_code=error.exit_code,
        )
        with contextlib.suppress(MeasurementError):  # the board goes with the first failure
            self.post("failures", self.rank.number, failure)
            self.post("signals", _FAILED, None)
        return failure.error()

    def _arrive(self) -> str:
        topic = f"round-{self._rounds}"
        self.post(topic, self.rank.number, Seat(node_name(), tuple(os.sched_getaffinity(0))))
        return topic

    def _has_signal(self, topic: str) -> bool:
        """Raises if there is no point in waiting for `topic` any longer."""
        signals = self.names("signals")
        if _FAILED in signals or not self.path.is_dir():
            raise AbandonedError
        if _FINISHED in signals and topic not in (*signals, RESULTS):
            raise MeasurementError(
                "It needs one more run of the program, but another rank has finished.",
                "Use a back end that counts in one run, such as builtin.",
            )
        return topic in signals

    def _start(self, seats: list[Seat]) -> Start:
        cpus: dict[str, set[int]] = defaultdict(set)
        leaders: dict[str, int] = {}
        for rank, seat in enumerate(seats):
            cpus[seat.node].update(seat.cpus)
            leaders.setdefault(seat.node, rank)
        nodes = sorted(cpus, key=lambda node: -len(cpus[node]))
        return Start(
            ranks=len(seats),
            wall_clock_s=time.time() + 2 * self._poll_s,
            leaders=tuple(leaders[node] for node in nodes),
            cpus=tuple(sorted(cpus[nodes[0]])),
        )


class AbandonedError(Exception):
    """Another rank has failed, and says why itself."""


def _listing(folder: Path) -> list[str]:
    try:
        os.listdir(folder.parent)  # noqa: PTH208
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def _polling(interval_s: float, timeout_s: float = float("inf")) -> Iterator[None]:
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        yield
        time.sleep(interval_s)
