"""From recognised files to runs. SDE and PAPI spread one run over several files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from carmtui.errors import InputError
from carmtui.formats import advisor, carm_jsonl, carm_tables, ert, own, papi, perf, plain, sde
from carmtui.formats.found import Hints
from carmtui.formats.recognise import Files
from carmtui.formats.sde_mix import program_of
from carmtui.formats.source import Source
from carmtui.model.run import Run

_OWN_READERS: dict[str, Callable[[Source], list[Run]]] = {
    "own parquet": own.read_parquet,
    "own json": own.read_json,
    "own csv": own.read_csv,
}
_READERS = _OWN_READERS | {
    "ert": ert.read,
    "carm benchmarks jsonl": carm_jsonl.read_benchmarks,
    "carm applications jsonl": carm_jsonl.read_applications,
    "carm benchmarks csv": carm_tables.read_benchmarks,
    "carm applications csv": carm_tables.read_applications,
    "advisor survey": advisor.read_survey,
    "advisor roofs": advisor.read_roofs,
    "plain csv": plain.read,
}
# Files that are no run by themselves: the formats that they go with, and what to say without one.
_COMPANIONS = {
    "trace labels": (("trace",), "it only names the parts of a trace", "Import the .prv file."),
    "sde masks": (("sde mix",), "a mask profile has no FLOP counts", "Import it with -mix output."),
    "vtune": (("sde mix",), "a VTune report has no FLOP counts", "Import it with SDE's output."),
    "carm machine": (
        ("carm benchmarks jsonl", "carm applications jsonl"),
        "it only describes a machine",
        "Import the folder that holds it.",
    ),
}


class Found(NamedTuple):
    run: Run
    source: Source
    fallback_name: str  # for a run whose content gives none
    is_own: bool = False


def read_files(files: Files, hints: Hints) -> list[Found]:
    """Adds to `files.refused` whatever cannot be read."""
    _check_time_is_needed(files, hints)
    found = []
    for name, sources in list(files.by_format.items()):
        for source in sources:
            with _refusing(files):
                runs = _read_alone(name, source, files, hints)
                stem = re.sub(r"(?<=.)_(roofline|memory_curve)$", "", source.stem)
                found += [Found(run, source, stem, name in _OWN_READERS) for run in runs]
    return [*found, *_sde_runs(files, hints), *_papi_runs(files, hints)]


@contextmanager
def _refusing(files: Files) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        files.refused.append(error)


def _read_alone(name: str, source: Source, files: Files, hints: Hints) -> list[Run]:
    if name in _READERS:
        return _READERS[name](source)
    if name == "perf":
        return perf.read(source, hints)
    if name == "trace":
        from carmtui.formats import paraver  # loads NumPy

        return paraver.read(source, hints)
    if name in _COMPANIONS:
        formats, cause, remedy = _COMPANIONS[name]
        if not any(map(files.by_format.get, formats)):
            raise source.refusal(cause, remedy)
    return []


def _check_time_is_needed(files: Files, hints: Hints) -> None:
    if hints.time_s is None or files.refused:
        return
    runs = len(_sde_groups(files, hints)) or len(files.by_format["perf"])
    if not runs:
        raise InputError("--time is for SDE and perf output; these files have no use for it.")
    if runs > 1:
        raise InputError(
            f"--time is the time of one run, but these files are of {runs} runs.",
            "Import each run by itself. Ranks share a program, or a file name but for its digits.",
        )


def _pattern(source: Source) -> str:
    """The same for the files of all ranks."""
    return re.sub(r"\d+", "0", source.plain_name)


def _folder(source: Source) -> Path:
    return source.path.absolute().parent


def _in_rank_order(sources: Sequence[Source]) -> list[Source]:
    return sorted(sources, key=lambda s: re.sub(r"\d+", lambda n: n[0].zfill(20), str(s.path)))


def _check_no_rank_is_lost(group: Sequence[Source], files: Files) -> None:
    places = {(_folder(source), _pattern(source)) for source in group}
    for source in files.unread:
        if (_folder(source), _pattern(source)) in places:
            raise source.refusal("it is empty or damaged, so the ranks beside it are left out too")


def _sde_groups(files: Files, hints: Hints) -> list[list[Source]]:
    """Ranks share a program or a name pattern, and a folder unless one time is given for all."""
    groups: list[list[Source]] = []
    by_sign: dict[tuple[Path | None, str], list[Source]] = {}
    for source in _in_rank_order(files.by_format["sde mix"]):
        folder = None if hints.time_s else _folder(source)
        signs = [(folder, sign) for sign in (_pattern(source), program_of(source)) if sign]
        source.forget_head()
        group = next((by_sign[sign] for sign in signs if sign in by_sign), None)
        if group is None:
            groups.append(group := [])
        group.append(source)
        by_sign.update(dict.fromkeys(signs, group))
    return groups


def _sde_runs(files: Files, hints: Hints) -> Iterator[Found]:
    groups = _sde_groups(files, hints)
    masks, reports = (_share_out(name, groups, files) for name in ("sde masks", "vtune"))
    for index, group in enumerate(groups):
        with _refusing(files):
            _check_no_rank_is_lost(group, files)
            run = sde.run_of(group, masks[index], reports[index], hints.time_s)
            yield Found(run, group[0], group[0].stem)


def _share_out(name: str, groups: list[list[Source]], files: Files) -> list[list[Source]]:
    """With several runs, a file of this format goes with the only one in its folder."""
    shares: list[list[Source]] = [[] for _ in groups]
    for source in _in_rank_order(files.by_format[name]):
        beside = [i for i, group in enumerate(groups) if _folder(group[0]) == _folder(source)]
        if len(groups) == 1 or len(beside) == 1:
            shares[beside[0] if beside else 0].append(source)
        elif groups:
            cause = f"it could belong to any of {len(groups)} SDE runs"
            files.refused.append(source.refusal(cause, "Import each run by itself."))
    return shares


def _papi_runs(files: Files, hints: Hints) -> Iterator[Found]:
    groups = defaultdict(list)
    for source in _in_rank_order(files.by_format["papi"]):
        groups[_folder(source), _pattern(source)].append(source)
    recordings: list[papi.Recording] = []
    for group in groups.values():
        with _refusing(files):
            _check_no_rank_is_lost(group, files)
            _join(papi.read_recording(group), recordings)
    for recording in recordings:
        with _refusing(files):
            source = recording.sources[0]
            yield Found(papi.run_of(recording, hints.sve_bits), source, _papi_name(source))


def _join(recording: papi.Recording, earlier: list[papi.Recording]) -> None:
    """Events that did not fit the counters together take several runs of one program."""
    partners = [other for other in earlier if other.complements(recording)]
    if len(partners) > 1:
        raise recording.sources[0].refusal(
            f"its events could complete any of {len(partners)} other runs",
            "Import the folders of each version by themselves.",
        )
    if partners:
        partners[0].take_events(recording)
    else:
        earlier.append(recording)


def _papi_name(source: Source) -> str:
    if not source.stem.startswith("rank_"):
        return source.stem
    is_default = source.folder_name == "papi_hl_output"
    return Source(_folder(source)).folder_name if is_default else source.folder_name
