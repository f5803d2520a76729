"""Finding the program, and refusing one that cannot be analysed, before anything runs."""

import os
import shutil
from pathlib import Path

from carmtui.errors import InputError

_ELF_MACHINES = {62: "x86_64", 183: "aarch64", 243: "riscv64"}
_ELF_32_BIT = 1


def find_program(name: str) -> Path:
    """The file that a shell would run for `name`."""
    found = shutil.which(name)
    if found is None:
        raise _not_runnable(name)
    _check_format(Path(found))
    return Path(found).absolute()


def _not_runnable(name: str) -> InputError:
    path = Path(name)
    if name and os.path.isdir(name):  # noqa: PTH112 (pathlib raises on a name that is too long)
        return InputError(f"'{name}' is a directory, not a program.")
    if not os.path.isfile(name):  # noqa: PTH113
        if " " in name:
            remedy = "Give the program and its arguments as separate words, or use: sh -c '...'"
        elif "=" in name:
            remedy = "Put variables before carmtui, or use: carmtui analyze -- env NAME=VALUE ./app"
        else:
            remedy = "Check its path, or that it has been built."
        return InputError(f"The program '{name}' was not found.", remedy)
    if not os.access(path, os.X_OK):
        return InputError(
            f"'{name}' is not executable.",
            "Allow it with chmod +x, or put its interpreter before it.",
        )
    return InputError(f"The program '{name}' was not found on the PATH.", f"Write it as ./{name}")


def _check_format(path: Path) -> None:
    if not os.access(path, os.R_OK):
        return
    with path.open("rb") as file:
        head = file.read(256)
    if head.startswith(b"#!"):
        words = head[2:].partition(b"\n")[0].replace(b"\t", b" ").strip(b" ").split(b" ")
        if not os.access(words[0], os.X_OK):
            raise InputError(
                f"The interpreter {os.fsdecode(words[0])!r} of '{path}' was not found.",
                "Correct the script's first line.",
            )
    elif not head.startswith(b"\x7fELF") or len(head) < 20:
        raise InputError(
            f"'{path}' is neither a Linux program nor a script that starts with #!.",
            "Put its interpreter before it, as in: carmtui analyze -- sh ./script",
        )
    elif head[4] == _ELF_32_BIT:
        raise InputError(
            f"'{path}' is a 32-bit program, and only 64-bit ones can be analysed.",
            "Build it again for 64 bits (without -m32).",
        )
    elif (arch := _ELF_MACHINES.get(int.from_bytes(head[18:20], "little"))) != os.uname().machine:
        raise InputError(
            f"'{path}' is built for {arch or 'another architecture'}, "
            f"and this machine is {os.uname().machine}.",
            "Analyse it on a machine of its own kind, or build it again for this one.",
        )
