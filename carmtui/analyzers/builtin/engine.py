"""One counting run, from the shared memory to the counts."""

from contextlib import closing

from carmtui.analyzers.blocks import BlockCounts
from carmtui.analyzers.builtin import runtime
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.library import Library
from carmtui.analyzers.builtin.pool import Pool
from carmtui.analyzers.builtin.session import run_traced
from carmtui.analyzers.builtin.space import Shared
from carmtui.analyzers.builtin.tracer import Tracer
from carmtui.analyzers.builtin.writer import Writer
from carmtui.analyzers.launch import Launch, check_exit
from carmtui.events import Report

_UNNAMED_REGION = {0: "roi"}
_DAEMON_NOTE = "The program left a daemon running. Its work after the program's end is not counted."


def count_blocks(launch: Launch, report: Report) -> BlockCounts:
    catalogue = Catalogue()
    with closing(Pool()) as pool:
        first = pool.allocate(len(runtime.CODE))
        pool.view(first)[: len(runtime.CODE)] = runtime.CODE
        shared = Shared(pool, catalogue, Library(pool, catalogue, Writer), dict(_UNNAMED_REGION))
        tracer = Tracer(shared, first)
        check_exit(launch, run_traced(launch, tracer, report))
    blocks, tallies = catalogue.tallies(tracer.family.sums.by_regions())
    return BlockCounts("x86_64", list(blocks), tallies, (_DAEMON_NOTE,) if tracer.daemons else ())
