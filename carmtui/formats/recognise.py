"""Finding the files under the given paths, and the format of each by its content."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from carmtui.errors import InputError
from carmtui.events import Report
from carmtui.formats import (
    advisor,
    carm_jsonl,
    carm_tables,
    ert,
    own,
    papi,
    perf,
    plain,
    sde_flops,
    sde_mix,
    vtune,
)
from carmtui.formats.source import Source

_FORMATS = (
    "carmtui reads its own exports, and files of the CARM Tool, Intel Advisor, SDE and VTune, "
    "ERT, PAPI, perf stat and Extrae, as UTF-8 text. A plain CSV needs a header such as "
    "name,ai,gflops for points or name,gbps,gflops for roofs."
)


def _is_trace(source: Source) -> bool:
    return source.head.startswith("#Paraver")


def _is_trace_labels(source: Source) -> bool:
    return source.head.lstrip().startswith(("DEFAULT_OPTIONS", "EVENT_TYPE", "LEVEL "))


# The first that fits wins, so the loosest tests come last.
_TESTS: dict[str, Callable[[Source], bool]] = {
    "own parquet": own.recognises_parquet,
    "trace": _is_trace,
    "trace labels": _is_trace_labels,
    "sde mix": sde_mix.recognises,
    "sde masks": sde_flops.recognises_masks,
    "papi": papi.recognises,
    "ert": ert.recognises,
    "carm benchmarks jsonl": carm_jsonl.recognises_benchmarks,
    "carm applications jsonl": carm_jsonl.recognises_applications,
    "carm machine": carm_jsonl.recognises_machine,
    "own json": own.recognises_json,
    "own csv": own.recognises_csv,
    "advisor survey": advisor.recognises_survey,
    "advisor roofs": advisor.recognises_roofs,
    "carm benchmarks csv": carm_tables.recognises_benchmarks,
    "carm applications csv": carm_tables.recognises_applications,
    "vtune": vtune.recognises,
    "perf": perf.recognises,
    "plain csv": plain.recognises,
}


@dataclass
class Files:
    by_format: dict[str, list[Source]] = field(default_factory=lambda: defaultdict(list))
    refused: list[InputError] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # of no known format, in a folder
    unread: list[Source] = field(default_factory=list)  # the refused and the skipped


def find_files(paths: Sequence[Path], report: Report) -> Files:
    files = Files()
    seen: set[str] = set()
    for given in paths:
        is_folder = os.path.isdir(given)  # noqa: PTH112 (Path.is_dir raises when access is denied)
        skipped_before, members = (
            len(files.skipped),
            _members(given, files) if is_folder else [given],
        )
        for path in members:
            # A file and its gzipped copy beside it are one file.
            if (identity := os.path.realpath(path).removesuffix(".gz")) not in seen:
                seen.add(identity)
                _sort_in(Source(path, report), files, is_folder)
        if len(members) == len(files.skipped) - skipped_before:
            del files.skipped[skipped_before:]
            files.refused.append(
                Source(given).refusal("the folder holds no known format", _FORMATS)
            )
    return files


def _members(folder: Path, files: Files) -> list[Path]:
    def refuse(error: OSError) -> None:
        files.refused.append(Source(Path(error.filename)).refusal(f"{error.strerror}"))

    def walk() -> Iterator[Path]:
        for directory, folders, names in os.walk(folder, onerror=refuse):
            folders[:] = [name for name in folders if not name.startswith(".")]
            yield from (Path(directory, name) for name in names if not name.startswith("."))

    return sorted(walk())


def _sort_in(source: Source, files: Files, is_in_folder: bool) -> None:
    try:
        name = _format_of(source)
        if name is None and not is_in_folder:
            raise _unknown(source)
    except InputError as error:
        files.refused.append(error)
        files.unread.append(source)
    else:
        if name:
            files.by_format[name].append(source)
        else:
            files.skipped.append(source.path)
            files.unread.append(source)
    source.forget_head()


def _format_of(source: Source) -> str | None:
    if source.is_special:
        return None
    return next((name for name, test in _TESTS.items() if test(source)), None)


def _unknown(source: Source) -> InputError:
    if source.is_special:
        return source.refusal("it is a pipe or a device", "Save it to a file first.")
    if not source.head.strip():
        return source.refusal("the file is empty")
    if source.head[1:9].count("\0") == 3 or source.head[2:10].count("\0") == 4:
        return source.refusal("it is UTF-16 text, or not text at all", "Save it as CSV UTF-8.")
    return source.refusal("its format is not known, or it is cut off", _FORMATS)
