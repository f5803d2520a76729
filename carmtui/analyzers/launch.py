"""How the analysed program is started. Every run of it starts the same way."""

import fcntl
import os
import pickle
import re
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import carmtui
from carmtui.analyzers.native.records import Outcome, Request, Timing
from carmtui.analyzers.program import find_program
from carmtui.analyzers.replay import Replay, Rewound, replay_of
from carmtui.errors import MeasurementError

_START_KEEPER = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from carmtui.analyzers.native.keeper import main; main(int(sys.argv[1]))"
)
_TAIL_BYTES, _TAIL_LINES = 2000, 8


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    executable: Path  # `command[0]`, looked up
    environment: Mapping[str, str]
    stdin: int  # open descriptors, which stay the caller's
    stdout: int
    stderr: int
    scratch: Path  # an empty directory, removed afterwards
    is_repeat: bool = False  # the program has run before, and its output is now hidden


# Each call prepares one more run of the program, with the same standard input.
Launcher = Callable[[], AbstractContextManager[Launch]]


@contextmanager
def launching(command: Sequence[str], output_to_stderr: bool = False) -> Iterator[Launcher]:
    """Only the first launch shows the program's output."""
    executable = find_program(command[0])
    with ExitStack() as resources:
        null = resources.enter_context(Path(os.devnull).open("r+b")).fileno()
        stdin = replay_of(0 if _is_inheritable(0) else null, resources)
        other_inputs = _other_inputs(command, resources)
        launches = 0

        @contextmanager
        def launcher() -> Iterator[Launch]:
            nonlocal launches
            is_repeat, launches = launches > 0, launches + 1
            with ExitStack() as stack:
                for descriptor, replay in other_inputs.items():
                    os.dup2(stack.enter_context(replay.opened()), descriptor)
                if is_repeat:
                    outputs = (null, stack.enter_context(tempfile.TemporaryFile()).fileno())
                else:
                    outputs = (2 if output_to_stderr else 1, 2)
                yield Launch(
                    tuple(command),
                    executable,
                    users_environment(),
                    stack.enter_context(stdin.opened()),
                    *outputs,
                    stack.enter_context(_scratch()),
                    is_repeat,
                )

        yield launcher


def users_environment() -> dict[str, str]:
    """Ours, but for the LC_CTYPE that Python sets for itself when it starts in the C locale."""
    environment = dict(os.environ)
    if environment.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        initial = re.search(rb"(?:^|\0)LC_CTYPE=([^\0]*)", Path("/proc/self/environ").read_bytes())
        if initial:
            environment["LC_CTYPE"] = os.fsdecode(initial[1])
        else:
            del environment["LC_CTYPE"]
    return environment


def run(
    launch: Launch,
    command: Sequence[str] | None = None,
    environment: Mapping[str, str] | None = None,
) -> None:
    """Run the program, or a tool's `command` that runs it, and raise unless it succeeds."""
    check_exit(launch, _keep(launch, command, environment, is_timed=False).wait_status)


def run_timed(launch: Launch) -> Timing:
    outcome = _keep(launch, None, None, is_timed=True)
    check_exit(launch, outcome.wait_status)
    assert outcome.timing
    return outcome.timing


def check_exit(launch: Launch, wait_status: int) -> None:
    code = os.waitstatus_to_exitcode(wait_status)
    if code == 0:
        return
    if code == -signal.SIGINT:
        raise KeyboardInterrupt
    name = launch.command[0]
    ending = f"exited with status {code}" if code > 0 else f"was killed by {_signal_name(-code)}"
    if not launch.is_repeat:
        raise MeasurementError(
            f"The program '{name}' {ending}, so nothing was measured.",
            "Only a run that exits with status 0 gives a result.",
        )
    raise MeasurementError(
        f"The program '{name}' {ending} in its counting run, so nothing was measured."
        + _last_lines(launch.stderr),
        "It must be able to run twice. If it refuses to overwrite its own output, "
        "analyse a script that removes that first.",
    )


def _keep(
    launch: Launch,
    command: Sequence[str] | None,
    environment: Mapping[str, str] | None,
    is_timed: bool,
) -> Outcome:
    """Run under a keeper process: see `native`."""
    request = Request(
        executable=command[0] if command else str(launch.executable),
        command=tuple(command or launch.command),
        environment=dict(launch.environment if environment is None else environment),
        descriptors=_inherited_descriptors(),
        is_timed=is_timed,
        requester=os.getpid(),
    )
    search_path = [*filter(None, sys.path), str(Path(carmtui.__file__).parent.parent)]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        keeper = subprocess.Popen(
            [sys.executable, "-S", "-c", _START_KEEPER, str(theirs.fileno()), *search_path],
            stdin=launch.stdin,
            stdout=launch.stdout,
            stderr=launch.stderr,
            pass_fds=(*request.descriptors, theirs.fileno()),
        )
        theirs.close()
        try:
            ours.sendall(pickle.dumps(request))
            with ours.makefile("rb") as incoming:
                answer: Outcome | OSError = pickle.load(incoming)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise MeasurementError("The run of the program was ended from outside.") from error
        except KeyboardInterrupt:
            keeper.terminate()
            raise
        finally:
            keeper.wait()
    if isinstance(answer, OSError):
        raise MeasurementError(
            f"Cannot start '{request.command[0]}': {answer.strerror}.",
            "Check that it runs by itself on this machine.",
        )
    return answer


def _is_inheritable(descriptor: int) -> bool:
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False


def _inherited_descriptors() -> tuple[int, ...]:
    """Those beyond the standard three that we were given, such as an MPI launcher's."""
    numbers = sorted(int(path.name) for path in Path("/proc/self/fd").iterdir())
    return tuple(number for number in numbers if number > 2 and _is_inheritable(number))


def _other_inputs(command: Sequence[str], resources: ExitStack) -> dict[int, Replay]:
    """Files that the shell opened for reading, and the pipes of its `<(command)`."""
    inputs: dict[int, Replay] = {}
    for descriptor in _inherited_descriptors():
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
            continue
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            inputs[descriptor] = Rewound(descriptor)
        elif any(re.search(rf"/fd/{descriptor}\b", word) for word in command):
            source = os.dup(descriptor)
            resources.callback(os.close, source)
            inputs[descriptor] = replay_of(source, resources)
    return inputs


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="carmtui-", ignore_cleanup_errors=True) as directory:
        yield Path(directory)


def _signal_name(number: int) -> str:
    with suppress(ValueError):
        return f"{signal.Signals(number).name} ({signal.strsignal(number)})"
    return f"signal {number}"


def _last_lines(descriptor: int) -> str:
    start = max(0, os.fstat(descriptor).st_size - _TAIL_BYTES)
    lines = os.pread(descriptor, _TAIL_BYTES, start).decode(errors="replace").splitlines()
    return "".join(f"\n  {line}" for line in lines[-_TAIL_LINES:])
