"""`carmtui bench` as a user runs it. Few samples keep it quick; no figure is judged for speed."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from carmtui.cli.main import load_command
from carmtui.errors import StoreError
from carmtui.kernels.isas import ARCH_OF_ISA
from carmtui.machine.detect import detect_machine
from carmtui.store import Store
from tests import cross

MACHINE = detect_machine()
NARROWEST, WIDEST = MACHINE.isas[0], MACHINE.isas[-1]
QUICK = ("--test", "FP", "--isa", NARROWEST, "-nr", 2)
LAST_CPU = MACHINE.cpus[-1]
ON_LAST_CPU = ("taskset", "-c", str(LAST_CPU))


@pytest.fixture
def bench(carmtui):
    def run(*arguments, **options):
        result = carmtui("bench", *arguments, "--json", **options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


@contextmanager
def started(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_roofline_is_measured_stored_and_drawn(carmtui, store):
    result = carmtui("bench", "--isa", WIDEST, "-nr", 2, "--name", "node[/x]")
    assert result.returncode == 0, result.stderr
    run = store.newest()
    assert run.complete and run.name == run.machine.name == "node[/x]"
    assert run.command[:2] == ("carmtui", "bench")
    assert all(text in result.stdout for text in ("node[/x]", "DRAM", "Ridge", "Intensity"))
    assert {r.mix for r in run.roofs if r.level == "L1"} == {
        "2:1",
        "1:1",
        "load-only",
        "store-only",
    }
    for roof in run.roofs:
        assert roof.rate == max(roof.samples) and len(roof.samples) == 2
        assert roof.per_cycle == pytest.approx(roof.rate / roof.clock_ghz)
        assert roof.custom and not roof.emulated

    # Each set is in the level that it is named for.
    first_cpus = {kind.name: kind.cpus[0] for kind in run.machine.core_kinds}
    for roof in (r for r in run.roofs if r.level):
        own = run.machine.caches_of(first_cpus.get(roof.core_kind, MACHINE.cpus[0]))
        caches = {cache.level: cache.size_bytes for cache in own if cache.size_bytes}
        nearer = [
            size for level, size in caches.items() if level < roof.level or roof.level == "DRAM"
        ]
        assert roof.working_set_bytes >= 2 * max(nearer, default=0)
        assert roof.working_set_bytes <= caches.get(roof.level, 1 << 50) + sum(nearer)


def test_default_roofs_are_fit_for_verdicts(bench):
    roofs = bench("--test", "FP", "--isa", NARROWEST, "-p", "dp", "sp")["roofs"]
    assert {(roof["precision"], roof["custom"]) for roof in roofs} == {("dp", False), ("sp", False)}


def test_the_curve_and_its_files(bench, tmp_path):
    folder = tmp_path / "out"
    options = ("--dram_bytes", 1024, "--plot", "-out", folder, "--name", "../a/b")
    run = bench("--test", "MEM", "--isa", WIDEST, "-nr", 1, "--only_ld", *options)
    sizes = sorted({entry["working_set_bytes"] for entry in run["curve"]})
    assert (sizes[0], sizes[-1], run["roofs"]) == (4096, 1 << 20, [])
    assert {(entry["loads"], entry["stores"]) for entry in run["curve"]} == {(1, 0)}
    stem = f"_a_b_{run['id']}"
    names = {path.name for path in folder.iterdir()}
    assert names == {f"{stem}_memory_curve.csv", f"{stem}_curve.svg"}


def test_mixed_points_come_with_their_roofs(bench):
    run = bench(
        "--test", "mixedL1", "--isa", WIDEST, "-nr", 1, "--inst", "mul", "-fpldst", "1/2", 6
    )
    assert {(point["scope"], point["ai"]) for point in run["points"]} == {
        ("loop", 1 / 48),
        ("loop", 0.25),
    }
    assert {roof["op"] or roof["level"] for roof in run["roofs"]} == {"mul", "L1"}


def test_two_threads(bench):
    if len(MACHINE.cpus) < 2:
        pytest.skip("needs another CPU: only one is usable")
    assert {roof["threads"] for roof in bench(*QUICK, "-t", 1, 2)["roofs"]} == {1, 2}


def test_the_affinity_mask_is_obeyed(bench, carmtui):
    run = bench(*QUICK, prefix=ON_LAST_CPU)
    assert run["machine"]["cpus"] == [LAST_CPU] and run["conditions"]["cpus"] == str(LAST_CPU)
    refused = carmtui("bench", *QUICK, "--threads", 2, prefix=ON_LAST_CPU)
    assert refused.returncode == 2 and "Cannot run 2 threads" in refused.stderr


def test_a_busy_neighbour_marks_the_run(bench):
    with started(*ON_LAST_CPU, "sh", "-c", "while :; do :; done"):
        run = bench("--test", "FP", "--isa", NARROWEST, "-nr", 60, prefix=ON_LAST_CPU)
    assert run["noisy"] and all(roof["noisy"] for roof in run["roofs"])
    assert any("noisy" in note for note in run["notes"])


def test_the_clock_options(bench):
    (assumed, *_) = bench(*QUICK, "--no_freq_measure", "--freq", 2)["roofs"]
    assert assumed["per_cycle"] == assumed["gflops"] / 2
    (unknown, *_) = bench(*QUICK, "--no_freq_measure")["roofs"]
    assert unknown["clock_ghz"] is unknown["per_cycle"] is None
    assert "not the expected 0.01 GHz" in " ".join(bench(*QUICK, "--freq", 0.01)["notes"])


def test_verbosity(carmtui):
    silent, brief, full = (carmtui("bench", *QUICK, "-v", level) for level in (0, 1, 4))
    assert (silent.returncode, silent.stdout, silent.stderr) == (0, "", "")
    assert brief.stdout == "" and "Stored as run" in brief.stderr
    assert "1 thread" in full.stderr and "(kept)" in full.stderr and "GFLOP/s" in full.stdout


@pytest.mark.parametrize("compiler", ["missing", "failing"])
def test_without_a_working_compiler_nothing_is_stored(bench, carmtui, store, tmp_path, compiler):
    cc = script(tmp_path / "cc", 'exec cc "$@"')
    bench(*QUICK, "--cc", cc)  # leaves a binary in the cache
    cc.unlink()
    if compiler == "failing":
        script(cc, '[ "$1" = --version ] && exec cc "$@"; echo "licence expired" >&2; exit 3')
    result = carmtui("bench", *QUICK, "--cc", cc)
    assert result.returncode == 1
    assert ("licence expired" if compiler == "failing" else "not found") in result.stderr
    assert len(store.listing()[0]) == 1


def test_an_isa_that_the_assembler_lacks_is_skipped(bench, carmtui, tmp_path):
    file = f"{WIDEST.replace('.', '')}_dp.s"
    refusal = f'case "$*" in *{file}*) echo "Error: no such instruction"; exit 1;; esac'
    cc = script(tmp_path / "cc", f'{refusal}\nexec cc "$@"')
    run = bench("--test", "FP", "-nr", 1, "--cc", cc)
    assert {roof["isa"] for roof in run["roofs"]} == set(MACHINE.isas[:-1])
    assert any(WIDEST in note and "no such instruction" in note for note in run["notes"])
    alone = carmtui("bench", "--test", "L1", "--isa", WIDEST, "--cc", cc)
    assert alone.returncode == 1 and "no such instruction" in alone.stderr


@pytest.mark.parametrize(
    "isa", ["mmx", next(i for i, a in ARCH_OF_ISA.items() if a != MACHINE.arch)]
)
def test_an_unusable_isa_lists_the_usable_ones(carmtui, isa):
    result = carmtui("bench", "--isa", isa)
    assert result.returncode == 2 and ", ".join(MACHINE.isas) in result.stderr


def test_a_set_beyond_memory_is_refused(carmtui):
    result = carmtui("bench", "--test", "DRAM", "--isa", WIDEST, "--dram_bytes", 1 << 39)
    assert result.returncode == 2 and "512 TiB is beyond" in result.stderr


def test_an_unusable_store_is_reported_before_measuring(carmtui, tmp_path):
    (tmp_path / "file").touch()
    result = carmtui("bench", "--store", tmp_path / "file" / "store", "--cc", "no-such-compiler")
    assert result.returncode and "store" in result.stderr and "compiler" not in result.stderr


@pytest.mark.parametrize("verbose", ["0", "2"])
def test_a_full_disk_still_prints_the_roofs(monkeypatch, capsys, verbose):
    def save(store, run):
        raise StoreError("No space left on device.")

    monkeypatch.setattr(Store, "save", save)
    with pytest.raises(StoreError):
        load_command("bench").main([*map(str, QUICK), "-v", verbose], standalone_mode=False)
    assert "GFLOP/s" in capsys.readouterr().out


def test_nothing_is_run_from_the_temporary_directory(bench, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    scratch, log = tmp_path / "scratch", tmp_path / "log"
    scratch.mkdir()
    tracing = ("strace", "-f", "-e", "trace=execve", "-o", log)
    bench(*QUICK, prefix=tracing, env={"TMPDIR": str(scratch)})
    programs = re.findall(r'execve\("([^"]*)"', log.read_text())
    assert any(program.endswith("harness") for program in programs)
    assert not any(program.startswith(str(scratch)) for program in programs)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_finished_roofs(store, tmp_path, number):
    events = tmp_path / "events"
    options = ("--test", "FP", "-p", "dp", "sp", "-nr", 600, "--store", store.path)
    command = (sys.executable, "-m", "carmtui", "bench", *options, "--events", events)

    def as_in_a_terminal():
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it

    with started(*command, stdout=subprocess.PIPE, preexec_fn=as_in_a_terminal) as process:
        while not (events.exists() and "RoofMeasured" in events.read_text()):
            assert process.poll() is None
            time.sleep(0.01)
        children = psutil.Process(process.pid).children()
        os.killpg(process.pid, number)
        output, _ = process.communicate()
    run = store.newest()
    assert process.returncode == 130 and b"stopped early" in output
    assert run.roofs and not run.complete
    assert children and not any(child.is_running() for child in children)


def test_size_options_override_the_file_and_shape_the_sets(bench, tmp_path):
    (tmp_path / "a.conf").write_text("l1_cache=16\nl2_cache=256\nl3_cache=4096\n")
    dry_run = (tmp_path / "a.conf", "--dry-run", "--isa", NARROWEST, "-out", tmp_path, "--force")
    assert bench(*dry_run)["plan"][1:3] == [
        "  L1 sets a thread: 8 KiB of 16 KiB",
        "  L2 sets a thread: 32 KiB, 128 KiB of 256 KiB",
    ]
    assert bench(*dry_run, "-l1", 64, "-l2", 512)["plan"][1:3] == [
        "  L1 sets a thread: 32 KiB of 64 KiB",
        "  L2 sets a thread: 128 KiB, 256 KiB of 512 KiB",
    ]


def test_a_dry_run_writes_assembly_and_needs_no_compiler(carmtui, store, tmp_path):
    arguments = ("bench", "--dry-run", "--isa", "neon", "rvv0.7", "-out", tmp_path / "out")
    environment = {} if {"sve", "rvv1.0"} & set(MACHINE.isas) else {"CC": "no-such-compiler"}
    assert carmtui(*arguments, env=environment).returncode == 0
    assert "fmla" in (tmp_path / "out/neon_dp_fma.s").read_text()
    assert "th.vfadd" in (tmp_path / "out/rvv07_dp_add.s").read_text()
    assert not store.listing()[0]
    assert "--force" in carmtui(*arguments).stderr
    assert carmtui(*arguments, "--force").returncode == 0


@pytest.mark.parametrize(
    ("arch", "isas"),
    [("aarch64", ["armscalar", "neon", "sve"]), ("riscv64", ["riscvscalar", "rvv1.0"])],
)
def test_emulated_roofs_are_marked(bench, arch, isas):
    tools = ("--cc", cross.compiler(arch), "--emulator", " ".join(cross.emulator(arch, 32)))
    run = bench("--test", "mixedL1", "-l1", 32, "-fpldst", 2, "-nr", 1, *tools)
    assert (run["machine"]["arch"], run["machine"]["isas"]) == (arch, isas)
    assert {(r["isa"], r["emulated"], r["per_cycle"]) for r in run["roofs"]} == {
        (i, True, None) for i in isas
    }
    assert any("256 bits" in note for note in run["notes"])


def test_an_emulated_cpu_without_the_isa_refuses_it(carmtui):
    tools = ("--cc", cross.compiler("aarch64"), "--emulator", " ".join(cross.emulator("aarch64")))
    result = carmtui("bench", "--isa", "sve", *tools)
    assert result.returncode == 2 and "armscalar, neon" in result.stderr


def test_an_instruction_that_traps_is_skipped(bench):
    tools = ("--cc", cross.compiler("aarch64"), "--emulator", " ".join(cross.emulator("aarch64")))
    run = bench("--test", "FP", "--isa", "neon", "-p", "bf16", "sp", "-nr", 1, *tools)
    assert {roof["precision"] for roof in run["roofs"]} == {"sp"}
    assert "neon bf16 fma is skipped: this CPU lacks its instruction." in run["notes"]


def test_a_cross_compiler_needs_an_emulator(carmtui):
    arch = "riscv64" if MACHINE.arch == "aarch64" else "aarch64"
    result = carmtui("bench", "--cc", cross.compiler(arch))
    assert result.returncode == 2 and f"--emulator qemu-{arch}" in result.stderr
