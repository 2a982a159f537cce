"""Small loops with real faults, run through real processes and kills."""

import os

import pytest

from core_lanes import System, UsageError
from core_lanes.testing import run_lane
from lane_continuity._versor import versor_condition

SHORT = {"turns": 30, "kills": 2}


def diary():
    """Made in a function, so that it travels to other processes by value."""

    class Diary:
        def __init__(self, folder):
            self.folder = folder

        def turn(self, text):
            print("A system may print.")
            self.write(text)
            return self.reply(text)

        def write(self, text):
            (self.folder / f"{self.count()}.txt").write_text(text)

        def reply(self, text):
            return f"You said: {text}"

        def count(self):
            return len(list(self.folder.glob("*.txt")))

    return Diary


def run(loop, **settings):
    return run_lane("continuity", systems=[System("diary", "turn-loop", loop)], settings=SHORT | settings)


def failed(loop):
    return {name.removeprefix("diary.") for name in run(loop).failed_gates}


@pytest.mark.parametrize("preload", [True, False])
def test_a_minimal_loop_passes_and_what_it_lacks_is_not_covered(preload):
    outcome = run(diary(), preload=preload)
    lacking = {
        "p1_closure",
        "p3_bounded_vault",
        "p4_interruption",
        "p5a_recall",
        "p5b_anchor",
        "p6_tool_calls",
    }
    assert outcome.passed
    assert lacking.isdisjoint(gate.name for gate in outcome.findings.gates)
    assert {f"diary.{name}" for name in lacking} <= {
        note.split(":")[0] for note in outcome.findings.not_covered
    }


def test_dependence_on_the_hash_seed_bites():
    class Loop(diary()):
        def reply(self, text):
            return " ".join(set(text.split()))

    assert "p2a_determinism" in failed(Loop)


def test_state_kept_only_in_memory_bites():
    class Loop(diary()):
        previous = "nothing"

        def reply(self, text):
            said, self.previous = self.previous, text
            return f"Before that: {said}"

    outcome = run(Loop)
    assert outcome.gate("diary.p2a_determinism").passed
    assert outcome.findings.metrics["diary.first_divergence"].value == 16


def test_saving_only_on_close_bites():
    class Loop(diary()):
        unsaved = 0

        def write(self, text):
            self.unsaved += 1

        def count(self):
            return super().count() + self.unsaved

        def close(self):
            for number in range(self.count()):
                (self.folder / f"{number}.txt").touch()

    assert failed(Loop) == {"p4_commit_point"}


def test_quadratic_growth_bites():
    class Loop(diary()):
        def write(self, text):
            super().write("x" * 5000 * self.count())

    assert failed(Loop) == {"p3_linear_disk"}


def test_counting_an_orphan_bites():
    class Loop(diary()):
        def __init__(self, folder, on_cut_point=lambda name: None):
            self.folder, self.reached = folder, on_cut_point
            self.cut_points = {"written": False, "committed": True}

        def write(self, text):
            super().write(text)
            self.reached("written")
            self.reached("committed")

    assert failed(Loop) == {"p4_interruption"}


@pytest.mark.parametrize("journals", [True, False])
def test_a_call_that_is_not_journalled_first_bites(journals):
    class Loop(diary()):
        def __init__(self, folder, tool=None):
            self.folder, self.tool = folder, tool

        def tool_turn(self, text):
            begun = self.folder / f"{self.count()}.call"
            reply = "It may have run."
            if not (journals and begun.exists()):
                begun.touch()
                reply = self.tool(text)
            self.write(text)
            return reply

    assert failed(Loop) == (set() if journals else {"p6_tool_calls"})


def test_a_field_of_nans_bites():
    class Loop(diary()):
        def field(self):
            return [float("nan")] * 32

    assert failed(Loop) == {"p1_closure"}


@pytest.mark.parametrize(
    "reply", [lambda self, text: 1 / 0, lambda self, text: None, lambda self, text: os._exit(0)]
)
def test_a_loop_that_breaks_is_reported_by_name(reply):
    assert failed(type("Loop", (diary(),), {"reply": reply})) == {"no_exception"}


@pytest.mark.parametrize("settings", [{"turns": 24}, {"reboot_turn": 30}, {"reboot_turn": 0}])
def test_settings_that_would_test_nothing_are_refused(settings):
    with pytest.raises(UsageError, match="turn"):
        run(diary(), **settings)


def test_the_lanes_own_versor_condition():
    def multivector(components):
        return [components.get(blade, 0.0) for blade in range(32)]

    e12, e15, e1234 = 6, 9, 26
    assert versor_condition(multivector({0: 0.6, e12: 0.8})) < 1e-15
    assert versor_condition(multivector({0: 1.25, e15: 0.75})) == 0
    assert versor_condition(multivector({0: 0.6, e1234: 0.8})) == pytest.approx(0.96)
    assert versor_condition(multivector({0: 2.0})) == 3
