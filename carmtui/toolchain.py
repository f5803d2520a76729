"""Building our C and assembly with the user's compiler, once."""

import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import platformdirs

from carmtui.errors import MeasurementError

_REMEDY = "Load or install a C compiler, or name one with --cc or CC."


class CompileError(MeasurementError):
    """The compiler ran and refused the sources."""

    title = "Build failed"


def choose_compiler(option: str | None = None) -> str:
    """A compiler's command line, which may hold flags."""
    return option or os.environ.get("CC") or "cc"


@functools.cache
def compiler_version(compiler: str) -> str:
    return _run(compiler, ["--version"]).partition("\n")[0]


def build(compiler: str, sources: Mapping[str, str], flags: Sequence[str], output: str) -> Path:
    """Compile `sources` (file name -> text; headers are only laid beside them) to a cached file.

    The cache key holds the compiler's identity, so another compiler never gets a stale binary.
    """
    program = Path(_command(compiler)[0]).resolve()
    identity = (compiler, compiler_version(compiler), str(program), program.stat().st_mtime_ns)
    recipe = repr((identity, os.uname().machine, platform.libc_ver(), sources, flags))
    # The cache, unlike the temporary directory, is rarely mounted noexec.
    cache = platformdirs.user_cache_path("carmtui")
    target = cache / f"{hashlib.sha256(recipe.encode()).hexdigest()[:20]}-{output}"
    if target.exists():
        return target
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as directory:
            for name, text in sources.items():
                Path(directory, name).write_text(text)
            units = [name for name in sources if not name.endswith(".h")]
            _run(compiler, [*units, "-o", output, *flags], directory)
            if not Path(directory, output).exists():
                raise CompileError(f"The compiler '{compiler}' wrote no output.", _REMEDY)
            Path(directory, output).replace(target)
    except OSError as error:
        raise MeasurementError(
            f"Cannot build in {cache}: {error.strerror}.",
            "Set XDG_CACHE_HOME to a directory where you can write and run programs.",
        ) from error
    return target


def _command(compiler: str) -> list[str]:
    try:
        name, *flags = shlex.split(compiler)
    except ValueError as error:
        raise MeasurementError(f"'{compiler}' is not a compiler command.", _REMEDY) from error
    program = shutil.which(name)
    if program is None:
        raise MeasurementError(f"The compiler '{name}' was not found.", _REMEDY)
    return [str(Path(program).absolute()), *flags]


def _run(compiler: str, arguments: list[str], directory: str | None = None) -> str:
    try:
        result = subprocess.run(
            [*_command(compiler), *arguments],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        raise MeasurementError(f"Cannot run '{compiler}': {error.strerror}.", _REMEDY) from error
    if result.returncode:
        message = "\n".join(result.stdout.splitlines()[:20])
        raise CompileError(
            f"The compiler '{compiler}' failed with status {result.returncode}.\n{message}".strip(),
            _REMEDY,
        )
    return result.stdout
