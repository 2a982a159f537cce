"""What the runtime says and recalls in the lane's unbroken life, pinned as text.

After a change that is meant to move it, run this file to record it anew, and read the diff:

    python packages/lane-continuity/tests/test_transcript.py
"""

import difflib
import tempfile
from pathlib import Path

import pytest

from core_lanes._setup.plugins import discover
from lane_continuity._life import Life, reply_hash
from lane_continuity._settings import Settings

TRANSCRIPT = Path(__file__).with_name("transcript.txt")


def lived(folder):
    """The transcript, and each reply."""
    settings = Settings()
    life = Life(discover().system("runtime"), settings, 0, folder / "life", settings.turns)
    script, lines, replies = life.script, [], []
    with life.open() as loop:
        for turn in range(1, life.until + 1):
            replies.append(loop.turn(script.text(turn), script.time(turn)))
            lines.append(f"{turn} > {script.text(turn)}")
            lines += [f"    {line}".rstrip() for line in replies[-1].splitlines()]
        for probe in script.probes.values():
            lines.append(f"recall > {probe.question}")
            lines += [f"    {text}" for text in loop.recall(probe.question, 1, script.time(life.until))]
    return "\n".join(lines) + "\n", replies


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    return lived(tmp_path_factory.mktemp("transcript"))


def test_the_life_is_as_recorded(life):
    recorded = TRANSCRIPT.read_text(encoding="utf-8").splitlines()
    moved = list(difflib.unified_diff(recorded, life[0].splitlines(), "recorded", "now", n=1, lineterm=""))
    assert not moved, "\n".join([*moved, f"If that is meant, record it anew: python {__file__}"])


def test_it_is_the_life_that_the_lane_digests(life, real):
    (soak,) = (result for result in real.results if result.params["case"] == "soak")
    assert [step["reply"] for step in soak.facts["steps"][1:]] == [reply_hash(reply) for reply in life[1]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        TRANSCRIPT.write_text(lived(Path(scratch))[0], encoding="utf-8")
