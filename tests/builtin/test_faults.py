"""Programs that fail or cannot be counted, and runs that are cut short."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from carmtui.analyzers.builtin import assemble, runtime, session
from carmtui.errors import MeasurementError
from tests.analyzers.programs import build
from tests.builtin.counting import Counted

NO_PTRACE = r"""
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
int main(int count, char **words) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    execv(words[1], words + 1);
}
"""
COUNT = "import sys; from tests.builtin.counting import Counted; Counted(*sys.argv[1:])"
ENVIRONMENT = {"PYTHONPATH": os.pathsep.join(sys.path), "PATH": os.defpath}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 3;", "status 3"),
        ("*(volatile int *)8 = 0;", "SIGSEGV"),
        ("abort();", "SIGABRT"),
        ('__asm__("int3");', "SIGTRAP"),
        ("if (fork()) return 1; pause();", "status 1"),
        ("syscall(158, 0x1001, 4096);", "gs segment"),
    ],
)
def test_a_failure_is_no_result(tmp_path, body, message):
    others = set(psutil.Process().children())
    with pytest.raises(MeasurementError, match=message):
        Counted(build(tmp_path, f"int main(void) {{ {body} }}", "-static"))
    assert set(psutil.Process().children()) <= others


def test_a_script_with_a_missing_interpreter_in_its_wrapper(tmp_path):
    with pytest.raises(MeasurementError, match="status 127"):
        Counted("sh", "-c", tmp_path / "absent")


def test_a_32_bit_child(tmp_path):
    (tmp_path / "old.s").write_text(".globl _start; _start: mov $1, %eax; int $0x80")
    program = build(tmp_path, tmp_path / "old.s", "-m32", "-nostdlib", "-static")
    try:
        subprocess.run([program], check=False)
    except OSError:
        expected = "exited with status"  # this kernel runs no such program
    else:
        expected = "old' is a 32-bit program"
    with pytest.raises(MeasurementError, match=expected):
        Counted("sh", "-c", program)


def test_forbidden_ptrace(tmp_path):
    sandbox, flag = build(tmp_path, NO_PTRACE), tmp_path / "ran"
    check = "from carmtui.analyzers import builtin; builtin.check(None)"
    for script in (check, COUNT):
        command = [sandbox, sys.executable, "-c", script, "touch", flag]
        errors = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True).stderr
        assert "ptrace, which is forbidden" in errors
        assert "ptrace_scope" in errors
    assert not flag.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_our_end_leaves_no_process(tmp_path, number):
    fifo = tmp_path / "started"
    os.mkfifo(fifo)
    script = f"trap '' INT; sleep 100 & sleep 100 & echo > {fifo}; while :; do :; done"
    command = [sys.executable, "-c", COUNT, "sh", "-c", script]
    with subprocess.Popen(
        command,
        env=ENVIRONMENT,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as ours:
        fifo.read_text()
        family = psutil.Process(ours.pid).children(recursive=True)
        ours.send_signal(number)
    assert len(family) == 3
    while any(map(is_alive, family)):
        time.sleep(0.01)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_library_caller_keeps_its_children_and_may_count_in_threads():
    descriptors = psutil.Process().num_fds()
    with subprocess.Popen(["sh", "-c", "exit 7"]) as other, ThreadPoolExecutor() as executor:
        outputs = executor.map(lambda word: Counted("echo", word).output, "abc")
        assert list(outputs) == [b"a\n", b"b\n", b"c\n"]
        assert other.wait() == 7
    assert psutil.Process().num_fds() == descriptors


def test_a_long_run_reports_progress(monkeypatch):
    monkeypatch.setattr(session, "_FIRST_REPORT_SECONDS", 0.01)
    events = []
    Counted("sleep", "0.1", report=events.append)
    assert "Still counting" in events[0].stage


def test_the_assembled_runtime_is_current():
    assert assemble.assemble() == {"code": runtime.CODE.hex(), "labels": runtime.LABELS}
