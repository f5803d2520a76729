"""Holding CPUs at one clock through cpufreq, and giving their limits back."""

import os
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from carmtui.errors import InputError, MeasurementError
from carmtui.machine.sysfs import read_int

_REMEDY = "Leave out --set-freq: the clock is measured beside each kernel."
_INTERRUPTS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_LOWER, _UPPER = "scaling_min_freq", "scaling_max_freq"


@contextmanager
def held_at(ghz: float, cpus: Iterable[int], root: Path = Path("/")) -> Iterator[None]:
    """Nothing is changed unless every CPU can be."""
    khz = round(ghz * 1e6)
    # Several CPUs can share one policy.
    policies = {(root / f"sys/devices/system/cpu/cpu{cpu}/cpufreq").resolve(): cpu for cpu in cpus}
    before = {policy: _checked_limits(policy, cpu, khz) for policy, cpu in policies.items()}
    try:
        for policy, (_, upper) in before.items():
            _set_limits(policy, khz, khz, upper)
        yield
    finally:
        # A second Ctrl-C must not leave the machine slowed down.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
        with ExitStack() as restoring:  # goes on to the other CPUs if one fails
            restoring.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            for policy, (lower, upper) in before.items():
                restoring.callback(_set_limits, policy, lower, upper, khz)


def _checked_limits(policy: Path, cpu: int, khz: int) -> tuple[int, int]:
    lower, upper = read_int(policy / _LOWER), read_int(policy / _UPPER)
    if lower is None or upper is None:
        raise InputError(f"Cannot set the clock: CPU {cpu} has no cpufreq driver.", _REMEDY)
    if not all(os.access(policy / name, os.W_OK) for name in (_LOWER, _UPPER)):
        raise InputError(
            f"Cannot set the clock: you have no right to write {policy / _UPPER}.",
            f"That usually takes root. {_REMEDY}",
        )
    lowest = read_int(policy / "cpuinfo_min_freq") or lower
    highest = read_int(policy / "cpuinfo_max_freq") or upper
    if not lowest <= khz <= highest:
        raise InputError(
            f"Cannot set the clock to {khz / 1e6:g} GHz: "
            f"CPU {cpu} runs at {lowest / 1e6:g} to {highest / 1e6:g} GHz."
        )
    return lower, upper


def _set_limits(policy: Path, lower: int, upper: int, upper_now: int) -> None:
    """In the order that never has the lower limit above the upper one."""
    writes = [(_LOWER, lower), (_UPPER, upper)]
    for name, khz in reversed(writes) if lower > upper_now else writes:
        try:
            (policy / name).write_text(f"{khz}\n")
        except OSError as error:
            raise MeasurementError(
                f"Cannot write {khz} to {policy / name}: {error.strerror}.", _REMEDY
            ) from error
