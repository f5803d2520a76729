import json
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from carmtui.analyzers.markers import DIRECTORY as MARKERS
from carmtui.machine.detect import detect_machine
from tests import factories
from tests.cluster import private_slurm

PMIX_FAULT = re.compile("MPI_INIT failed|during shared memory initialization")
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMP_NUM_THREADS": "1",
}


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    if reason := private_slurm.missing():
        pytest.skip(reason)
    with private_slurm.PrivateSlurm(tmp_path_factory.mktemp("slurm")) as running:
        yield running


@pytest.fixture
def on_cluster(carmtui, slurm):
    """The command line, on the login node of the private Slurm."""

    def run(*arguments, env=None, prefix=(), **options):
        settings = slurm.env | OPEN_MPI | (env or {})
        launch = partial(carmtui, *arguments, env=settings, **options)
        # With carmtui after the launcher, MPI starts again in one launch: see PMIX_CAUTION.
        for _ in range(3 if prefix[:1] in (["mpirun"], ["srun"]) else 0):
            result = launch(prefix=[*slurm.prefix, "timeout", "-k5", "30", *prefix])
            has_hung = result.returncode in (124, 137)
            if not has_hung and not (result.returncode and PMIX_FAULT.search(result.stderr)):
                return result
        return launch(prefix=[*slurm.prefix, *prefix])

    return run


@pytest.fixture(scope="session")
def unequal(tmp_path_factory):
    if not (shutil.which("mpicc") and shutil.which("mpirun")):
        pytest.skip("MPI is not installed")
    program = tmp_path_factory.mktemp("mpi") / "unequal"
    source = Path(__file__).with_name("unequal.c")
    flags = ["-O1", "-g", "-fopenmp", "-Wl,-z,now", f"-I{MARKERS}"]
    subprocess.run(["mpicc", *flags, source, "-o", program], check=True)
    return program


@pytest.fixture
def known_roofs(store):
    """Made-up roofs for this hardware, so that no test waits for real ones."""
    machine = detect_machine()
    roofs = [
        replace(roof, isa=isa)
        for isa in machine.isas
        for threads in range(1, 5)
        for roof in factories.roofs(threads=threads)
    ]
    store.save(factories.bench_run(machine=machine, roofs=tuple(roofs)))


def printed(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
