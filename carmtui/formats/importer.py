"""`carmtui import`: other tools' files become stored runs, each once."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from carmtui.errors import InputError, StoreError
from carmtui.events import Report, RunStored
from carmtui.formats.export import flat_rows
from carmtui.formats.found import UNKNOWN_MACHINE, Hints
from carmtui.formats.own import CSV_BACKEND
from carmtui.formats.reading import Found, read_files
from carmtui.formats.recognise import find_files
from carmtui.model.run import Run
from carmtui.model.verdict import judge
from carmtui.store import Store


class Imported(NamedTuple):
    runs: list[Run]  # as they stand in the store
    already_stored: set[str]  # ids
    refused: list[InputError]  # nothing of these files was stored
    skipped: list[Path]  # in a folder, and of no known format


def import_paths(
    paths: Sequence[Path],
    store: Store,
    report: Report,
    time_s: float | None = None,
    sve_bits: int | None = None,
) -> Imported:
    if time_s is not None and not (math.isfinite(time_s) and time_s >= 1e-9):
        raise InputError(f"--time must be a positive number of seconds, not {time_s:g}.")
    if sve_bits is not None and sve_bits not in range(128, 2049, 128):
        raise InputError(f"--sve-bits must be a multiple of 128 up to 2048, not {sve_bits}.")
    store.check_writable()
    files = find_files([path.expanduser() for path in paths], report)
    found = read_files(files, Hints(time_s, sve_bits))
    runs: dict[str, Run] = {}
    already_stored = set()
    for item in found:
        run = item.run if item.is_own else _judged(_named(item), found)
        try:
            run = _placed(run, item.is_own, store)
            if run.id not in store:
                _save(run, store)
                report(RunStored(run.id))
            elif run.id not in runs:
                already_stored.add(run.id)
            runs[run.id] = run
        except InputError as error:
            files.refused.append(item.source.refusal(error.cause.rstrip("."), error.remedy))
    return Imported(list(runs.values()), already_stored, files.refused, files.skipped)


def _save(run: Run, store: Store) -> None:
    try:
        store.save(run)
    except StoreError as error:
        if isinstance(error.__cause__, ValueError):  # the file is at fault, not the store
            raise InputError("it holds a count beyond 2^63, the most that can be stored") from error
        raise


def _digest(*content: object) -> str:
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:10]


def _named(item: Found) -> Run:
    """The id comes first, as it must not depend on the file's name."""
    run = item.run
    run_id = _digest(run.backend, run.name, run.machine.caches, run.roofs, run.curve, run.points)
    is_of_machine = bool(run.roofs or run.curve) and run.machine.name != UNKNOWN_MACHINE.name
    if is_of_machine:
        run_id = _digest(run_id, run.machine.name)
    name = run.name or (run.machine.name if is_of_machine else item.fallback_name)
    machine = run.machine if run.points else replace(run.machine, name=name)
    points = tuple(point if point.name else replace(point, name=name) for point in run.points)
    return replace(run, id=run_id, name=name, machine=machine, points=points)


def _judged(run: Run, found: Sequence[Found]) -> Run:
    if run.points and not run.roofs and (ceilings := _roofs_beside(run, found)):
        note = f"The verdicts are drawn from the roofs of {ceilings[0].name}, imported with it."
        roofs = tuple(dict.fromkeys(roof for other in ceilings for roof in other.roofs))
        run = replace(run, roofs=roofs, machine=ceilings[0].machine, notes=(*run.notes, note))
    if not run.roofs:
        return run
    return replace(run, points=tuple(judge(p, run.roofs, run.machine) for p in run.points))


def _roofs_beside(run: Run, found: Sequence[Found]) -> list[Run]:
    """Those of the run's own machine; if it names none, the only roofs there are."""
    with_roofs = [item for item in found if item.run.roofs]
    if run.machine.name != UNKNOWN_MACHINE.name:
        with_roofs = [item for item in with_roofs if item.run.machine.name == run.machine.name]
    elif len(with_roofs) > 1:
        with_roofs = [item for item in with_roofs if _are_of_one_tool(item.run, run)]
        with_roofs = with_roofs if len(with_roofs) == 1 else []
    return [item.run if item.is_own else _named(item) for item in with_roofs]


def _are_of_one_tool(roofs: Run, points: Run) -> bool:
    is_unnamed = roofs.machine.name == UNKNOWN_MACHINE.name
    return is_unnamed and (roofs.backend or "").startswith(points.backend or "")


def _placed(run: Run, is_own: bool, store: Store) -> Run:
    """The stored run if it says as much; else this one, under another id if its own is taken."""
    if run.id not in store:
        return run
    stored = store.load(run.id)
    if not is_own:
        is_known = not run.roofs or run.roofs == stored.roofs
    elif run.backend == CSV_BACKEND:
        is_known = list(flat_rows([run])) == list(flat_rows([stored]))
    else:
        is_known = run == stored
    if is_known:
        return stored
    other_id = _digest(run) if is_own else _digest(run.id, run.roofs)
    return store.load(other_id) if other_id in store else replace(run, id=other_id)
