"""The program's parent: starts it, samples it, waits for all of it, and ends it when we die."""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from carmtui.analyzers.native import region_times, system
from carmtui.analyzers.native.clock_sampler import ClockSampler
from carmtui.analyzers.native.profile import Profile
from carmtui.analyzers.native.records import Outcome, Request, Timing
from carmtui.analyzers.native.stop_sampler import ALL_THREADS, StopSampler, release

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_GRACE_S = 2.0  # for a launcher to end its ranks on other nodes
_IDLE_POLL_S = 0.5
_NEGLIGIBLE_WAIT_S = 0.1
_AWAITED = {signal.SIGCHLD, signal.SIGTERM}

Sampler = ClockSampler | StopSampler


class _Ending(NamedTuple):
    status: int  # as `wait` gives it
    time_s: float  # until the last of the program's processes ended
    queued_s: float  # while its first thread was ready, but had no CPU


def main(channel: int) -> None:
    """Read a `Request` from the socket, and answer with an `Outcome` or an `OSError`."""
    os.set_inheritable(channel, False)
    # The terminal's signals are for the program and for the process that waits for us.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with os.fdopen(channel, "rb", closefd=False) as incoming:
        request: Request = pickle.load(incoming)
    answer: Outcome | OSError
    try:
        system.call("prctl", _SET_CHILD_SUBREAPER, 1)
        system.call("prctl", _SET_PARENT_DEATH_SIGNAL, int(signal.SIGTERM))
        if os.getppid() != request.requester:
            return
        answer = _timed(request) if request.is_timed else Outcome(_run(request, None).status, None)
    except OSError as error:
        answer = error
    except KeyboardInterrupt:
        _end_descendants()
        sys.exit(1)
    with suppress(BrokenPipeError), os.fdopen(channel, "wb") as outgoing:
        pickle.dump(answer, outgoing)


def _timed(request: Request) -> Outcome:
    has_table = region_times.offer_table(request.descriptors)
    profile = Profile()
    sampler: Sampler
    try:
        sampler = ClockSampler(profile)
    except OSError:
        sampler = StopSampler(profile)
    wait_status, time_s, queued_s = _run(request, sampler)
    sampler.finish()
    marked = region_times.read_table() if has_table else region_times.Marked({}, None)
    notes = marked.notes + _notes_on_waiting(time_s, queued_s)
    if not sampler.is_complete:
        notes += ("Functions and loops have no time: the kernel dropped some of the samples.",)
    hits = profile.hits() if sampler.is_complete else {}
    cpus = len(os.sched_getaffinity(0))
    unsampled_s = max(0, os.times().children_user - sum(each.thread_s for each in hits.values()))
    timing = Timing(time_s, cpus, hits, marked.regions, marked.marked_s, notes, unsampled_s)
    return Outcome(wait_status, timing)


def _notes_on_waiting(time_s: float, queued_s: float) -> tuple[str, ...]:
    if queued_s > max(_NEGLIGIBLE_WAIT_S, 0.2 * time_s):
        return (
            "The program often had to wait for a CPU, so its times are too long. "
            "Use an idle machine, and no more threads than CPUs.",
        )
    used = os.times()
    if time_s - used.children_user - used.children_system > max(_NEGLIGIBLE_WAIT_S, 0.5 * time_s):
        return (
            "For most of its time the program slept or waited for input or output, which lowers "
            "its own point. The points of its functions leave that time out.",
        )
    return ()


def _run(request: Request, sampler: Sampler | None) -> _Ending:
    started = ended = time.monotonic()
    program = subprocess.Popen(
        request.command,
        executable=request.executable,
        env=request.environment,
        pass_fds=request.descriptors,
    )
    program.returncode = 0  # we do the waiting
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    wait_status, schedule = None, []
    poll_at = started + (sampler.interval_s if sampler else _IDLE_POLL_S)
    while True:
        now = time.monotonic()
        if wait_status is None:
            schedule = system.read_proc(f"{program.pid}/schedstat").split()
        if exits := _collect():
            ended = now
            wait_status = exits.get(program.pid, wait_status)
        if wait_status:
            _end_descendants()
        if wait_status is not None and not _has_stragglers():
            return _Ending(wait_status, ended - started, int(schedule[1]) / 1e9 if schedule else 0)
        if time.monotonic() >= poll_at:
            if sampler:
                sampler.poll()
            poll_at = time.monotonic() + (sampler.interval_s if sampler else _IDLE_POLL_S)
            continue
        received = signal.sigtimedwait(_AWAITED, max(0, poll_at - time.monotonic()))
        if received and received.si_signo == signal.SIGTERM:
            raise KeyboardInterrupt


def _collect() -> dict[int, int]:
    """The children that have ended, with their wait status. Orphans become our children."""
    exits = {}
    with suppress(ChildProcessError):
        while (change := os.waitpid(-1, os.WNOHANG | ALL_THREADS))[0]:
            process, status = change
            if os.WIFSTOPPED(status):
                release(process, status >> 8)
            else:
                exits[process] = status
    return exits


def _has_stragglers() -> bool:
    """Whether work goes on in the background. A daemon has left our session, and is not work."""
    for process in system.descendants(os.getpid()):
        with suppress(ProcessLookupError):
            if os.getsid(process) == os.getsid(0):
                return True
    return False


def _end_descendants() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    for numbers in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):
        deadline = time.monotonic() + _GRACE_S
        signalled: set[int] = set()
        while time.monotonic() < deadline and (left := set(system.descendants(os.getpid()))):
            for process in left - signalled:
                with suppress(OSError):
                    for number in numbers:
                        os.kill(process, number)
            signalled = left
            signal.sigtimedwait({signal.SIGCHLD}, 0.05)
            _collect()
