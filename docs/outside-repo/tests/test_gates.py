import pytest
from adapter import NotesMemory

from core_lanes.testing import assert_gates, run_lane


@pytest.mark.parametrize("lane", ["conversations", "evidence", "recency"])
def test_gates_hold(lane):
    assert_gates(run_lane(lane, systems=[NotesMemory]))


def test_newest_shown_bites():
    class NeverUpdates(NotesMemory):
        def add(self, namespace, events):
            super().add(namespace, events[:1])

    assert run_lane("recency", systems=[NeverUpdates]).failed_gates == ["NeverUpdates.newest_shown"]
