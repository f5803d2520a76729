"""Every run of the program starts as it would from the user's shell, and ends with us."""

import os
import pty
import signal
import subprocess
import sys
import time

import psutil
import pytest

from carmtui.analyzers.launch import launching, run
from carmtui.errors import InputError, MeasurementError
from tests.analyzers.programs import build, timed

TWICE = """
import sys
from carmtui.analyzers.launch import launching, run, run_timed
with launching(sys.argv[1:]) as launcher:
    for how in (run_timed, run):
        with launcher() as launch:
            how(launch)
"""
RUN_TWICE = [sys.executable, "-c", TWICE]


def twice(script, folder, **options):
    """What a shell script printed in each of its two runs."""
    command = [*RUN_TWICE, "sh", "-c", f"({script}) >> log; echo = >> log"]
    subprocess.run(command, cwd=folder, check=True, timeout=60, **options)
    return (folder / "log").read_text().split("=\n")[:2]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_input_from_a_pipe(tmp_path):
    data = os.urandom(3_000_000)
    first, second = twice("cksum", tmp_path, input=data)
    assert first == second == subprocess.check_output("cksum", input=data).decode()


def test_input_from_the_middle_of_a_file(tmp_path):
    (tmp_path / "input").write_text("skip\nkeep\n")
    with (tmp_path / "input").open("rb", buffering=0) as file:
        file.seek(5)
        assert twice("test -f /dev/stdin && cat", tmp_path, stdin=file) == ["keep\n"] * 2


def test_endless_input(tmp_path):
    with subprocess.Popen(["seq", "inf"], stdout=subprocess.PIPE) as source:
        assert (
            twice("head -n 100000 | tail -n 1", tmp_path, stdin=source.stdout) == ["100000\n"] * 2
        )
        source.kill()


def test_input_that_is_never_closed(tmp_path):
    reader, writer = os.pipe()
    os.write(writer, b"one\n")
    assert twice("head -n 1", tmp_path, stdin=reader) == ["one\n"] * 2
    os.close(reader), os.close(writer)


def test_a_program_that_ignores_its_input_leaves_it_to_the_shell():
    script = 'seq 3 | while read n; do "$@" echo $n; done'
    assert subprocess.check_output(["sh", "-c", script, "-", *RUN_TWICE]) == b"1\n2\n3\n"


def test_input_from_a_terminal(tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"tpy\x7f\x7fyped\n\x04more\n")
    assert twice("test -t 0 && cat && head -n 1", tmp_path, stdin=terminal) == ["typed\nmore\n"] * 2
    os.close(keyboard), os.close(terminal)


def test_closed_input_and_other_descriptors(tmp_path):
    (tmp_path / "file").write_text("file\n")
    script = '"$@" sh -c \'cat - "$1" /dev/fd/4 >> log; cat <&4 >> log\' - <(echo pipe) 4< file <&-'
    subprocess.run(["bash", "-c", script, "-", *RUN_TWICE], cwd=tmp_path, check=True)
    assert (tmp_path / "log").read_text() == "pipe\nfile\nfile\n" * 2


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8"}])
def test_the_program_starts_as_from_a_shell(tmp_path, locale):
    script = (
        'printf "[%s]" "$@"; env; pwd; umask; ulimit -a; ls /proc/self/fd;'
        "grep -E '^(SigBlk|SigIgn|Cpus_allowed):' /proc/self/status"
    )
    command = [b"sh", b"-c", script.encode(), b"-", b"a b", b"", b"$HOME", b"--help", b"\xff"]
    environment = {"PATH": os.environ["PATH"], "ODD": "\udcff\n", **locale}
    bare, ours = (
        subprocess.check_output([*prefix, *command], env=environment, cwd=tmp_path, input=b"")
        for prefix in ([], RUN_TWICE)
    )
    assert ours == bare  # and so its output is shown once


def test_background_work_is_timed_and_a_daemon_is_not_waited_for(tmp_path):
    timing = timed("sh", "-c", "sleep 0.3 &")
    assert timing.time_s >= 0.3
    assert "wait" in timing.notes[0]
    timed("sh", "-c", f"setsid sleep 600 >/dev/null 2>&1 & echo $! > {tmp_path}/pid")
    daemon = psutil.Process(int((tmp_path / "pid").read_text()))
    assert daemon.name() in ("sleep", "setsid")
    daemon.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_us(tmp_path, number):
    script = "sleep 600 & sleep 600 & kill -STOP $!; touch ready; wait"
    with subprocess.Popen(
        [*RUN_TWICE, "sh", "-c", script],
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as ours:
        wait_until((tmp_path / "ready").exists)
        tree = psutil.Process(ours.pid).children(recursive=True)
        ours.send_signal(number)

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(tree) >= 4
    wait_until(lambda: all(map(has_ended, tree)))


def test_a_failure_in_the_second_run_shows_its_hidden_output(tmp_path):
    with launching(["mkdir", str(tmp_path / "once")]) as launcher:
        with launcher() as launch:
            run(launch)
        with pytest.raises(MeasurementError, match=r"(?s)counting run.*once.*run twice"):  # noqa: SIM117
            with launcher() as launch:
                run(launch)


def test_programs_that_cannot_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    elf = build(tmp_path, "int main() {}").read_bytes()
    files = {
        "old": elf[:4] + b"\x01" + elf[5:],
        "foreign": elf[:18] + b"\x15\x00" + elf[20:],
        "text": b"echo hello\n",
        "empty": b"",
        "dos": b"#!/bin/sh\r\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(0o755)
    for name, message in {
        "./missing": "not found",
        "": "not found",
        "x" * 5000: "not found",
        "ls -l": "separate words",
        "A=1": "env NAME",
        "app": r"\./app",
        "./app.c": "not executable",
        ".": "directory",
        "./old": "32-bit",
        "./foreign": "another architecture",
        "./text": "#!",
        "./empty": "#!",
        "./dos": r"interpreter '/bin/sh\\r'",
    }.items():
        with pytest.raises(InputError, match=message):
            timed(name)
