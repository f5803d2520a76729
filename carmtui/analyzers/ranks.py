"""Who we are in a parallel launch, from what launchers put in the environment."""

import os
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from carmtui.errors import InputError
from carmtui.model.machine import cpu_ranges

# MPI's own come first: under mpirun in a Slurm job, Slurm's describe mpirun's daemons.
_RANK_AND_SIZE = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_RANK_ALONE = ("PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE")
_LAUNCH_IDS = ("PMIX_NAMESPACE", "PALS_APID", "ALPS_APP_ID", "FLUX_JOB_ID", "SLURM_STEP_ID")
_JOB_IDS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "OMPI_MCA_orte_precondition_transports")


class Rank(NamedTuple):
    number: int
    size: int


def own_rank(environment: Mapping[str, str] = os.environ) -> Rank | None:
    """None unless a launcher started us."""
    # The shell of `srun --pty` is a task too, but what is typed in it runs once.
    is_typed = "SLURM_PTY_PORT" in environment and _has_terminal()
    if is_typed and "OMPI_COMM_WORLD_RANK" not in environment:
        return None
    for names in _RANK_AND_SIZE:
        rank, size = (environment.get(name, "") for name in names)
        if rank.isdecimal() and size.isdecimal() and int(rank) < int(size):
            return Rank(int(rank), int(size))
    if known := next((name for name in _RANK_ALONE if name in environment), None):
        raise InputError(
            f"The launcher sets {known}, but does not say how many ranks there are.",
            f"Start each rank with PMI_RANK=${known} and PMI_SIZE set to their number.",
        )
    return None


def without_rank(environment: Mapping[str, str]) -> dict[str, str]:
    """An environment in which `own_rank` is None."""
    names = {*_RANK_ALONE, *(rank for rank, _ in _RANK_AND_SIZE)}
    return {name: value for name, value in environment.items() if name not in names}


def launch_identity(command: Sequence[str]) -> tuple[str, ...]:
    """The same in all ranks of a launch. MPICH names none, so there the command stands in."""
    ids = tuple(os.environ.get(name, "") for name in (*_LAUNCH_IDS, *_JOB_IDS))
    is_named = any(name in os.environ for name in _LAUNCH_IDS)
    return ids if is_named else (*ids, str(Path.cwd()), *command)


def node_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or socket.gethostname()


def name_ranks(ranks: Sequence[int]) -> str:
    return f"{'Rank' if len(ranks) == 1 else 'Ranks'} {cpu_ranges(ranks)}"


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True
