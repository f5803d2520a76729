"""Who we are in a parallel launch, from what launchers put in the environment."""

import os
import socket


def node_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or socket.gethostname()
