"""Counts and results of generated programs, in each way that the engine translates."""

import subprocess
from collections import Counter

import pytest

from tests.builtin.counting import Counted, bare_output
from tests.builtin.generated import Generator, single_step

STORM_INSTRUCTIONS = 30_000_000
LINKING = {
    "near": ("-static-pie",),
    "low": ("-static",),
    "far": ("-static", "-Wl,-Ttext-segment=0xC0000000"),
    "writable": ("-static", "-Wl,-N,--no-warn-rwx-segments"),
}


def assemble(folder, source, linking):
    (folder / "app.s").write_text(source)
    command = ["cc", "-nostdlib", *LINKING[linking], "app.s", "-o", "app"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "app"


@pytest.mark.parametrize("linking", LINKING)
@pytest.mark.parametrize("seed", range(8))
def test_counts_equal_single_stepping(tmp_path, seed, linking):
    source = Generator(f"{seed}{linking}").program(is_marked=seed % 2)
    program = assemble(tmp_path, source, linking)
    counted = Counted(program, simulate=seed >= 6)
    assert counted.output == bare_output(program)
    assert counted.by_offset(program)[0] == single_step(program)


@pytest.mark.parametrize("linking", LINKING)
@pytest.mark.parametrize("seed", range(3))
def test_a_storm_of_signals_changes_nothing(tmp_path, seed, linking):
    def run(rounds, interval_us):
        generator = Generator(f"{seed}{linking}", makes_syscalls=False)
        source = generator.program(rounds, interval_us, is_marked=seed == 1)
        program = assemble(tmp_path, source, linking)
        counted = Counted(program, simulate=seed == 2)
        executions, elements = counted.by_offset(program)
        code = program.read_bytes()
        handler = code.rindex(bytes.fromhex("90c3b80f000000"))
        # A system call that is interrupted before it starts is counted again.
        kept = {at: n for at, n in executions.items() if at < handler and code[at + 1] != 5}
        return (counted.output, Counter(kept), elements), executions[handler]

    (_, once, _), _ = run(1, 0)
    rounds = 1 + STORM_INSTRUCTIONS // once.total()
    quiet, _ = run(rounds, 0)
    stormy, handled = run(rounds, 50)
    assert stormy == quiet
    assert handled > 0
