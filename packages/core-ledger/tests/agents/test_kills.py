"""Eight agents write to one ledger at once, and their hooks are killed at random moments."""

import multiprocessing
import os
import random
import signal
import time

import pytest

from core_ledger import Ledger
from core_ledger.hooks import _capture  # noqa: F401 - loaded once, so that the kills land in the work
from core_ledger.importing import import_files

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def live(talk, number, kills, turns):
    rng, seconds, killed = random.Random(number), 0.05, 0
    while killed < kills:
        talk.say("user", f"ask {number} {turns.value}")
        talk.run(f"make {number}-{turns.value}")
        talk.say("assistant", "Done.")
        turns.value += 1
        if not (child := os.fork()):
            try:
                talk.hook("Stop")
            finally:
                os._exit(0)
        time.sleep(rng.uniform(0, seconds))
        os.kill(child, signal.SIGKILL)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        # Aim at the whole of a run, however fast the machine: a third of them finish.
        killed, seconds = killed + was_killed, seconds * (1.2 if was_killed else 0.7)


@pytest.mark.parametrize("kills", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_nothing_is_lost_or_doubled(agent, database, stored, home, kills):
    context = multiprocessing.get_context("fork")
    talks = [agent(client=("claude-code", "codex")[number % 2]) for number in range(8)]
    turns = [context.Value("i", 0) for _ in talks]
    agents = [context.Process(target=live, args=(talks[n], n, kills, turns[n])) for n in range(8)]
    for process in agents:
        process.start()
    for process in agents:
        process.join()
    assert [process.exitcode for process in agents] == [0] * 8
    for talk in talks:
        talk.hook("SessionEnd")
    talks[0].hook("Stop")

    events = stored()
    for number, talk in enumerate(talks):
        said = [(f"ask {number} {n}", f"Ran: make {number}-{n}", "Done.") for n in range(turns[number].value)]
        own = [event.text for event in events if event.session == talk.session]
        assert sorted(own) == sorted(text for turn in said for text in turn)
    with Ledger.open(database) as ledger:
        ledger.verify()
        assert import_files(ledger, [home / ".claude", home / ".codex"]).stored == 0
