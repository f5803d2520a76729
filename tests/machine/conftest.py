import functools

import pytest

from carmtui.machine.detect import detect_machine
from tests.machine.topologies import sample_root


@pytest.fixture(scope="session")
def root_of(samples, tmp_path_factory):
    return functools.partial(sample_root, samples, directory=tmp_path_factory.mktemp("topology"))


@pytest.fixture(scope="session")
def machine_of(root_of):
    return functools.cache(lambda name: detect_machine(root=root_of(name)))
