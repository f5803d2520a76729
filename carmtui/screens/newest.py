"""The run that the app opens on."""

import os
import sys
from collections.abc import Callable

import msgspec

from carmtui.errors import CarmError, InputError
from carmtui.model.run import Run
from carmtui.store import Store


class Newest(msgspec.Struct, frozen=True):
    run: Run | None
    problems: list[str]  # one for each file that cannot be read


def read_newest(store: Store) -> Newest:
    """The newest run that can be read."""
    try:
        entries, damaged = store.listing()
    except CarmError as error:
        return Newest(None, [error.cause])
    problems = [error.cause for error in damaged]
    for entry in entries:
        try:
            return Newest(store.load(entry.id), problems)
        except InputError as error:
            problems.append(error.cause)
    return Newest(None, problems)


def read_newest_ahead(store: Store) -> Callable[[], Newest]:
    """Start reading in a child, and return what waits for it. Call it before any thread starts.

    Loading Arrow takes as long as loading Textual, and so the two overlap.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.close(reader)
            sys.modules["numpy"] = None  # type: ignore[assignment]  # half of Arrow's start-up
            with os.fdopen(writer, "wb") as pipe:
                pipe.write(msgspec.msgpack.encode(read_newest(store)))
        finally:
            os._exit(0)
    os.close(writer)

    def collect() -> Newest:
        with os.fdopen(reader, "rb") as pipe:
            packed = pipe.read()
        os.waitpid(child, 0)
        return msgspec.msgpack.decode(packed, type=Newest) if packed else read_newest(store)

    return collect
