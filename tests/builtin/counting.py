"""Running a program under the engine, and adding up what it counted."""

import os
import subprocess
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from carmtui.analyzers import builtin
from carmtui.analyzers.backend import Settings
from carmtui.analyzers.cachesim.geometry import choose_hierarchy
from carmtui.analyzers.cachesim.simulation import Simulation
from carmtui.analyzers.costs import decoder
from carmtui.analyzers.launch import Launch
from carmtui.analyzers.program import find_program
from carmtui.events import ignore

PROGRAMS = Path(__file__).with_name("programs")


def cpu_has(flag):
    return flag in Path("/proc/cpuinfo").read_text().split()


def bare_output(*command):
    return subprocess.run(
        command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, env=os.environ, check=True
    ).stdout


class Counted:
    def __init__(self, *command, simulate=False, report=ignore):
        command = tuple(map(str, command))
        simulation = Simulation(choose_hierarchy("a64fx"), ignore) if simulate else nullcontext()
        with (
            tempfile.TemporaryFile() as output,
            Path(os.devnull).open() as null,
            simulation as self.simulation,
        ):
            streams = (null.fileno(), output.fileno(), 2)
            launch = Launch(command, find_program(command[0]), os.environ, *streams, Path())
            settings = Settings("cc", simulation=self.simulation)
            self.counts = builtin.count(lambda: nullcontext(launch), settings, report)
            output.seek(0)
            self.output = output.read()

    def instructions(self, region=None, module=None):
        """Each instruction that ran: its offset in the module, cost, executions and elements."""
        decode = decoder("x86_64")
        for tally in self.counts.tallies:
            if region is not None and region not in tally.regions:
                continue
            executions = dict(zip(tally.block_ids.tolist(), tally.executions.tolist(), strict=True))
            for number in executions.keys() | {number for number, _ in tally.elements}:
                block = self.counts.blocks[number]
                if module is None or block.module == str(module):
                    for each in decode(block.code):
                        elements = (
                            tally.elements[number, each.offset] if each.cost.per_element else 0
                        )
                        yield (
                            block.offset + each.offset,
                            each.cost,
                            executions.get(number, 0),
                            elements,
                        )

    def total(self, field, region=None, module=None):
        return sum(
            getattr(cost.fixed, field) * executions + getattr(cost.per_element, field, 0) * elements
            for _, cost, executions, elements in self.instructions(region, module)
        )

    def flops(self, region=None, module=None):
        return self.total("flops", region, module)

    def by_offset(self, module):
        executions, elements = Counter(), Counter()
        for offset, _, ran, counted in self.instructions(module=module):
            executions[offset] += ran
            elements[offset] += counted
        return +executions, +elements
