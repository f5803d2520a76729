"""The code cache. An image holds the translations of one window of the program's code.

It starts with a table that has, for each byte of the window, the place of the block that starts
there. The code follows. Images only grow, and one may serve many processes.
"""

import struct
from collections.abc import Callable

from carmtui.analyzers.blocks import Block
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.pool import Piece
from carmtui.analyzers.builtin.scanning import Scanner
from carmtui.analyzers.builtin.writer import Writer, signed

_JUMP = b"\xe9"
_patch = struct.Struct("<i").pack_into


class ImageSpent(Exception):
    """The image is full or out of date, and its window needs a new one."""


def table_bytes(window_size: int) -> int:
    return 4 * window_size


class Image:
    def __init__(
        self, source: Block, piece: Piece, memory: memoryview, writer: Writer, catalogue: Catalogue
    ) -> None:
        self.source = source
        self.piece = piece
        self.writer = writer
        self.is_full = False
        self.users = 0
        self._size = writer.scanner.size
        self.memory = memory
        self._words = memory.cast("i")  # each store to this is atomic
        self._new_counter: Callable[[Block, int, int], int] = (
            catalogue.add if source.module else catalogue.find_or_add
        )
        self.stubs: dict[int, int] = {}  # for targets without a translation
        self.waiting: dict[int, list[int]] = {}  # the ends of the jumps to each stub
        writer.base = table_bytes(self._size)

    def update(self, read: Callable[[int], bytes]) -> None:
        """Some compilers add to read-only code through /proc/self/mem, with no call that we see."""
        if not self.source.module and read(len(self.source.code)) != self.source.code:
            raise ImageSpent

    def entry(self, offset: int) -> int:
        """The place of the translation of the block at `offset`."""
        if not self._words[offset]:
            self._publish(self._translate_from(offset))
        return self._words[offset]

    def _translate_from(self, offset: int) -> dict[int, int]:
        writer, table, source, size = self.writer, self._words, self.source, self._size
        scan, new_counter = writer.scan, self._new_counter
        entries: dict[int, int] = {}
        writer.ahead = ahead = [offset]
        # What follows a call in generated code may not have been written yet.
        limit = writer.blocks_ahead if source.module else 1
        while ahead and len(entries) < limit:
            start: int | None = ahead.pop()
            falls_through = False
            while start is not None:
                if start >= size or start in entries or table[start]:
                    if falls_through:
                        writer.link(_JUMP, start)
                    break
                entries[start] = writer.base + len(writer.code)
                block = scan(start)
                start = writer.block(block, new_counter(source, start, block.end))
                falls_through = True
        return entries

    def _publish(self, entries: dict[int, int]) -> None:
        """Other threads may be running here, so code is complete before anything leads to it."""
        self._resolve_links(entries)
        self.append_code()
        words = self._words
        for offset, entry in entries.items():
            words[offset] = entry
        for offset in self.waiting.keys() & entries.keys():
            del self.stubs[offset]
            for end in self.waiting.pop(offset):
                words[end // 4 - 1] = entries[offset] - end

    def _resolve_links(self, entries: dict[int, int]) -> None:
        writer, table, size = self.writer, self._words, self._size
        code, base = writer.code, writer.base
        links, writer.links = writer.links, []
        for end, target in links:
            entry = entries.get(target) or (target < size and table[target])
            if not entry:
                entry = self.stubs.get(target) or self._add_stub(target)
                if (base + end) % 4 == 0:
                    self.waiting[target].append(base + end)
            _patch(code, end - 4, entry - base - end)

    def _add_stub(self, target: int) -> int:
        """A jump that leads on to a lookup, until it can be pointed at the translation."""
        writer = self.writer
        self.stubs[target] = stub = writer.place
        writer.patchable_jump(target)
        writer.links.pop()
        self.waiting[target] = [writer.place]
        writer.leave("lookup", signed(target))
        return stub

    def append_code(self) -> None:
        writer = self.writer
        start, end = writer.base, writer.place
        if end > len(self.memory):
            self.is_full = True
            raise ImageSpent
        self.memory[start:end] = writer.code
        writer.base = end
        writer.code.clear()


class VolatileImage(Image):
    """For code that may change without a system call. Each block checks itself, none is linked."""

    def __init__(
        self, source: Block, piece: Piece, memory: memoryview, writer: Writer, catalogue: Catalogue
    ) -> None:
        super().__init__(source, piece, memory, writer, catalogue)
        self._new_counter = catalogue.find_or_add
        self._versions: dict[int, int] = {}  # by counter

    def update(self, read: Callable[[int], bytes]) -> None:
        code = read(len(self.source.code))
        if len(code) < len(self.source.code):
            raise ImageSpent
        self.source = Block(self.source.module, self.source.offset, code)
        self.writer.scanner = Scanner(code, self._size)

    def entry(self, offset: int) -> int:
        writer = self.writer
        block = writer.scan(offset, writer.scanner.up_to_first_store(writer.scanner.scan(offset)))
        counter = self._new_counter(self.source, offset, block.end)
        if counter not in self._versions:
            self._versions[counter] = writer.place
            writer.ahead.clear()
            writer.check_unchanged(block, counter)
            if (following := writer.block(block, counter)) is not None:
                writer.link(_JUMP, following)
            self._resolve_links({})
            self.append_code()
        self._words[offset] = self._versions[counter]
        return self._versions[counter]

    def _resolve_links(self, entries: dict[int, int]) -> None:
        writer = self.writer
        for end, target in writer.links:
            _patch(writer.code, end - 4, len(writer.code) - end)
            writer.leave("lookup", signed(target))
        writer.links.clear()
