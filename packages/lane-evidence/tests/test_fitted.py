from core_lanes import System
from core_lanes.views import Note


def test_the_output_says_who_was_fitted_on_the_streams(run_small, sound):
    def unseen():
        return sound()

    unseen.fitted_on = []
    seen = type("Seen", (sound,), {"fitted_on": ["evidence"]})
    run = run_small(System("seen", "memory", seen), System("unseen", "memory", unseen), sound)
    notes = [view.text for view in run.findings.views if isinstance(view, Note) and "itted" in view.text]
    assert notes == ["Fitted on this lane's streams: seen.", "Not fitted on this lane's streams: unseen."]
