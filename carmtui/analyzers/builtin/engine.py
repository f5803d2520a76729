"""One counting run, from the shared memory to the counts."""

from contextlib import closing
from functools import partial

from carmtui.analyzers.backend import Settings
from carmtui.analyzers.blocks import BlockCounts
from carmtui.analyzers.builtin import runtime
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.family import Family
from carmtui.analyzers.builtin.library import Library, WriterFactory
from carmtui.analyzers.builtin.pool import Pool
from carmtui.analyzers.builtin.session import run_traced
from carmtui.analyzers.builtin.space import Shared
from carmtui.analyzers.builtin.tracer import Tracer
from carmtui.analyzers.builtin.writer import Writer
from carmtui.analyzers.launch import Launch, check_exit
from carmtui.events import Report, ignore

_UNNAMED_REGION = {0: "roi"}
_DAEMON_NOTE = "The program left a daemon running. Its work after the program's end is not counted."


def count_blocks(launch: Launch, settings: Settings, report: Report) -> BlockCounts:
    catalogue = Catalogue()
    if settings.simulation is None:
        return _counts(_run(launch, runtime.CODE, Writer, catalogue, report), catalogue)

    from carmtui.analyzers.builtin.simulator import Sites, with_simulator
    from carmtui.analyzers.builtin.tracing import TracingWriter

    sites, code = Sites(), with_simulator(settings.simulation, settings.compiler)
    # The simulation reports its own progress.
    family = _run(launch, code, partial(TracingWriter, sites), catalogue, ignore)
    counts = _counts(family, catalogue)
    block_ids = {block: number for number, block in enumerate(counts.blocks)}
    settings.simulation.collect(sites.locator(catalogue, block_ids, family.sums.by_key()))
    return counts


def _run(
    launch: Launch, code: bytes, new_writer: WriterFactory, catalogue: Catalogue, report: Report
) -> Family:
    with closing(Pool()) as pool:
        first = pool.allocate(len(code))
        pool.view(first)[: len(code)] = code
        library = Library(pool, catalogue, new_writer)
        tracer = Tracer(Shared(pool, catalogue, library, dict(_UNNAMED_REGION)), first)
        check_exit(launch, run_traced(launch, tracer, report))
    return tracer.family


def _counts(family: Family, catalogue: Catalogue) -> BlockCounts:
    blocks, tallies = catalogue.tallies(family.sums.by_regions())
    return BlockCounts("x86_64", blocks, tallies, (_DAEMON_NOTE,) if family.has_daemons else ())
