"""All the images of a run. Programs that load the same library share its translation."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from carmtui.analyzers.blocks import Block
from carmtui.analyzers.builtin import snippets
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.image import Image, VolatileImage, table_bytes
from carmtui.analyzers.builtin.pool import Pool
from carmtui.analyzers.builtin.scanning import Scanner
from carmtui.analyzers.builtin.writer import Placement, Writer

WriterFactory = Callable[[Scanner, Placement, snippets.Counters, Catalogue], Writer]

_MIN_CODE_BYTES = 1 << 18
_CODE_PER_SOURCE_BYTE = 4


class Library:
    def __init__(self, pool: Pool, catalogue: Catalogue, new_writer: WriterFactory) -> None:
        self._pool = pool
        self._catalogue = catalogue
        self._new_writer = new_writer
        self._shared: defaultdict[tuple[str, int], list[Image]] = defaultdict(list)
        self._growth: defaultdict[tuple[str | None, int], int] = defaultdict(lambda: 1)

    def matching(
        self, source: Block, start: int, size: int, counters: snippets.Counters
    ) -> Iterator[Image]:
        """The images that were made from exactly these bytes of this file."""
        for image in self._shared[source.module, source.offset] if source.module else ():
            writer = image.writer
            fits = writer.counters is counters and writer.scanner.size == size
            is_portable = writer.is_portable and writer.placement.distance is not None
            fits &= is_portable or writer.placement.start == start
            if fits and not image.is_full and image.source == source:
                yield image

    def image_bytes(self, source: Block, size: int) -> int:
        code = max(_MIN_CODE_BYTES, _CODE_PER_SOURCE_BYTE * size)
        return table_bytes(size) + code * self._growth[source.module, source.offset]

    def make_room(self, spent: Image) -> None:
        """The successor of a full image is larger."""
        if spent.is_full:
            self._growth[spent.source.module, spent.source.offset] *= 2

    def create(
        self,
        source: Block,
        size: int,
        placement: Placement,
        counters: snippets.Counters,
        is_volatile: bool,
    ) -> Image:
        piece = self._pool.allocate(self.image_bytes(source, size))
        writer = self._new_writer(Scanner(source.code, size), placement, counters, self._catalogue)
        kind = VolatileImage if is_volatile else Image
        image = kind(source, piece, self._pool.view(piece), writer, self._catalogue)
        if source.module and not is_volatile:
            self._shared[source.module, source.offset].append(image)
        return image

    def release(self, image: Image) -> None:
        image.users -= 1
        is_kept = image.source.module and not image.is_full and not isinstance(image, VolatileImage)
        if image.users == 0 and not is_kept:
            self._pool.free(image.piece)
