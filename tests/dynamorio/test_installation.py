"""Finding DynamoRIO. These installations are empty stand-ins."""

import pytest

from carmtui.analyzers import dynamorio
from carmtui.analyzers.backend import Settings
from carmtui.analyzers.dynamorio.installation import REQUIRED_FILES, Installation, find_installation
from carmtui.errors import MeasurementError
from tests.machine.topologies import write_tree


def stand_in(home, version=1130, drrun="exit 0"):
    files = dict.fromkeys(REQUIRED_FILES, "")
    files["include/dr_api.h"] = f"DR_EXPORT LINK_ONCE int _USES_DR_VERSION_ = {version};"
    files["bin64/drrun"] = f"#!/bin/sh\n{drrun}"
    write_tree(home, files)
    (home / "bin64/drrun").chmod(0o755)
    return home.resolve()


def test_the_option_then_the_variable_then_the_path(tmp_path, monkeypatch):
    option, variable, on_path = (stand_in(tmp_path / name) for name in "abc")
    monkeypatch.setenv("PATH", str(on_path / "bin64"))
    monkeypatch.setenv("DYNAMORIO_HOME", str(variable))
    assert find_installation(option).home == option
    assert find_installation(None).home == variable
    monkeypatch.delenv("DYNAMORIO_HOME")
    assert find_installation(None).home == on_path
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MeasurementError, match=r"not found(.|\n)*DYNAMORIO_HOME"):
        find_installation(None)


def test_a_wrong_or_old_directory_is_named(tmp_path):
    with pytest.raises(MeasurementError, match="lacks bin64/drrun"):
        find_installation(tmp_path)
    with pytest.raises(MeasurementError, match="holds DynamoRIO 9"):
        find_installation(stand_in(tmp_path, version=901))


@pytest.mark.parametrize(
    ("drrun", "message"),
    [("exit 0", "without counting"), ("echo no such CPU >&2; exit 255", "no such CPU")],
)
def test_a_trial_finds_a_dynamorio_that_does_not_work(tmp_path, monkeypatch, drrun, message):
    monkeypatch.setattr(Installation, "build_client", lambda *_: tmp_path / "client.so")
    with pytest.raises(MeasurementError, match=message):
        dynamorio.check(Settings("cc", stand_in(tmp_path, drrun=drrun)))
