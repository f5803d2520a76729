"""One counting run, from the shared memory to the counts."""

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from carmtui.analyzers.blocks import BlockCounts
from carmtui.analyzers.builtin import runtime
from carmtui.analyzers.builtin.archive import Archive
from carmtui.analyzers.builtin.counters import Catalogue
from carmtui.analyzers.builtin.family import Family
from carmtui.analyzers.builtin.library import Library
from carmtui.analyzers.builtin.pool import Pool
from carmtui.analyzers.builtin.session import run_traced
from carmtui.analyzers.builtin.space import Shared
from carmtui.analyzers.builtin.tracer import Tracer
from carmtui.analyzers.builtin.writer import Writer
from carmtui.analyzers.launch import Launch, check_exit
from carmtui.events import Report, ignore

if TYPE_CHECKING:
    from carmtui.analyzers.cachesim.simulation import Simulation

_UNNAMED_REGION = {0: "roi"}
_DAEMON_NOTE = "The program left a daemon running. Its work after the program's end is not counted."


def count_blocks(launch: Launch, report: Report) -> BlockCounts:
    catalogue, archive = Catalogue(), Archive()
    with closing(Pool()) as pool:
        library = Library(pool, catalogue, Writer, archive)
        shared = Shared(pool, catalogue, library, dict(_UNNAMED_REGION), is_simulated=False)
        family = _run(launch, shared, runtime.CODE, report)
        library.save()
    archive.trim()
    return _counts(family, catalogue)


def count_and_simulate(launch: Launch, simulation: "Simulation", compiler: str) -> BlockCounts:
    from carmtui.analyzers.builtin.simulator import Sites, with_simulator
    from carmtui.analyzers.builtin.tracing import TracingWriter

    catalogue, sites = Catalogue(), Sites()
    with closing(Pool()) as pool:
        library = Library(pool, catalogue, partial(TracingWriter, sites), archive=None)
        shared = Shared(pool, catalogue, library, dict(_UNNAMED_REGION), is_simulated=True)
        # The simulation reports its own progress.
        family = _run(launch, shared, with_simulator(simulation, compiler), ignore)
    counts = _counts(family, catalogue)
    block_ids = {block: number for number, block in enumerate(counts.blocks)}
    simulation.collect(sites.locator(catalogue, block_ids, family.sums.by_key()))
    return counts


def _run(launch: Launch, shared: Shared, code: bytes, report: Report) -> Family:
    first = shared.pool.allocate(len(code))
    shared.pool.view(first)[: len(code)] = code
    tracer = Tracer(shared, first)
    check_exit(launch, run_traced(launch, tracer, report))
    return tracer.family


def _counts(family: Family, catalogue: Catalogue) -> BlockCounts:
    blocks, tallies = catalogue.tallies(family.sums.by_regions())
    return BlockCounts("x86_64", blocks, tallies, (_DAEMON_NOTE,) if family.has_daemons else ())
