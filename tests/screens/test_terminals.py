"""The app as a process, in a real tmux and on a bare pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import shutil
import signal
import struct
import subprocess
import sys
import termios

import pytest

from carmtui.cluster.jobs import list_jobs
from carmtui.machine.detect import detect_machine
from tests.screens.driving import PATIENCE_S, solver, wait_for

COMMAND = (sys.executable, "-m", "carmtui")


class Terminal:
    def __init__(self, store, **environment):
        self.master, slave = pty.openpty()
        rows_and_columns = struct.pack("4H", 24, 80, 0, 0)
        fcntl.ioctl(slave, termios.TIOCSWINSZ, rows_and_columns)
        self.output = b""
        self.process = subprocess.Popen(
            [*COMMAND, "--store", store.path],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | environment,
            start_new_session=True,  # so no SIGHUP comes, as under nohup
        )
        os.close(slave)

    def type(self, keys, until):
        start = len(self.output)
        os.write(self.master, keys)
        while until not in self.output[start:]:
            assert select.select([self.master], [], [], PATIENCE_S)[0], self.output[start:]
            self.output += os.read(self.master, 1 << 16)


@pytest.fixture
def terminal(store):
    started = []

    def start(**environment):
        started.append(Terminal(store, **environment))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()


def test_a_plain_terminal_gets_ascii_without_colour_and_bad_bytes_do_no_harm(store, terminal):
    store.save(solver())
    plain = terminal(TERM="xterm", NO_COLOR="1", LC_ALL="C")
    plain.type(b"", until=b"DRAM 40.0 GB/s")
    plain.type(b"\xff\xc3j", until=b"stencil is under")
    plain.type(b"\xe2\x82" + b"2", until=b"Usable CPUs")
    plain.type(b"q", until=b"\x1b[?1049l")
    assert plain.process.wait(PATIENCE_S) == 0
    assert plain.output.isascii()
    codes = {
        int(n) for style in re.findall(rb"\x1b\[([\d;]+)m", plain.output) for n in style.split(b";")
    }
    assert codes <= {*range(10), 39, 49}  # bold, reverse and so on, and the default colours


def test_when_the_terminal_goes_away_the_app_ends_and_the_result_is_kept(store, terminal):
    lost = terminal(TERM="xterm-256color")
    lost.type(b"", until=b"No runs yet")
    lost.type(b"3", until=b"kernels")
    isa = detect_machine().isas[0].encode()
    lost.type(b"l\t\t", until=b"--test FP")
    lost.type(isa, until=b"--isa " + isa)
    lost.type(b"\r", until=b"Stop")
    wait_for(
        lambda: (
            (list_jobs(store) and list_jobs(store)[0].status().progress) or store.listing().entries
        )
    )
    os.close(lost.master)
    assert lost.process.wait(PATIENCE_S) == 128 + signal.SIGHUP
    wait_for(lambda: list_jobs(store)[0].status().finished)
    assert store.newest().complete


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_in_tmux_from_the_plot_to_an_exported_file(store, tmp_path):
    def tmux(*arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-L", f"carmtui-test-{os.getpid()}", *arguments]
        environment = os.environ | {"LC_ALL": "C.UTF-8"}
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", env=environment
        ).stdout

    def type_and_see(keys, text):
        tmux("send-keys", *keys)
        wait_for(lambda: text in tmux("capture-pane", "-p"))

    store.save(solver())
    tmux("new-session", "-d", "-x", "80", "-y", "24", *COMMAND, "--store", store.path)
    try:
        type_and_see([], "FMA 128 GFLOP/s")
        type_and_see(["Down", "Down"], "compute-bound")
        tmux("resize-window", "-x", "200", "-y", "60")
        type_and_see([], "Instruction mix")
        type_and_see(["e"], "solver-roofline.svg")
        type_and_see(["Enter"], "Wrote solver-roofline.svg")
        assert "FMA 128 GFLOP/s" in (tmp_path / "solver-roofline.svg").read_text()
        tmux("send-keys", "q")
        wait_for(lambda: not tmux("list-sessions"))
    finally:
        tmux("kill-server")
