"""A Slurm of two nodes that only this machine can reach.

It has no authentication, so it must never listen on a real network. Its daemons bind to
loopback. srun always listens on every address, so where the kernel allows it, all of it runs in
a network namespace that has nothing but loopback.
"""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import time

import psutil

NODES = ("node1", "node2")
TOOLS = ("slurmctld", "slurmd", "sbatch", "srun", "squeue", "scancel", "sinfo", "scontrol")
SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"

CONFIG = """\
ClusterName=private
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MpiDefault=pmix
MailProg=/bin/true
KillWait=10
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/%n
TmpFS={home}/%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/%n.log
SlurmdParameters=config_overrides
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs={cpus}
NodeName=node2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs={cpus}
PartitionName=main Nodes=ALL Default=YES
PartitionName=closed Nodes=ALL State=DOWN
"""


def missing():
    """Why it cannot run here, or None."""
    absent = [tool for tool in TOOLS if not shutil.which(tool, path=SEARCH_PATH)]
    if absent:
        return f"Slurm is not installed: no {absent[0]}"
    if not _can_isolate() and not _is_loopback(socket.gethostbyname(socket.gethostname())):
        return "slurmd binds to this host's own address, which is not loopback"
    return None


class PrivateSlurm:
    """Commands reach it when they are run with `prefix` and `env`."""

    def __init__(self, home):
        self.home = home
        self.prefix = []
        self.env = {"SLURM_CONF": str(home / "slurm.conf")}
        self.daemons = []
        self._namespace = None

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.daemons:
            self.run("scancel", f"--user={getpass.getuser()}")
            wait_for(lambda: not self.run("squeue", "--noheader").stdout, 30, required=False)
        for process in filter(None, (*reversed(self.daemons), self._namespace)):
            process.kill()
            process.wait()

    def run(self, *command):
        return subprocess.run(
            [*self.prefix, *command], env=os.environ | self.env, capture_output=True, text=True
        )

    def addresses(self):
        """Every address that the daemons listen on or talk to."""
        sockets = [c for d in self.daemons for c in psutil.Process(d.pid).net_connections()]
        lines = self.run("ss", "--no-header", "--tcp", "--udp", "--all", "-np").stdout.splitlines()
        ours = [line for line in lines if any(f"pid={d.pid}," in line for d in self.daemons)]
        return {c.laddr.ip for c in sockets} | {line.split()[4].rpartition(":")[0] for line in ours}

    def _start(self):
        host = socket.gethostname().partition(".")[0]
        if _can_isolate():
            host = "localhost"
            self._isolate()
        settings = {"host": host, "user": getpass.getuser(), "cpus": os.cpu_count()}
        config = CONFIG.format(home=self.home, ports=_free_ports(3), **settings)
        (self.home / "slurm.conf").write_text(config)
        for name in ("state", *NODES):
            (self.home / name).mkdir()
        self._spawn("slurmctld", "-D", "-c")
        for node in NODES:
            self._spawn("slurmd", "-D", "-N", node)
        idle = ("sinfo", "--noheader", "--partition=main", "--format=%D %t")
        wait_for(lambda: self.run(*idle).stdout == f"{len(NODES)} idle\n")
        assert all(map(_is_loopback, self.addresses())), self.addresses()

    def _isolate(self):
        # glibc resolves nothing for Slurm while 127.0.0.1 is the only address.
        loopback = "ip link set lo up && ip address add 127.0.0.2/8 dev lo"
        # `cat` holds the namespace until we end, however we end.
        setup = f"{loopback} && hostname localhost && echo && exec cat"
        self._namespace = subprocess.Popen(
            ["unshare", "--net", "--uts", "sh", "-c", setup],
            env={"PATH": SEARCH_PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._namespace.stdout.readline(), "the network namespace could not be set up"
        self.prefix = ["nsenter", f"--target={self._namespace.pid}", "--net", "--uts"]

    def _spawn(self, daemon, *arguments):
        program = shutil.which(daemon, path=SEARCH_PATH)
        command = [*self.prefix, "setpriv", "--pdeathsig=KILL", program, *arguments]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self.daemons.append(subprocess.Popen(command, env=os.environ | self.env, **quiet))


def wait_for(condition, timeout_s=120, required=True):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert result or not required, "waited in vain"
    return result


def _can_isolate():
    probe = ["unshare", "--net", "--uts", "ip", "link", "set", "lo", "up"]
    return subprocess.run(probe, env={"PATH": SEARCH_PATH}, capture_output=True).returncode == 0


def _is_loopback(address):
    return ipaddress.ip_address(address).is_loopback


def _free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports
