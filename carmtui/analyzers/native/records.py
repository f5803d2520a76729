"""What passes between us and the keeper."""

from typing import NamedTuple


class Request(NamedTuple):
    executable: str
    command: tuple[str, ...]
    environment: dict[str, str]
    descriptors: tuple[int, ...]  # for the program to inherit
    is_timed: bool
    requester: int  # a process id


class Site(NamedTuple):
    """Where samples fell."""

    module: str | None  # None for generated code
    offset: int  # in the file; 0 for generated code, whose addresses differ from run to run
    lane: int  # a thread. One that has ended leaves its lane to the next.


class Hits(NamedTuple):
    samples: int
    thread_s: float  # the time that they stand for
    shared_s: float  # each divided by the number of threads that were working beside it


class RegionTime(NamedTuple):
    time_s: float | None
    entries: int
    is_unclosed: bool


class Timing(NamedTuple):
    """What the uninstrumented run showed."""

    time_s: float
    cpus: int  # that the program could use
    profile: dict[Site, Hits]
    regions: dict[str, RegionTime]
    marked_s: float | None  # inside any region
    notes: tuple[str, ...]
    unsampled_s: float = 0  # CPU time in user mode that no sample stands for


class Outcome(NamedTuple):
    wait_status: int
    timing: Timing | None
