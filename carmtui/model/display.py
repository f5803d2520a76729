"""Figures and names as every table, plot and screen shows them."""

import math
from datetime import datetime

UNKNOWN = "-"
_CONTROL_CHARACTERS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def number(value: float | None) -> str:
    """Three significant digits, and whole numbers from 1,000 on."""
    if value is None:
        return UNKNOWN
    if value == 0:
        return "0"
    rounded = float(f"{value:.3g}")
    magnitude = math.floor(math.log10(abs(rounded)))
    return f"{value:.{max(0, 2 - magnitude)}f}" if -5 < magnitude < 7 else f"{value:.2e}"


def count(value: float | None) -> str:
    """With a decimal prefix: 1.20 G."""
    if value is None:
        return UNKNOWN
    for power, prefix in ((15, "P"), (12, "T"), (9, "G"), (6, "M"), (3, "k")):
        if value >= 0.9995 * 10**power:
            return f"{number(value / 10**power)} {prefix}"
    return f"{value:.0f}"


def size(size_bytes: int | None) -> str:
    """With a binary prefix: 48 KiB."""
    if size_bytes is None:
        return UNKNOWN
    for shift, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size_bytes >= 1 << shift:
            return f"{size_bytes / (1 << shift):.4g} {unit}"
    return f"{size_bytes} B"


def duration(time_s: float | None) -> str:
    if time_s is None:
        return UNKNOWN
    for scale, unit in ((1, "s"), (1e-3, "ms"), (1e-6, "us")):
        if time_s >= 0.9995 * scale:
            return f"{number(time_s / scale)} {unit}"
    return f"{number(time_s * 1e9)} ns"


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return f"{share * 100:.{1 if abs(share) < 0.0995 else 0}f} %"


def printable(text: str) -> str:
    """One line that cannot steer a terminal: control characters appear as their escapes."""
    return text.translate(_CONTROL_CHARACTERS)


def storable(text: str) -> str:
    """An argument or path that is not UTF-8, with its stray bytes as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def moment(when: datetime) -> str:
    """In local time."""
    return when.astimezone().isoformat(" ", "minutes")[:16]
