"""Consolidation after a stop. The model is a script that knows one kind of sentence."""

import shlex
import sys
import time

from core_ledger import Ledger
from core_ledger.hooks._files import run_file
from core_ledger.importing import import_files

MODEL = """
import json, re, sys
prompt = sys.stdin.read()
open(sys.argv[1], "w").write(prompt)
found = re.findall(r'(?m)^(\\d+) .*?(queue (?:on|to) ([\\w-]+))', prompt.partition("# Messages")[2])
fact = {"subject": "queue", "predicate": "library", "op": "set", "rank": 3}
print(json.dumps({"facts": [fact | {"n": int(n), "quote": q, "value": v} for n, q, v in found]}))
"""


def after_the_work(step):
    """The hook returns at once, and the process that it leaves reports when it is done."""
    report = run_file("background", "work")
    report.unlink(missing_ok=True)
    step()
    deadline = time.monotonic() + 100
    while not report.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    return report.read_text()


def test_a_new_decision_ends_the_old_one_in_its_own_project_alone(agent, repository, tmp_path, database):
    (tmp_path / "model.py").write_text(MODEL)
    command = shlex.join([sys.executable, str(tmp_path / "model.py"), str(tmp_path / "prompt.txt")])
    web = repository("web")
    agent().turn("We always run the queue on BullMQ.")
    agent(web).turn("We always run the queue on Sidekiq.")
    talk = agent()
    talk.options = ["--llm", f"cmd:{command}"]
    assert after_the_work(lambda: talk.turn("We moved the queue to pg-boss.")) == ""
    assert "pg-boss" in (brief := agent().start())
    assert "BullMQ" not in brief
    with Ledger.open(database) as ledger:
        assert {fact.value for fact in ledger.profile("default")} == {"pg-boss", "Sidekiq"}

        logged = agent()
        logged.say("user", (tmp_path / "prompt.txt").read_text())
        logged.say("assistant", '{"facts": []}')
        assert import_files(ledger, logged.transcript).stored == 0


def test_a_failing_model_loses_nothing_and_is_reported(agent, texts, cli):
    talk = agent()
    talk.options = ["--llm", f"cmd:{shlex.quote(sys.executable)} -c 1/0"]
    assert "consolidation" in after_the_work(lambda: talk.turn("We moved the queue to pg-boss."))
    assert len(texts()) == 2
    assert "consolidation: last ran" in cli("doctor", status=1)
