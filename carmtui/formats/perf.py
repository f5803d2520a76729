"""`perf stat` output: the text, `-x` and `-j` layouts, whole or by interval."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from carmtui.formats import counters
from carmtui.formats.found import NO_TIME_NOTE, UNNAMED, Hints, imported_run, window
from carmtui.formats.source import Source
from carmtui.model import display
from carmtui.model.point import Point
from carmtui.model.run import Run

_TITLE = re.compile(r"Performance counter stats for (?:'(?:\S*/)?([^\s']+))?")
_RUN_START = re.compile(r"^(?=# started on | *Performance counter stats for )", re.MULTILINE)
_ELAPSED = re.compile(r"^ *(\d{1,9}(?:[.,]\d+)?) (?:\+- \S+ )?seconds time elapsed", re.MULTILINE)
_NO_COUNT = r"<not (?:supported|counted)>"
_END = r"(?P<end>\d{1,9}\.\d{9}|summary)"
_WRAPPED_EVENT = r"[\w.-]+/[^/\s]*/\w*"
# A locale can turn the decimal points into commas even where commas separate the fields.
_FIELDS = re.compile(
    rf" *(?=[^,;|\t]*(?P<s>[,;|\t]))(?:{_END}(?P=s))?"
    r"(?:(?P<place>CPU\d+|[SN]\d+(?:-\w+)*(?P=s)\d+|[^\s,;|]+-\d+)(?P=s))?"
    rf"(?P<value>{_NO_COUNT}|\d{{1,20}}(?:[.,]\d+)?)(?P=s)(?P<unit>[A-Za-z]*)(?P=s)"
    rf"(?P<event>{_WRAPPED_EVENT}|[A-Za-z][^,;|\t]*)(?P=s)(?:(?P<group>[^,;|\t%]*)(?P=s))??"
    r"(?:\d+[.,]\d+%(?P=s))?\d+(?P=s)(?P<running>\d+[.,]\d\d)(?!\d)"
)
_COLUMNS = re.compile(
    rf" *(?:{_END} +)?(?:(?P<place>CPU\d+|[SN]\d+(?:-\w+)* +\d+) +)?"
    rf"(?P<value>{_NO_COUNT}|\d{{1,20}}(?:[^\w]\d{{2,3}}){{0,8}}) +(?:(?P<unit>msec|ns) +)?"
    r"(?P<event>[A-Za-z]\S*)(?: +(?P<group>[\w/.-]+))?(?:.*\((?P<running>\d+[.,]\d+)%\))?"
)
_TEXT_SIGN = re.compile(r"Performance counter stats for|^# +time .*counts +unit events", re.M)
_FLOP_SIGN = re.compile(r"fp_arith_inst|fp_ret_sse|_ops_spec", re.IGNORECASE)
_REMEDY = "Count the floating-point events of the CPU, or use: carmtui analyze -- PROGRAM"


class Reading(NamedTuple):
    end_s: float | None  # of its interval
    place: str  # CPU, socket, thread or cgroup
    event: str  # as perf spells it
    value: float | None
    running: float  # the share of the time that it had a counter


class _JsonLine(msgspec.Struct, rename="kebab"):
    counter_value: str | float
    event: str
    pcnt_running: float = 100.0
    interval: float | None = None
    cpu: str = ""
    core: str = ""
    die: str = ""
    socket: str = ""
    node: str = ""
    thread: str = ""
    cgroup: str = ""


def recognises(source: Source) -> bool:
    head = source.head
    is_json = '"counter-value"' in head
    return is_json or bool(_TEXT_SIGN.search(head)) or any(map(_fields, head.splitlines()))


def read(source: Source, hints: Hints) -> list[Run]:
    """A run for each one that `--append` has put in the file."""
    parts = [(text, readings(source, text)) for text in _RUN_START.split(source.text())]
    runs = [_run(source, text, found, hints) for text, found in parts if found]
    if not runs:
        raise source.cut_off("it holds no counts")
    return runs


def readings(source: Source, text: str) -> list[Reading]:
    """Other lines, such as the program's own messages, are passed over."""
    is_text = bool(_TEXT_SIGN.search(text))
    found = []
    for line in text.splitlines():
        reading = _json_reading(line) if line.startswith("{") else _reading(line, is_text)
        if reading:
            found.append(reading)
        elif '"counter-value"' in line or _names_flops(line):
            raise source.refusal(f"this line is cut off or damaged: {line.strip()[:80]}")
    *_, last = text.split("\n")
    if found and last.strip() and not is_text and not (_json_reading(last) or _fields(last)):
        raise source.cut_off("its last line is not whole")
    if found and _TITLE.search(text) and not _ELAPSED.search(text):
        raise source.cut_off("the line with the elapsed time is missing")
    return found


def _names_flops(line: str) -> bool:
    return bool(_FLOP_SIGN.search(line)) and not re.search(r"perf stat|^#|summary", line)


def _json_reading(line: str) -> Reading | None:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        row = msgspec.json.decode(re.sub(r"(?<=\d),(?=\d+[,}\"])", ".", line), type=_JsonLine)
        place = row.cpu + row.core + row.die + row.socket + row.node + row.thread + row.cgroup
        text = str(row.counter_value)
        value = None if text.startswith("<") else float(text)
        if value is None or 0 <= value < 1e20:
            return Reading(row.interval, place, row.event, value, row.pcnt_running / 100)
    return None


def _fields(line: str) -> re.Match[str] | None:
    """A spreadsheet may have added quotes and spaces."""
    return _FIELDS.match(re.sub(r'"|(?<=[,;]) +', "", line))


def _reading(line: str, is_text: bool) -> Reading | None:
    match = _COLUMNS.match(line) if is_text else _fields(line)
    if not match or match["end"] == "summary" or match["event"] == "seconds":
        return None
    if match["value"].startswith("<"):
        value = None
    elif is_text and match["unit"] != "msec":
        value = float(re.sub(r"\D", "", match["value"]))  # counts are whole in every locale
    else:
        value = _decimal(re.sub(r"\D(?=.*\D)", "", match["value"]))
    return Reading(
        end_s=float(match["end"]) if match["end"] else None,
        place=(match["place"] or "") + (match["group"] or ""),
        event=match["event"],
        value=value,
        running=_decimal(match["running"] or "100") / 100,
    )


def _decimal(text: str) -> float:
    return float(re.sub(r"\D", ".", text))


def totals(found: Iterable[Reading]) -> dict[str, float]:
    """Counts add up over intervals, CPUs, and user and kernel mode."""
    alike: dict[tuple[str, float | None, str, bool], list[tuple[float, float]]] = defaultdict(list)
    for reading in found:
        if reading.value is not None:
            is_kernel = bool(re.search(r"[:/]k$", reading.event))
            key = (counters.event_name(reading.event), reading.end_s, reading.place, is_kernel)
            alike[key].append((reading.value, reading.running or 1e-9))
    sums: dict[str, float] = defaultdict(float)
    for (event, *_), values in alike.items():
        # Each kind of core of a hybrid CPU, like each repeat of an event, is scaled to the whole.
        weight = sum(running for _, running in values)
        sums[event] += sum(value * (running / weight) for value, running in values)
    return dict(sums)


def multiplexing_note(found: Iterable[Reading]) -> Iterator[str]:
    used = (r for r in found if counters.event_name(r.event) in counters.USED_EVENTS)
    least = min((reading.running for reading in used if reading.value is not None), default=1)
    if least < 1:
        yield (
            "The events took turns on the counters, and perf scaled them up from as little as "
            f"{display.percent(least)} of the time."
        )


def _run(source: Source, text: str, found: Sequence[Reading], hints: Hints) -> Run:
    extra = counters.vector_length(hints.sve_bits)
    counts = {**totals(found), **extra}
    counters.check_flops(source, counts, _REMEDY)
    title = _TITLE.search(text)
    name = title[1] if title and title[1] not in (None, "system") else UNNAMED
    time_s = _elapsed_s(text, found) or hints.time_s
    program = counters.counted(Point(scope="program", name=name, time_s=time_s), counts)
    notes = [*counters.notes(counts), *multiplexing_note(found), *[NO_TIME_NOTE] * (not time_s)]
    return imported_run("perf", name=name, points=[program, *_windows(found, extra)], notes=notes)


def _elapsed_s(text: str, found: Sequence[Reading]) -> float | None:
    if elapsed := _ELAPSED.search(text):
        return _decimal(elapsed[1])
    ends = [reading.end_s for reading in found if reading.end_s]
    durations = [r.value / 1e9 for r in found if r.value and r.event.startswith("duration_time")]
    return max(ends or durations, default=None)


def _windows(found: Sequence[Reading], extra: counters.Counts) -> Iterator[Point]:
    intervals = defaultdict(list)
    for reading in found:
        if reading.end_s:
            intervals[reading.end_s].append(reading)
    ends = sorted(intervals) if len(intervals) > 1 else []
    flop_events = counters.FLOP_EVENTS.intersection(totals(found))
    for start_s, end_s in zip([0.0, *ends], ends, strict=False):
        counts = totals(intervals[end_s])
        if flop_events <= counts.keys():
            yield counters.counted(window(start_s, end_s), {**counts, **extra})
