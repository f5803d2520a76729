"""The user's DynamoRIO: finding it, building the client against it, and starting it."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from carmtui import toolchain
from carmtui.analyzers.cachesim import build as simulator
from carmtui.errors import MeasurementError
from carmtui.formats.source import file_holds

OLDEST_VERSION = 11
_CLIENT = Path(__file__).with_name("client")
_DEFINES = {"x86_64": "-DX86_64", "aarch64": "-DARM_64", "riscv64": "-DRISCV_64"}
_LIBRARIES = (
    "ext/lib64/release/libdrreg_static.a",
    "ext/lib64/release/libdrutil_static.a",
    "ext/lib64/release/libdrmgr_static.a",
    "ext/lib64/release/libdrcontainers.a",
    "lib64/release/libdynamorio.so",
)
REQUIRED_FILES = ("bin64/drrun", "include/dr_api.h", *_LIBRARIES)
_OPTIONS = (
    "-quiet",
    # glibc 2.35 and newer register restartable sequences in a way that can stop DynamoRIO dead.
    # Told that the kernel has none, it does without.
    "-disable_rseq",
    # A longer block of masked or traced instructions would outgrow DynamoRIO's limit.
    *("-max_bb_instrs", "64"),
)
_REMEDY = (
    f"Unpack a release of DynamoRIO {OLDEST_VERSION} or newer, and name its directory with "
    "--tool-home or DYNAMORIO_HOME, or put its drrun on the PATH."
)


@dataclass(frozen=True)
class Installation:
    home: Path
    arch: str

    @property
    def can_set_signal_masks(self) -> bool:
        """From the first release after 11.3."""
        return file_holds(self.home / "include/dr_tools.h", b"dr_invoke_syscall_as_app")

    def build_client(self, compiler: str) -> Path:
        other_architectures = set(_DEFINES) - {self.arch}
        sources = {
            path.name: path.read_text()
            for path in sorted(_CLIENT.glob("*.[ch]"))
            if path.stem not in other_architectures
        }
        libraries = [self.home / name for name in _LIBRARIES]
        flags = [
            *simulator.FLAGS,
            *("-DLINUX", _DEFINES[self.arch], "-DUSE_VISIBILITY_ATTRIBUTES", "-U_FORTIFY_SOURCE"),
            *(f"-I{self.home / name}" for name in ("include", "ext/include")),
            # A C library of its own would be a second one in the program, and DynamoRIO's loader
            # supplies the few functions that the client needs.
            *("-shared", "-nostdlib", "-Wl,-Bsymbolic,--hash-style=both"),
            *map(str, libraries),
            "-lgcc",
            # Another DynamoRIO in the same place must not get a stale client.
            f"-DINSTALLED_AT={libraries[-1].stat().st_mtime_ns}",
        ]
        if self.can_set_signal_masks:
            flags.append("-DHAS_SYSCALL_AS_APP")
        return toolchain.build(compiler, simulator.SOURCES | sources, flags, "libcarmtui.so")

    def command(self, client: Path, arguments: Sequence[str], program: Sequence[str]) -> list[str]:
        drrun = self.home / "bin64/drrun"
        return [str(drrun), *_OPTIONS, "-c", str(client), *arguments, "--", *program]

    @staticmethod
    def environment(inherited: Mapping[str, str], scratch: Path) -> dict[str, str]:
        """drrun would otherwise write its configuration into the home directory."""
        return {**inherited, "DYNAMORIO_CONFIGDIR": str(scratch)}

    def try_out(self, client: Path, journal_path: str) -> None:
        with tempfile.TemporaryDirectory(prefix="carmtui-") as scratch:
            try:
                result = subprocess.run(
                    self.command(client, [journal_path], ["/bin/sh", "-c", ":"]),
                    env=self.environment(os.environ, Path(scratch)),
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    errors="replace",
                )
            except OSError as error:
                cause = f"Cannot run the drrun in {self.home}: {error.strerror}."
                raise MeasurementError(cause, _REMEDY) from error
        if result.returncode:
            raise MeasurementError(
                f"DynamoRIO in {self.home} failed on a trial program, with status "
                f"{result.returncode}.\n{result.stderr[:600]}".strip(),
                "A newer release may know this CPU and C library.",
            )


def find_installation(option: Path | None) -> Installation:
    """From the option, else DYNAMORIO_HOME, else the drrun on the path."""
    arch = os.uname().machine
    if arch not in _DEFINES:
        raise MeasurementError(f"The dynamorio back end does not run on {arch}.")
    drrun = shutil.which("drrun")
    named = (
        option or os.environ.get("DYNAMORIO_HOME") or (drrun and Path(drrun).resolve().parents[1])
    )
    if not named:
        raise MeasurementError("DynamoRIO was not found.", _REMEDY)
    home = Path(named).expanduser().resolve()
    for name in REQUIRED_FILES:
        if not os.access(home / name, os.R_OK):
            raise MeasurementError(
                f"{home} is no DynamoRIO installation: it lacks {name}.", _REMEDY
            )
    header = (home / "include/dr_api.h").read_text(errors="replace")
    version = re.search(r"_USES_DR_VERSION_ = (\d+)", header)
    if version and int(version[1]) // 100 < OLDEST_VERSION:
        raise MeasurementError(f"{home} holds DynamoRIO {int(version[1]) // 100}.", _REMEDY)
    return Installation(home, arch)
