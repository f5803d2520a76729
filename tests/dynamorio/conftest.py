import pytest

from carmtui.analyzers.dynamorio.installation import find_installation
from carmtui.errors import MeasurementError


@pytest.fixture(scope="session")
def installation():
    try:
        return find_installation(None)
    except MeasurementError as error:
        pytest.skip(error.cause)
