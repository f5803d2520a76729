import os
import subprocess
import sys
from pathlib import Path

import pytest

from carmtui.analyzers import steps
from carmtui.analyzers.launch import launching
from carmtui.analyzers.options import AnalyzeOptions
from carmtui.events import ignore


@pytest.fixture
def analyze():
    """The steps of an analysis, short of the roofs."""

    def analyze(backend, *command, report=ignore):
        options = AnalyzeOptions(command=tuple(map(str, command)), backend=backend)
        steps.choose_backend(options)
        with launching(options.command) as launcher:
            timing = steps.time_program(launcher, ignore)
            return steps.count_program(options, backend, launcher, timing, report)

    return analyze


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a Python script on the PATH under a tool's name. Gives the arguments of its calls."""

    def stand_in(name, body):
        folder, log = tmp_path / "bin", tmp_path / "calls"
        folder.mkdir()
        (folder / name).write_text(
            f"#!{sys.executable} -S\nimport gzip, os, subprocess, sys\nwords = sys.argv[1:]\n"
            f"print(*words, sep='\\0', file=open({str(log)!r}, 'a'), flush=True)\n"
            "def value(option): return words[words.index(option) + 1]\n"
            "status = subprocess.call(words[words.index('--') + 1:])\n"
            f"{body}\nsys.exit(status)\n"
        )
        (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        return lambda: [line.split("\0") for line in log.read_text().splitlines()]

    return stand_in


@pytest.fixture
def compile_c(tmp_path):
    def compile_c(text, *flags):
        (tmp_path / "app.c").write_text(text)
        subprocess.run(["cc", "app.c", "-o", "app", *flags], cwd=tmp_path, check=True)
        return tmp_path / "app"

    return compile_c


@pytest.fixture(scope="session")
def fake_counters_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("counters") / "fake_counters.so"
    text = Path(__file__).with_name("fake_counters.c")
    subprocess.run(["cc", "-shared", "-fPIC", text, "-o", library, "-ldl"], check=True)
    return library


@pytest.fixture
def fake_counters(fake_counters_library, monkeypatch):
    trial = subprocess.run(["sh", "-c", "perf stat -e page-faults:u true"], capture_output=True)
    if trial.returncode:
        pytest.skip("perf is absent, or even software counters are forbidden")
    monkeypatch.setenv("LD_PRELOAD", str(fake_counters_library))
