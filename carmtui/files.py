"""Writing a file so that nobody ever sees half of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from carmtui.errors import InputError, StoreError


def check_output(path: Path, force: bool) -> None:
    """Refuse a path that cannot take new output. Call it before any long work."""
    if path.is_dir():
        raise InputError(f"{path} is a directory.", "Give a file name.")
    if not path.parent.is_dir():
        raise InputError(f"The directory {path.parent} does not exist.")
    if path.is_file() and not force:
        raise InputError(f"{path} already exists.", "Choose another name, or add --force.")


@contextmanager
def writing(path: Path, force: bool = False) -> Iterator[BinaryIO]:
    """A stream whose content is renamed to `path` once it is whole and on disk."""
    try:
        check_output(path, force)
        # Renaming would replace a device or a pipe, such as /dev/stdout.
        is_stream = path.exists() and not path.is_file()
        with path.open("wb") if is_stream else _replacing(path.resolve()) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
