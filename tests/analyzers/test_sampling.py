"""Both samplers, against the program's own CPU clocks."""

import ast
import subprocess
import sys

import pytest

from carmtui.analyzers import sampled
from carmtui.analyzers.native.records import Hits
from carmtui.analyzers.sampled import Spot
from tests.analyzers.programs import build

FORBID_PERF = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
int main(int argc, char **argv) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {4, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 1;
    return execvp(argv[1], argv + 1);
}"""
SECONDS_BY_FUNCTION = """
import collections, sys
import numpy as np
from carmtui.analyzers.symbols import Module
from tests.analyzers.programs import timed
timing = timed("sh", "-c", sys.argv[1] + " >&2; true")
module, seconds = Module(sys.argv[1]), collections.Counter()
for site, hits in timing.profile.items():
    if site.module == module.path:
        start = module.function_starts(module.addresses(np.array([site.offset])))[0]
        seconds[module.function_name(int(start))] += hits.thread_s
print((dict(seconds), timing.time_s))
"""
BUSY = """
#include <signal.h>
#define BURN(s) while (seconds(CLOCK_THREAD_CPUTIME_ID) < s) ADD(200000)
static volatile int signals;
static void on_signal(int number) { signals++; }
APART void *in_thread(void *unused) { BURN(0.2); return 0; }
APART void in_child(void) { BURN(0.2); }
static void *nothing(void *unused) { return 0; }
int main() {
    pthread_t thread;
    int status;
    pthread_create(&thread, 0, in_thread, 0);
    pthread_join(thread, 0);
    if (!fork()) { in_child(); exit(7); }
    wait(&status);
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 50000; i++) raise(SIGUSR1);
    for (int i = 0; i < 200; i++) pthread_create(&thread, 0, nothing, 0), pthread_join(thread, 0);
    return signals != 50000 || WEXITSTATUS(status) != 7 || usleep(50000);
}"""


@pytest.mark.parametrize("is_perf_forbidden", [False, True])
def test_threads_and_children_are_sampled_unharmed(tmp_path, is_perf_forbidden, pytestconfig):
    prefix = [build(tmp_path, FORBID_PERF, name="forbid.c")] * is_perf_forbidden
    command = [*prefix, sys.executable, "-c", SECONDS_BY_FUNCTION, build(tmp_path, BUSY)]
    printed = subprocess.check_output(command, text=True, cwd=pytestconfig.rootpath)
    seconds, time_s = ast.literal_eval(printed)
    assert 0.1 < seconds["in_thread"] < time_s
    assert 0.1 < seconds["in_child"] < time_s


def spot(lane, samples, beside):
    return Spot(0, lane, Hits(samples, samples / 1000, samples / 1000 / beside))


def test_wall_time_of_threads():
    side_by_side = [spot(lane, 100, beside=4) for lane in range(4)]
    in_turns = [spot(lane, 100, beside=1) for lane in range(4)]
    beside_other_work = [spot(0, 100, beside=4)]
    assert sampled.wall_time_s(side_by_side) == pytest.approx(0.1)
    assert sampled.wall_time_s(in_turns) == pytest.approx(0.4)
    assert sampled.wall_time_s(beside_other_work) == pytest.approx(0.1)
    assert sampled.wall_time_s([spot(0, 5, beside=1)]) is None


def test_only_threads_with_real_work_count():
    assert sampled.workers([1000, 1, 1, 0]) == 1
    assert sampled.workers([1000, *[30] * 63]) == 64
    assert sampled.workers([]) == 1
