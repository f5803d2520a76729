"""Which regions a thread's work belongs to.

A back end counts each thread apart for each `Context`, and asks `attribute` after the run. Work
always belongs to the regions that its own thread has open. The question is which of those open on
the threads that created it, which are on offer, also hold it.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

# A thread that does less than this share of the work under its region only waits for the others.
_WAITING_SHARE = 0.05


_POOLS = re.compile(r"lib.*(blas|blis|mkl|tbb|[gi]omp).*|libomp.*")
_SYSTEM = re.compile(r"(libc|libm|libpthread|libgcc_s|libstdc\+\+|ld)[-.].*|\[vdso\]")


class Opening(NamedTuple):
    name: str
    parallel: bool  # opened inside an OpenMP parallel section


Offer = tuple[int, Opening]  # a thread, and a region that is open on it


class Context(NamedTuple):
    own: frozenset[Opening] = frozenset()
    offered: frozenset[Offer] = frozenset()  # by the thread's creator, that one's creator, ...


class History(NamedTuple):
    born_in: frozenset[str]  # the regions on offer when the thread was created
    work: Mapping[Context, int]  # block executions


def attribute(threads: Mapping[int, History]) -> dict[tuple[int, Context], frozenset[str]]:
    """The names of the regions that hold what each thread did in each of its contexts."""
    judge = _Judge(threads)
    return {
        (thread, context): frozenset(opening.name for opening in context.own)
        | {offer[1].name for offer in context.offered if judge.holds(offer, thread, context)}
        for thread, history in threads.items()
        for context in history.work
    }


def is_pool_worker(modules: Iterable[str | None]) -> bool:
    """Whether a thread that has run these modules only serves the callers of a threaded library."""
    names = {(module or "").rpartition("/")[2] for module in modules}
    names = {name for name in names if not _SYSTEM.fullmatch(name)}
    return bool(names) and all(map(_POOLS.fullmatch, names))


class _Judge:
    def __init__(self, threads: Mapping[int, History]) -> None:
        self._threads = threads
        # For each thread and region that it opened: the contexts in which that was open.
        self._inside: dict[tuple[int, str], list[Context]] = {}
        self._offered_work: dict[Offer, int] = {}
        for thread, history in threads.items():
            for context, work in history.work.items():
                for opening in context.own:
                    self._inside.setdefault((thread, opening.name), []).append(context)
                for offer in context.offered:
                    self._offered_work[offer] = self._offered_work.get(offer, 0) + work

    def holds(self, offer: Offer, thread: int, context: Context) -> bool:
        _, region = offer
        if (thread, region.name) in self._inside:
            return False  # the thread marks its share of this region itself
        if region.name in self._threads[thread].born_in:
            return True
        if region.parallel:
            return False
        return not context.own or any(self._encloses(offer, thread, own) for own in context.own)

    def _encloses(self, offer: Offer, thread: int, inner: Opening) -> bool:
        """Whether a worker's region is nested in the offered one, rather than beside it."""
        if inner.parallel:
            return True
        opener, region = offer
        contexts = self._inside.get((opener, region.name), [])
        if {inner in context.own for context in contexts} == {True, False}:
            return True  # the opener nests the two in the same way
        own_work = sum(self._threads[opener].work[context] for context in contexts)
        only_waits = own_work < _WAITING_SHARE * self._offered_work[offer]
        return only_waits and all(
            offer in each.offered for each in self._inside[thread, inner.name]
        )
