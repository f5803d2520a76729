"""All the images of a run. Programs that load the same library share its translation."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from carmtui.analyzers.blocks import Block
from carmtui.analyzers.builtin import snapshot
from carmtui.analyzers.builtin.archive import Archive
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.image import Image, VolatileImage, table_bytes
from carmtui.analyzers.builtin.pool import Pool
from carmtui.analyzers.builtin.scanning import Scanner
from carmtui.analyzers.builtin.snippets import DIRECT, Counters
from carmtui.analyzers.builtin.writer import Placement, Writer

WriterFactory = Callable[[Scanner, Placement, Counters, Catalogue], Writer]

_MIN_CODE_BYTES = 1 << 18
_CODE_PER_SOURCE_BYTE = 4
_WORTH_SAVING_BYTES = 1 << 13  # of new translations


class Library:
    def __init__(
        self, pool: Pool, catalogue: Catalogue, new_writer: WriterFactory, archive: Archive | None
    ) -> None:
        self._pool = pool
        self._catalogue = catalogue
        self._new_writer = new_writer
        self._archive = archive
        self._shared: defaultdict[tuple[str, int], list[Image]] = defaultdict(list)
        self._growth: dict[tuple[str | None, int], int] = {}
        self._saved_up_to: dict[Image, int] = {}

    def matching(self, source: Block, start: int, size: int, counters: Counters) -> Iterator[Image]:
        """The images that were made from exactly these bytes of a file."""
        assert source.module
        images = self._shared[source.module, source.offset]
        if not images and counters is DIRECT:
            self._load(source, start, size)
        for image in images:
            writer = image.writer
            is_portable = writer.is_portable and writer.placement.distance is not None
            fits = writer.counters is counters and (is_portable or writer.placement.start == start)
            if fits and not image.is_full and (writer.scanner.size, image.source) == (size, source):
                yield image

    def image_bytes(self, source: Block, size: int) -> int:
        code = max(_MIN_CODE_BYTES, _CODE_PER_SOURCE_BYTE * size)
        return table_bytes(size) + code * self._growth.get((source.module, source.offset), 1)

    def make_room(self, spent: Image) -> None:
        """The successor of a full image is larger."""
        if spent.is_full:
            window = (spent.source.module, spent.source.offset)
            self._growth[window] = 2 * self._growth.get(window, 1)

    def create(
        self,
        source: Block,
        size: int,
        placement: Placement,
        counters: Counters,
        kind: type[Image] = Image,
        image_bytes: int | None = None,
    ) -> Image:
        if source.module:  # one copy of the bytes serves all translations of a window
            siblings = self._shared[source.module, source.offset]
            source = next((each.source for each in siblings if each.source == source), source)
        piece = self._pool.allocate(image_bytes or self.image_bytes(source, size))
        writer = self._new_writer(Scanner(source.code, size), placement, counters, self._catalogue)
        image = kind(source, piece, self._pool.view(piece), writer, self._catalogue)
        if source.module and kind is Image:
            self._shared[source.module, source.offset].append(image)
            if counters is DIRECT and placement.distance is not None:
                self._saved_up_to[image] = writer.base
        return image

    def release(self, image: Image) -> None:
        image.users -= 1
        is_kept = image.source.module and not image.is_full and not isinstance(image, VolatileImage)
        if image.users == 0 and not is_kept:
            self._pool.free(image.piece)

    def save(self) -> None:
        """Keep what has grown for later runs. No process may be running."""
        for image, saved_up_to in self._saved_up_to.items():
            has_grown = image.writer.base - saved_up_to >= _WORTH_SAVING_BYTES
            if self._archive and has_grown and not image.is_full:
                taken = snapshot.take(image, self._pool, self._catalogue)
                self._archive.save(image.source.code, image.writer.scanner.size, taken)

    def _load(self, source: Block, start: int, size: int) -> None:
        if self._archive and (saved := self._archive.load(source.code, size)):
            placement = Placement(start, saved.distance)
            image = self.create(source, size, placement, DIRECT, image_bytes=saved.image_bytes)
            snapshot.restore(saved, image, self._catalogue)
            self._saved_up_to[image] = image.writer.base
