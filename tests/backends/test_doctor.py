import json

from carmtui.analyzers.options import BACKENDS
from carmtui.machine.detect import detect_machine


def test_everything_is_tried_and_each_fault_has_a_remedy(carmtui):
    result = carmtui("doctor", "--json")
    checks = {check["name"]: check for check in json.loads(result.stdout)}
    assert result.returncode == 0
    assert list(checks) == ["compiler", "isas", "caches", *BACKENDS, "store"]
    assert all(checks[name]["works"] for name in ("compiler", "store"))
    assert detect_machine().isas[0] in checks["isas"]["detail"]
    assert all(check["remedy"] for check in checks.values() if not check["works"])


def test_a_missing_compiler_and_a_blocked_store(carmtui, tmp_path):
    (tmp_path / "file").touch()
    result = carmtui("doctor", "--cc", "no-such-cc", "--store", tmp_path / "file")
    rows = {line.split()[1]: line for line in result.stdout.splitlines() if line.startswith("NO")}
    assert "'no-such-cc' was not found" in rows["compiler"]
    assert "not a directory" in rows["store"]
    assert "Remedy: Choose another directory" in result.stdout
