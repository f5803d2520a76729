"""The histograms in the output of `sde -mix`, found without parsing the bulk between them."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from carmtui.formats.source import Source

Histogram = Counter[str]

_MOST_FUNCTIONS = 2000  # SDE lists the hottest first
_MOST_ROWS_BYTES = 8 << 20
_MARK = re.compile(
    rb"\n# (?:(?P<process>Mix output version)|Starting tid (?P<thread>\d+)"
    rb"|EMIT_PER_FUNCTION_STATS FOR TID \d+ +OS-TID (?P<owner>\d+)"
    rb"|\$dynamic-counts-for-function: (?P<function>[^\n]*)|\$global-dynamic-counts(?P<whole>))"
)
_TOTAL = re.compile(rb"\n\*total +\d+\s*?\n")
# Upper-case names are instructions. Only those that end as floating-point ones do are kept.
_ROW = re.compile(
    rb"\n(\*(?:elements_fp_\w+|mem-(?:read|write)-\d+|sscmark-\w+|total)"
    rb"|[A-Z0-9]+[PS][SDH](?:_\w+)?) +(\d{1,20})\b"
)
_FIRST_IMAGE = re.compile(rb"\n([^#\s][^\n]*?) +[0-9a-f]{8,} +[0-9a-f]{8,}\s*?\n")


@dataclass
class Process:
    threads: set[int] = field(default_factory=set)
    whole: Histogram | None = None
    functions: dict[tuple[str, str], Histogram] = field(
        default_factory=lambda: defaultdict(Counter)
    )  # by name and image; only those with floating-point work


def recognises(source: Source) -> bool:
    return bool(re.search(r"^# Mix output version", source.head, re.MULTILINE))


def program_of(source: Source) -> str | None:
    _, _, images = source.head.encode().partition(b"# EMIT_IMAGE_ADDRESSES")
    found = _FIRST_IMAGE.search(images)
    return found[1].decode() if found else None


def read_processes(source: Source) -> list[Process]:
    """More than one if files were concatenated."""
    processes = [Process()]
    is_merged = False  # each function is listed under its threads, then once for them all
    for mark, rows in _sections(source):
        process = processes[-1]
        if mark["process"] and (process.threads or process.whole):
            processes.append(Process())
            is_merged = False
        elif mark["thread"]:
            process.threads.add(int(mark["thread"]))
        elif mark["owner"]:
            is_merged = mark["owner"] == b"0"
            if is_merged:
                process.functions.clear()  # a later emission holds the earlier ones
        elif mark["whole"] is not None:
            process.whole = _histogram(rows)
        elif mark["function"] and is_merged and len(process.functions) < _MOST_FUNCTIONS:
            name, _, rest = mark["function"].decode(errors="replace").rpartition(" IMG: ")
            if b"*elements_fp_" in rows:
                key = (name.strip(), rest.rpartition(" at [")[0].strip())
                process.functions[key].update(_histogram(rows))
    if any(process.whole is None for process in processes):
        raise source.cut_off("the histogram under '# $global-dynamic-counts' is missing")
    return processes


def _sections(source: Source) -> Iterator[tuple[re.Match[bytes], bytes]]:
    """Each mark, with the rows of the histogram that it starts."""
    unfinished = b"\n"
    for chunk in source.chunks():
        text, unfinished = unfinished + chunk.removeprefix(codecs.BOM_UTF8), b"\n"
        position = 0
        while mark := _MARK.search(text, position):
            position = mark.end()
            if mark["function"] is not None or mark["whole"] is not None:
                total = _TOTAL.search(text, position)
                if total is None:
                    unfinished = text[mark.start() :]
                    break
                position = total.end() - 1
            yield mark, text[mark.end() : position]
        if len(unfinished) > _MOST_ROWS_BYTES:
            raise source.refusal("a histogram has no '*total' row")
    if unfinished.strip():
        raise source.cut_off("its last histogram has no '*total' row")


def _histogram(rows: bytes) -> Histogram:
    return Counter({name.decode(): int(count) for name, count in _ROW.findall(rows)})
