"""The arrangements that are tried for a mix. Which is fastest differs by core and by level."""

from carmtui.kernels.dialect import MAX_STREAMS
from carmtui.kernels.spec import Pattern, Stream


def patterns(loads: int, stores: int, streaming: bool = False) -> list[Pattern]:
    """In each, a pass loads a byte at most once and stores it at most once.

    `streaming` adds those whose stores bypass the caches, as memset's and memcpy's do.
    """
    if not stores:
        # More streams keep more of the prefetcher busy.
        return [Pattern((Stream(loads, loaded=True),) * count) for count in (1, 2, MAX_STREAMS)]
    written = Stream(stores, stored=True)
    apart = (*_read(loads), written)
    found = [Pattern(apart)]
    if loads:
        # A store to a line that was just loaded need not fetch that line.
        both = min(loads, stores)
        rest = (Stream(stores - both, stored=True),) if stores > both else _read(loads - both)
        in_place = (*rest, Stream(both, loaded=True, stored=True))
        found.insert(0, Pattern(in_place))
        if 2 * len(in_place) <= MAX_STREAMS:
            found.append(Pattern(in_place * 2))
    else:
        found.append(Pattern((written, written)))
    return [*found, Pattern(apart, streaming=True)] if streaming else found


def _read(vectors: int) -> tuple[Stream, ...]:
    """Up to two streams that load so many vectors between them."""
    halves = (vectors - vectors // 2, vectors // 2)
    return tuple(Stream(half, loaded=True) for half in halves if half)
