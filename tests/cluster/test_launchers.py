import shlex

import pytest

from carmtui.analyzers.ranks import Rank, own_rank, without_rank
from carmtui.cluster.launchers import launcher_position, parse_launch
from carmtui.errors import InputError

SRUN_DEFAULTS = ("--kill-on-bad-exit=1", "--wait=0")


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """`core` and `debug` are programs too, so that an option's value can be mistaken for one."""
    for name in ("app", "other", "core", "debug"):
        (tmp_path / name).touch(0o755)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "mpirun @ ./app",
        "mpirun -n 4 @ ./app -n 2 --help '' 'a b'",
        "/opt/mpi/bin/mpiexec -np 4 --oversubscribe @ app",
        "mpirun --bind-to core --mca btl self,vader -x core @ ./app",
        "mpirun --map-by=core --report-bindings -- @ ./app",
        "mpirun --oversubscribe @ ./missing core",
        "mpirun --flag-of-tomorrow @ ./app",
        "mpirun --value-of-tomorrow 3 @ ./app",
        "mpirun -n 1 @ ./app x : -n 3 @ ./other y",
        "mpiexec.hydra -genv A core -env B=1 -ppn 2 @ ./app",
        "mpiexec -genv A 1 : -n 2 @ ./app",
        "env A=1 mpirun -n 2 @ env B=2 ./app",
        "timeout 60 mpirun.openmpi -n 2 @ python3 app.py",
        "srun @ ./app",
        "srun -n4 -N 2 -p debug -J core @ ./app -v",
        "srun -lun 4 -K --exclusive @ ./app",
        "srun --ntasks 4 --cpu-bind=cores --partition debug --exact @ app",
        "srun --exclu --wait 5 --mem 1G -K0 @ ./app",
        "srun -n1 @ ./app : -n2 @ ./other",
    ],
)
def test_the_wrapper_goes_before_each_program(line):
    marked = shlex.split(line)
    wrapped = parse_launch([word for word in marked if word != "@"]).wrapped(["@"])
    assert [word for word in wrapped if word not in SRUN_DEFAULTS] == marked


@pytest.mark.parametrize(
    "line",
    [
        "./app mpirun",
        "python3 srun",
        "./mpirun_all.sh",
        "srunner",
        "env A=1 ./app",
        "time ./app srun",
    ],
)
def test_other_commands_are_no_launchers(line):
    assert launcher_position(shlex.split(line)) is None


@pytest.mark.parametrize(
    "line",
    ["mpirun -n 4", "srun", "mpirun --app file", "srun --multi-prog file", "srun --bcast app"],
)
def test_a_program_out_of_reach_gives_the_other_form_as_remedy(line):
    with pytest.raises(InputError, match=r"LAUNCHER \.\.\. carmtui analyze"):
        parse_launch(shlex.split(line))


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, None),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, None),  # a batch script
        ({"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}, Rank(3, 4)),
        ({"PMI_RANK": "1", "PMI_SIZE": "2"}, Rank(1, 2)),
        ({"PMI_RANK": "", "PMI_SIZE": "2"}, None),
        (
            {"OMPI_COMM_WORLD_RANK": "5", "OMPI_COMM_WORLD_SIZE": "8"}
            | {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"},
            Rank(5, 8),
        ),
    ],
)
def test_the_rank_comes_from_the_innermost_launcher(environment, expected):
    assert own_rank(environment) == expected
    assert own_rank(without_rank(environment)) is None


def test_a_rank_without_a_size_is_not_taken_for_a_whole_program():
    with pytest.raises(InputError, match="PMI_RANK=\\$ALPS_APP_PE"):
        own_rank({"ALPS_APP_PE": "2"})
