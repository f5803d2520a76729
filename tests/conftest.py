import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from carmtui.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def private_directories(tmp_path_factory):
    """No test touches the user's own store or build cache."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CARMTUI_STORE", str(home / "store"))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        yield


@pytest.fixture(scope="session")
def samples():
    folder = ROOT.parent / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the sample files of other tools are not beside the checkout")
    return folder


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def carmtui(store):
    """Run the command line as a user would, on the `store` fixture."""

    def run(*arguments, env=None, prefix=(), **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(
            [*prefix, sys.executable, "-m", "carmtui", *map(str, arguments)],
            env=os.environ | {"CARMTUI_STORE": str(store.path)} | (env or {}),
            capture_output=True,
            text=True,
            **options,
        )

    return run
