import subprocess

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from carmtui.analyzers.line_table import LineTable
from carmtui.analyzers.source_lines import source_lines
from carmtui.analyzers.symbols import Module, demangle
from tests.analyzers.programs import EXAMPLES, build

HEADER = """static APART double kernel(double *x, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    return sum;
}"""
MAIN = """#include "kernel.h"
double field[100];
int main(int argc, char **argv) { return kernel(field, argc); }"""


def addresses(program):
    lines = subprocess.check_output(["nm", "--defined-only", program], text=True).splitlines()
    return {name.partition(".")[0]: int(start, 16) for start, _, name in map(str.split, lines)}


@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5", "-gz", "-gsplit-dwarf", "separate"])
def test_names_files_and_lines(tmp_path, flag):
    (tmp_path / "kernel.h").write_text(HEADER)
    program = build(tmp_path, MAIN, *[flag] * flag.startswith("-"))
    at = addresses(program)
    if flag == "separate":
        for flags in ("--only-keep-debug app app.dbg", "-S --add-gnu-debuglink app.dbg app"):
            subprocess.run(["objcopy", *flags.split()], cwd=tmp_path, check=True)
    module = Module(str(program))
    assert module.function_starts(np.array([at["kernel"] + 4])) == [at["kernel"]]
    assert module.function_name(at["kernel"]) == "kernel"
    assert module.array_name(at["field"] + 799) == "field"
    assert source_lines(module, [at["kernel"], at["main"], at["field"]]) == {
        at["kernel"]: (str(tmp_path / "kernel.h"), 1),
        at["main"]: (str(tmp_path / "app.c"), 3),
    }


@pytest.mark.parametrize("compiler", ["cc", "aarch64-linux-gnu-gcc", "riscv64-linux-gnu-gcc"])
def test_line_tables_agree_with_pyelftools(tmp_path, compiler):
    program = build(tmp_path, EXAMPLES / "known_answers.c", "-O3", compiler=compiler)
    with program.open("rb") as file:
        elf = ELFFile(file)
        dwarf, table = elf.get_dwarf_info(), LineTable(elf)
        entries = (dwarf.line_program_for_CU(unit).get_entries() for unit in dwarf.iter_CUs())
        states = [entry.state for unit in entries for entry in unit if entry.state]
        ends = {state.address for state in states if state.end_sequence}
        expected = {(each.address, each.line) for each in states if each.address not in ends}
        found = {(row.address, row.line) for at, _ in expected for row in table.sequence_at(at)}
    assert len(expected) > 100
    assert {each for each in found if each[0] not in ends} == expected


def test_a_damaged_or_missing_file_has_no_names(tmp_path):
    (tmp_path / "cut").write_bytes(build(tmp_path, "int main() {}").read_bytes()[:3000])
    for name in ("cut", "app.c", "missing"):
        module = Module(str(tmp_path / name))
        assert module.function_name(int(module.function_starts(np.array([4200]))[0])) == name
        assert source_lines(module, [4200]) == {}


def test_demangling():
    assert demangle("_ZN3app5solveEPdi.isra.0") == "app::solve(double*, int)"
    assert demangle("__grid_MOD_relax") == "grid::relax"
    assert demangle("_Znonsense") == "_Znonsense"
