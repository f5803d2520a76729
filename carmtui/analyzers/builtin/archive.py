"""Translations of files, kept on disk for later runs.

A file's name is a hash of all that its translation depends on: the bytes as they stand in the
program's memory, and the translator. So no entry can be stale, and any of them may be deleted.
"""

import hashlib
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import iced_x86
import msgspec
import platformdirs

from carmtui.analyzers import costs
from carmtui.analyzers.builtin.snapshot import Snapshot

_MAX_BYTES = 256 << 20


class Archive:
    """A failure to read or write only costs time."""

    def __init__(self) -> None:
        self._folder = platformdirs.user_cache_path("carmtui") / "translations"
        iced = Path(iced_x86.__file__).stat()  # it changes with each installation
        self._translator = hashlib.sha256(f"{iced.st_ino} {iced.st_ctime_ns}".encode())
        own, decoders = Path(__file__).parent.glob("*.*"), Path(costs.__file__).parent.glob("x86*")
        for file in sorted((*own, *decoders)):
            self._translator.update(file.read_bytes())

    def load(self, code: bytes, size: int) -> Snapshot | None:
        with suppress(OSError):
            path = self._path(code, size)
            data = memoryview(path.read_bytes())
            if data[:4] == _checksum(data[4:]):
                os.utime(path)
                return msgspec.msgpack.decode(data[4:], type=Snapshot)
        return None

    def save(self, code: bytes, size: int, snapshot: Snapshot) -> None:
        data = msgspec.msgpack.encode(snapshot)
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.writelines((_checksum(data), data))
            Path(file.name).replace(self._path(code, size))

    def trim(self) -> None:
        """Drop the files that were used longest ago."""
        with suppress(OSError):
            files, kept_bytes = [(path.stat(), path) for path in self._folder.iterdir()], 0
            for status, path in sorted(files, key=lambda each: -each[0].st_mtime):
                kept_bytes += status.st_size
                if kept_bytes > _MAX_BYTES:
                    path.unlink()

    def _path(self, code: bytes, size: int) -> Path:
        digest = self._translator.copy()
        digest.update(code)
        return self._folder / f"{digest.hexdigest()}-{size}"


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")
