"""The folder of stored runs. Files are immutable and renamed into place, so it needs no locks."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from carmtui.errors import InputError, StoreError
from carmtui.files import writing
from carmtui.model.run import Run
from carmtui.runfile import DamagedFileError, Entry, read_entries, read_runs, write_runs

_ID = re.compile(r"\w[\w-]{0,63}", re.ASCII)
_SUFFIX = ".parquet"
_REMEDY = "Choose another directory with --store or CARMTUI_STORE."


class Listing(NamedTuple):
    entries: list[Entry]  # newest first
    damaged: list[InputError]  # one for each file that cannot be read


class Store:
    def __init__(self, path: Path | str | None = None) -> None:
        chosen = path or os.environ.get("CARMTUI_STORE")
        if not chosen:
            import platformdirs

            chosen = platformdirs.user_data_path("carmtui")
        self.path = Path(chosen).expanduser().absolute()

    def check_writable(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            cause = "it is not a directory" if self.path.is_file() else error.strerror
            raise StoreError(f"Cannot write to the store {self.path}: {cause}.", _REMEDY) from error

    def __contains__(self, run_id: str) -> bool:
        return self.file_of(run_id).exists()

    def file_of(self, run_id: str) -> Path:
        # Imported runs bring their own ids, which must not lead out of the folder.
        if not _ID.fullmatch(run_id):
            raise InputError(f"'{run_id}' is not a run id.")
        return self.path / f"{run_id}{_SUFFIX}"

    def save(self, run: Run) -> None:
        self.check_writable()
        if run.id in self:
            raise StoreError(f"Run {run.id} is already stored.")
        with writing(self.file_of(run.id)) as stream:
            write_runs([run], stream)

    def listing(self) -> Listing:
        entries: dict[str, Entry] = {}
        damaged = []
        for name in self._file_names():
            try:
                entry = _read_entry(self.path / name)
            except InputError as error:
                damaged.append(error)
            else:
                entries[entry.id] = entry
        return Listing(sorted(entries.values(), key=lambda e: e.created, reverse=True), damaged)

    def load(self, reference: str, with_points: bool = True) -> Run:
        """The run with this id or start of an id, or else the newest one of this name."""
        path = self._find(reference, newest_of_name=True)
        _read_entry(path)
        return read_runs(path, with_points)[0]

    def newest(self) -> Run:
        entries, damaged = self.listing()
        if not entries:
            causes = [f"The store {self.path} holds no runs.", *(error.cause for error in damaged)]
            raise InputError("\n".join(causes), "Measure this machine with: carmtui bench")
        return self.load(entries[0].id)

    def remove(self, *references: str) -> list[str]:
        """Delete runs, also damaged ones, but none unless all are found. Returns their ids."""
        paths = dict.fromkeys(self._find(name, newest_of_name=False) for name in references)
        for path in paths:
            with suppress(DamagedFileError):
                _read_entry(path)  # what a newer carmtui or another program wrote is left alone
        for path in paths:
            try:
                path.unlink()
            except OSError as error:
                raise StoreError(f"Cannot remove {path}: {error.strerror}.") from error
        return [path.stem for path in paths]

    def _file_names(self) -> list[str]:
        try:
            return sorted(
                file.name for file in os.scandir(self.path) if file.name.endswith(_SUFFIX)
            )
        except FileNotFoundError:
            return []
        except OSError as error:
            cause = f"Cannot read the store {self.path}: {error.strerror}."
            raise StoreError(cause, _REMEDY) from error

    def _find(self, reference: str, newest_of_name: bool) -> Path:
        if _ID.fullmatch(reference) and reference in self:
            return self.file_of(reference)
        named: list[tuple[Entry, Path]] = []
        started = []
        for path in (self.path / name for name in self._file_names()):
            try:
                entry = _read_entry(path)
            except InputError:
                run_id = path.stem
            else:
                run_id = entry.id  # the file may have been copied in under another name
                if entry.name == reference:
                    named.append((entry, path))
            if reference and run_id.startswith(reference):
                started.append(path)
        if named and newest_of_name:
            return max(named, key=lambda found: found[0].created)[1]
        matches = [path for _, path in named] or started
        if len(matches) > 1:
            ids = ", ".join(path.stem for path in matches[:8])
            raise InputError(f"'{reference}' fits {len(matches)} runs: {ids}.", "Give a whole id.")
        if not matches:
            raise InputError(f"No run '{reference}' in {self.path}.", "See: carmtui list")
        return matches[0]


def _read_entry(path: Path) -> Entry:
    entries = read_entries(path)
    if len(entries) != 1:
        raise InputError(f"{path} is an export of {len(entries)} runs.", "Use: carmtui import")
    return entries[0]
