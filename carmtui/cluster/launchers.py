"""Finding the programs in a launcher's command line, so that a wrapper can go before each."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from carmtui.errors import InputError

_LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|prterun|srun)([._-][\w.-]+)?")
_SCRIPT_SUFFIXES = (".sh", ".py")
_PREFIX_COMMANDS = {"env", "nice", "nohup", "numactl", "salloc", "taskset", "time", "timeout"}
_DIRECTORY_OPTION = re.compile(r"-D|--?(wd|chdir)")
_NEXT_PROGRAM = ":"
_REMEDY = "Put carmtui after the launcher instead: LAUNCHER ... carmtui analyze -- PROGRAM"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Open MPI, MPICH, Intel MPI and PALS. One dash or two makes no difference to most of them.
_MPIRUN_PAIRS = _names("mca gmca omca pmixmca gpmixmca prtemca")
_MPIRUN_SETTINGS = _names("env genv")  # NAME VALUE, or NAME=VALUE
_MPIRUN_VALUES = _names(
    """H N am bind-to bootstrap bootstrap-exec c cartofile cf cpu-bind cpu-list cpu-set
    cpus-per-proc cpus-per-rank default-hostfile demux depth envlist errfile-pattern f genvlist
    gtool host hostfile hosts iface launch-agent launcher launcher-exec machinefile map-by membind
    n np npernode npersocket outfile-pattern output output-filename path perhost personality ppn
    ppr prefix preload-files prepend-pattern rank-by rankfile report-pid report-uri rf rmk stdin
    timeout tune wd wdir x"""
)
_MPIRUN_FLAGS = _names(
    """allow-run-as-root display-map envall genvall l oversubscribe q quiet report-bindings
    tag-output use-hwthread-cpus v verbose"""
)
# Every other option of srun takes a value. An optional value is always attached.
_SRUN_SHORT_FLAGS = "EHOQVXZhlsuv"
_SRUN_SHORT_OPTIONAL = "IKk"
_SRUN_FLAGS = _names(
    """compress contiguous disable-status exact exclusive external-launcher hold immediate
    kill-on-bad-exit label nice no-allocate no-kill oom-kill-step overcommit overlap oversubscribe
    preserve-env propagate pty quiet quit-on-interrupt reboot resv-ports send-libs spread-job
    stepmgr test-only unbuffered use-min-nodes verbose wait-for-children whole x11"""
)
# These name the programs in a file, or copy the first word to the nodes.
_HIDING = _names("app configfile multi-prog bcast preload-binary")
# Otherwise the other ranks would wait for a failed one, or be killed for outliving the first.
_SRUN_DEFAULTS = ("--kill-on-bad-exit=1", "--wait=0")


@dataclass(frozen=True)
class LauncherCommand:
    words: tuple[str, ...]
    starts: tuple[int, ...]  # where each program's own command line begins

    @property
    def program(self) -> str:
        return self.words[self.starts[0]]

    @property
    def changes_directory(self) -> bool:
        return any(map(_DIRECTORY_OPTION.match, self.words[: self.starts[0]]))

    def wrapped(self, wrapper: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            word
            for index, own in enumerate(self.words)
            for word in ((*wrapper, own) if index in self.starts else (own,))
        )


def launcher_position(command: Sequence[str]) -> int | None:
    """Where the launcher stands: first, or after a command such as `env A=1`."""
    for index, word in enumerate(command):
        name = PurePath(word).name
        if _LAUNCHER.fullmatch(name) and not name.endswith(_SCRIPT_SUFFIXES):
            return index
        if name not in _PREFIX_COMMANDS and (index == 0 or word.startswith(("./", "../", "/"))):
            break
    return None


def parse_launch(command: Sequence[str]) -> LauncherCommand:
    position = launcher_position(command)
    assert position is not None, "only called for a launcher"
    is_srun = PurePath(command[position]).name.startswith("srun")
    index = position + 1
    words = (*command[:index], *(_SRUN_DEFAULTS if is_srun else ()), *command[index:])
    starts = []
    while True:
        index = _skip_options(words, index, is_srun)
        if index < len(words) and words[index] != _NEXT_PROGRAM:
            starts.append(index)
        if _NEXT_PROGRAM not in words[index:]:
            break
        index = words.index(_NEXT_PROGRAM, index) + 1
    if not starts:
        raise InputError(
            f"Cannot find a program after the options of {command[position]}.", _REMEDY
        )
    return LauncherCommand(words, tuple(starts))


def _skip_options(words: Sequence[str], index: int, is_srun: bool) -> int:
    while index < len(words) and words[index].startswith("-"):
        option, following = words[index], words[index + 1 :]
        if option == "--":
            return index + 1
        if option.lstrip("-").partition("=")[0] in _HIDING:
            raise InputError(
                f"With {option}, carmtui cannot get between launcher and program.", _REMEDY
            )
        index += 1 + (_srun_values(option) if is_srun else _mpirun_values(option, following))
    return index


def _srun_values(option: str) -> int:
    """How many of the following words belong to the option."""
    if option.startswith("--"):
        name = option[2:]
        is_flag = name != "wait" and any(flag.startswith(name) for flag in _SRUN_FLAGS)
        return 0 if "=" in name or is_flag else 1
    valued = option[1:].lstrip(_SRUN_SHORT_FLAGS)
    return 1 if len(valued) == 1 and valued not in _SRUN_SHORT_OPTIONAL else 0


def _mpirun_values(option: str, following: Sequence[str]) -> int:
    name = option.lstrip("-")
    if "=" in name or name in _MPIRUN_FLAGS or not following:
        return 0
    if name in _MPIRUN_PAIRS or (name in _MPIRUN_SETTINGS and "=" not in following[0]):
        return 2
    if name in _MPIRUN_VALUES or name in _MPIRUN_SETTINGS:
        return 1
    # Every MPI has options of its own. What is neither option nor program must be a value.
    return 0 if following[0].startswith("-") or runnable_name(following[0]) else 1


def runnable_name(name: str) -> str | None:
    """The name under which a shell would find it. Launchers also look in the current directory."""
    return next((word for word in (name, f"./{name}") if shutil.which(word)), None)
