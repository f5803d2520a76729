"""The translated code of one process: which image serves which of its addresses."""

from typing import NamedTuple

from carmtui.analyzers.blocks import Block
from carmtui.analyzers.builtin import layout, snippets
from carmtui.analyzers.builtin.image import Image, VolatileImage
from carmtui.analyzers.builtin.library import Library
from carmtui.analyzers.builtin.mapper import Mapper
from carmtui.analyzers.builtin.maps import Mapping, Maps
from carmtui.analyzers.builtin.pool import Pool
from carmtui.analyzers.builtin.scanning import LONGEST_INSTRUCTION
from carmtui.analyzers.builtin.task import Task
from carmtui.analyzers.builtin.writer import Placement
from carmtui.errors import MeasurementError

_FILE_WINDOW_BYTES = 1 << 22
_GENERATED_WINDOW_BYTES = 1 << 16


class Window(NamedTuple):
    start: int
    end: int
    image: Image
    base: int  # the image's address
    slot: int  # in the directory


class Windows:
    def __init__(self, task: Task, pool: Pool, mapper: Mapper, library: Library) -> None:
        self.counters: snippets.Counters = snippets.DIRECT
        self._pool = pool
        self._mapper = mapper
        self._library = library
        self._open: list[Window] = []
        self._closed: list[Window] = []  # threads may still be in their images
        self._free_slots: list[int] = []
        self._piece = pool.allocate(layout.DIRECTORY_BYTES)
        self.directory = layout.Directory.from_buffer(pool.view(self._piece))
        self.directory_address = mapper.map(task, self._piece)

    def inherit(self, task: Task, parent: "Windows") -> None:
        """After a fork. The parent's other threads may have opened windows since."""
        self.counters, maps = parent.counters, Maps(task.tid)
        for start, end, image, base, _ in parent._open:
            mapping = maps.at(base)
            if mapping and mapping.offset + base - mapping.start == image.piece.offset:
                self._add(start, end, image, base)

    def holding(self, address: int) -> Window | None:
        """The window, open or closed, whose image has this address."""
        for window in self._open + self._closed:
            if 0 <= address - window.base < window.image.piece.size:
                return window
        return None

    def covering(self, task: Task, address: int) -> Window | None:
        """The window of one of the program's addresses; None if there is no code."""
        for window in self._open:
            if window.start <= address < window.end:
                return window
        return self._open_window(task, address)

    def overlapping(self, start: int, end: int) -> list[Window]:
        return [window for window in self._open if window.start < end and start < window.end]

    def close(self, window: Window) -> None:
        self.directory.windows[window.slot].end = 0
        self._open.remove(window)
        self._closed.append(window)

    def unmap_closed(self, task: Task) -> None:
        """Call when no thread can be in a closed window's image."""
        while self._closed:
            window = self._closed.pop()
            self._mapper.unmap(task, window.base, window.image.piece.size)
            self._free_slots.append(window.slot)
            self._library.release(window.image)

    def release(self) -> None:
        """The process has ended."""
        for window in self._open + self._closed:
            self._library.release(window.image)
        self._pool.free(self._piece)

    def _open_window(self, task: Task, address: int) -> Window | None:
        maps = Maps(task.tid)
        mapping = maps.at(address)
        if mapping is None or "x" not in mapping.permissions:
            return None
        start, end = self._bounds(mapping, address)
        following = maps.at(end)
        overhang = LONGEST_INSTRUCTION if following and "x" in following.permissions else 0
        code = task.read(start, end - start + overhang)
        end = min(end, start + len(code))
        if address >= end:
            return None
        offset = mapping.offset + start - mapping.start if mapping.module else start
        source = Block(mapping.module, offset, code)
        return self._add(start, end, *self._place(task, maps, mapping, source, start, end - start))

    def _bounds(self, mapping: Mapping, address: int) -> tuple[int, int]:
        is_file = mapping.module and not mapping.is_volatile
        size = _FILE_WINDOW_BYTES if is_file else _GENERATED_WINDOW_BYTES
        start = address - (address - mapping.start) % size
        end = min(start + size, mapping.end)
        for other in self.overlapping(start, end):  # the mapping has grown since
            if other.end <= address:
                start = max(start, other.end)
            else:
                end = min(end, other.start)
        return start, end

    def _place(
        self, task: Task, maps: Maps, mapping: Mapping, source: Block, start: int, size: int
    ) -> tuple[Image, int]:
        """Map an image for the window: if possible one that exists, and one within reach of it."""
        library, mapper, far = self._library, self._mapper, Placement(start, None)
        if mapping.module and not mapping.is_volatile:
            for image in library.matching(source, start, size, self.counters):
                distance = image.writer.placement.distance
                if distance is None:
                    return image, mapper.map(task, image.piece)
                base = start - distance
                if maps.has_room(base, image.piece.size) and mapper.map_at(task, image.piece, base):
                    return image, base
            for base in maps.places_near(start, library.image_bytes(source, size)):
                image = library.create(source, size, Placement(start, start - base), self.counters)
                if mapper.map_at(task, image.piece, base):
                    return image, base
        kind = VolatileImage if mapping.is_volatile else Image
        image = library.create(source, size, far, self.counters, kind)
        return image, mapper.map(task, image.piece)

    def _add(self, start: int, end: int, image: Image, base: int) -> Window:
        directory = self.directory
        slot = self._free_slots.pop() if self._free_slots else directory.count
        if slot == layout.MAX_WINDOWS:
            raise MeasurementError(
                f"The program runs code in more than {layout.MAX_WINDOWS:,} places in memory.",
                "Use another --backend.",
            )
        entry = directory.windows[slot]
        entry.start, entry.image = start, base
        entry.end = end  # last: other threads are reading
        directory.count = max(directory.count, slot + 1)
        image.users += 1
        self._open.append(Window(start, end, image, base, slot))
        return self._open[-1]
