"""Every back end counts each rank, and the ranks add up. test_mpi.py has builtin."""

import platform
import shutil

import pytest

from tests.backends.conftest import fake_counters, fake_counters_library, stand_in  # noqa: F401
from tests.cluster.conftest import printed
from tests.cluster.test_mpi import MPIRUN, SRUN, by_rank, check_work
from tests.dynamorio.conftest import installation  # noqa: F401
from tests.formats.constructed import mix

pytestmark = [
    pytest.mark.usefixtures("known_roofs"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the stand-ins play x86-64 CPUs"),
]
SHARE = "1 + int(os.environ.get('OMPI_COMM_WORLD_RANK') or os.environ['SLURM_PROCID'])"


@pytest.fixture(
    params=[([], MPIRUN), (MPIRUN, []), ([], SRUN), (SRUN, [])],
    ids=["before mpirun", "after mpirun", "before srun", "after srun"],
)
def analyze(request, on_cluster, unequal):
    """Gives the run, and each rank's share of the work."""
    before, after = request.param

    def analyze(backend, **env):
        command = ("analyze", "--json", "--backend", backend, "--", *after, unequal)
        run = printed(on_cluster(*command, prefix=before, env=env))
        assert run["backend"] == backend
        return run, range(1, int((before or after)[-1]) + 1)

    return analyze


def check_totals(run, shares):
    """Gives the ranks' own points."""
    ranks = by_rank(run, "unequal")
    total = ranks.pop(None)
    assert list(ranks) == [share - 1 for share in shares]
    for field in ("flops", "bytes"):
        assert total[field] == sum(point[field] for point in ranks.values()) > 0
    assert total["time_s"] == max(point["time_s"] for point in ranks.values())
    assert any("busy waiting" in note for note in run["notes"])
    return list(ranks.values())


def test_dynamorio(installation, analyze):  # noqa: F811
    check_work(*analyze("dynamorio"))


def test_sde(stand_in, analyze):  # noqa: F811
    text = mix({"*mem-read-64": 77777, "*elements_fp_double_8": 77777})
    stand_in("sde64", f"open(value('-omix'), 'w').write({text!r}.replace('77777', str({SHARE})))")
    run, shares = analyze("sde")
    ranks = check_totals(run, shares)
    assert [(p["flops"], p["bytes"]) for p in ranks] == [(8 * n, 64 * n) for n in shares]


def test_perf_replayed(stand_in, analyze):  # noqa: F811
    rows = f"{{100 * ({SHARE})}};;fp_ret_sse_avx_ops.all;1;100.00;;\\n7;;PAPI_LST_INS;1;100.00;;\\n"
    stand_in("perf", f'open(value("-o"), "w").write(f"{rows}")')
    run, shares = analyze("perf")
    assert [point["flops"] for point in check_totals(run, shares)] == [100 * n for n in shares]


def test_real_perf(fake_counters, analyze, tmp_path):  # noqa: F811
    unit = tmp_path / "sys/bus/event_source/devices/cpu"
    unit.mkdir(parents=True)
    (unit / "type").write_text("4\n")
    ranks = check_totals(*analyze("perf", SYSFS_PATH=str(tmp_path / "sys")))
    assert all(point["estimated"] for point in ranks)


@pytest.mark.skipif(not shutil.which("papi_avail"), reason="papi-tools is not installed")
def test_real_papi(fake_counters, analyze):  # noqa: F811
    ranks = check_totals(*analyze("papi", LIBPFM_FORCE_PMU="skx"))
    assert all(point["estimated"] for point in ranks)
