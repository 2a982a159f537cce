import pytest

from core_lanes.testing import run_lane


@pytest.fixture(scope="session")
def real():
    return run_lane("continuity")
