"""A file to import: opened whether gzipped or not, within a size limit, and refused by name."""

import gzip
import io
import mmap
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from carmtui.errors import InputError
from carmtui.events import Progress, Report, ignore
from carmtui.model import display

STREAM_LIMIT_BYTES = 16 << 30  # traces and SDE output, which are read piece by piece
RECORDS_LIMIT_BYTES = 256 << 20  # JSON and Parquet
TEXT_LIMIT_BYTES = 64 << 20  # all other formats
_HEAD_BYTES = 64 << 10
_CHUNK_BYTES = 1 << 20  # small enough for the arrays made from it to stay in the cache
_LINE_LIMIT_BYTES = 4 << 20
_ENOUGH_TO_PROJECT_BYTES = 32 << 20
_GZIP_MAGIC = b"\x1f\x8b"

T = TypeVar("T")


class Source:
    def __init__(self, path: Path, report: Report = ignore) -> None:
        self.path = path
        self._report = report

    @property
    def plain_name(self) -> str:
        return self.path.name.removesuffix(".gz")

    @property
    def stem(self) -> str:
        return display.storable(Path(self.plain_name).stem)

    def is_json_with(self, pattern: str) -> bool:
        return self.head.lstrip().startswith(("{", "[")) and bool(re.search(pattern, self.head))

    @property
    def folder_name(self) -> str:
        return display.storable(self.path.absolute().parent.name)

    @property
    def is_special(self) -> bool:
        """A pipe or a device, which cannot be read twice."""
        try:
            return not stat.S_ISREG(self.path.stat().st_mode)
        except OSError as error:
            raise self.refusal(f"cannot read it: {error.strerror}") from error

    def forget_head(self) -> None:
        """Thousands of ranks would otherwise hold 64 KiB each."""
        self.__dict__.pop("head", None)

    def refusal(self, cause: str, remedy: str | None = None) -> InputError:
        return InputError(f"{display.storable(str(self.path))}: {cause}.", remedy)

    def cut_off(self, sign: str) -> InputError:
        return self.refusal(f"the file is cut off: {sign}", "Copy it again, or repeat the run.")

    @cached_property
    def head(self) -> str:
        """The start of the file, by which its format is recognised."""
        with self._open() as (stream, _):
            return stream.read(_HEAD_BYTES).decode("utf-8-sig", "replace")

    def content(self, limit_bytes: int = TEXT_LIMIT_BYTES) -> bytes:
        return b"".join(self._blocks(limit_bytes))

    def text(self, limit_bytes: int = TEXT_LIMIT_BYTES) -> str:
        return io.TextIOWrapper(
            io.BytesIO(self.content(limit_bytes)), "utf-8-sig", "replace"
        ).read()

    def json(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.text(RECORDS_LIMIT_BYTES), type=shape, strict=False)
        except msgspec.ValidationError as error:
            raise self.refusal(f"unexpected content: {error}") from error
        except (msgspec.DecodeError, RecursionError) as error:
            raise self.refusal(f"the file is cut off or damaged: {error}") from error

    def chunks(self) -> Iterator[bytes]:
        """Runs of whole lines. Only the last can lack its final line break."""
        rest = b""
        for block in self._blocks(STREAM_LIMIT_BYTES):
            end = block.rfind(b"\n") + 1
            if end:
                yield rest + block[:end]
                rest = b""
            rest += block[end:]
            if len(rest) > _LINE_LIMIT_BYTES:
                raise self.refusal(f"a line is longer than {display.size(_LINE_LIMIT_BYTES)}")
        if rest:
            yield rest

    def _blocks(self, limit_bytes: int) -> Iterator[bytes]:
        too_large = self.refusal(
            f"it holds more than {display.size(limit_bytes)}, the limit for this format",
            "Record or cut out a smaller part.",
        )
        with self._open() as (stream, raw):
            file_bytes = self.path.stat().st_size
            if file_bytes > limit_bytes:
                raise too_large
            unpacked = 0
            while block := stream.read(_CHUNK_BYTES):
                unpacked += len(block)
                done = min(raw.tell() / max(file_bytes, 1), 1.0)
                # A gzip file does not know its size past 4 GiB, so the rest is projected.
                projected = unpacked / done if unpacked > _ENOUGH_TO_PROJECT_BYTES else 0
                if unpacked > limit_bytes or projected > 1.1 * limit_bytes:
                    raise too_large
                if unpacked > _CHUNK_BYTES:
                    self._report(Progress(f"Reading {self.stem}", done))
                yield block

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes] | gzip.GzipFile, IO[bytes]]]:
        """The content, and the file beneath it."""
        try:
            with self.path.open("rb") as raw:
                is_packed = raw.peek(2).startswith(_GZIP_MAGIC)
                yield gzip.GzipFile(fileobj=raw) if is_packed else raw, raw
        except EOFError as error:
            raise self.cut_off("its gzip data ends early") from error
        except (gzip.BadGzipFile, zlib.error) as error:
            raise self.refusal(f"its gzip data is damaged: {error}") from error
        except OSError as error:
            raise self.refusal(f"cannot read it: {error.strerror}") from error


def file_holds(path: Path, content: bytes) -> bool:
    """False for a file that cannot be read."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            return mapped.find(content) >= 0
    except (OSError, ValueError):
        return False
