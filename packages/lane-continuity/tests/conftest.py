import os
import tempfile

import pytest

from core_lanes.testing import run_lane


@pytest.fixture(scope="session", autouse=True)
def lives_in_memory():
    """A kill keeps the page cache, so waiting for a real disk's syncs would show nothing more."""
    with pytest.MonkeyPatch.context() as patch:
        if os.access("/dev/shm", os.W_OK):
            patch.setattr(tempfile, "tempdir", "/dev/shm")
        yield


@pytest.fixture(scope="session")
def real():
    return run_lane("continuity")
