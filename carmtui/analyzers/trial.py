"""A short run of a back end's tool, to see that it works before the program starts."""

import subprocess
from collections.abc import Mapping, Sequence

from carmtui.errors import MeasurementError

_TIMEOUT_S = 120


def try_tool(
    tool: str,
    command: Sequence[str],
    remedy: str,
    environment: Mapping[str, str] | None = None,
    directory: str | None = None,
) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment,
            cwd=directory,
            timeout=_TIMEOUT_S,
        )
    except OSError as error:
        raise MeasurementError(f"{tool} does not start: {error.strerror}.", remedy) from error
    except subprocess.TimeoutExpired as error:
        raise MeasurementError(f"{tool} hangs in a trial run.", remedy) from error
