import json
import shlex
import sys
from pathlib import Path

FACT = {
    "n": 1,
    "quote": "in Lisbon",
    "subject": "user",
    "predicate": "home",
    "value": "Lis\x1bbon",
    "op": "set",
}


def model(answer):
    Path("model.py").write_text(f"import sys; sys.stdin.read(); print({answer!r})", encoding="utf-8")
    return "--llm", f"cmd:{shlex.quote(sys.executable)} -S model.py", "--model", "tiny"


def test_from_talk_to_a_profile_that_is_corrected_and_forgotten(run):
    run("remember", "m.db", "I live in Lisbon.", "--at", "2025-01-10T12:00Z", "--source-id", "a")
    assert "`consolidate`" in run("profile", "m.db").stderr
    assert run("consolidate", "m.db", "--dry-run").stdout.startswith("would read 1 event in 1 call, sending")
    llm = model(json.dumps({"facts": [FACT]}))
    assert run("consolidate", "m.db", *llm).stdout.startswith(
        "read 1 event in 1 call: added 1 claim, dropped 0"
    )
    assert json.loads(run("consolidate", "m.db", *llm, "--json").stdout)["calls"] == 0
    fact, line = run("profile", "m.db").stdout.split("  ")
    assert line == "user, home: Lis\\x1bbon (since 2025-01-10; from a)\n"
    assert "tiny" in run("drop-claims", "m.db", "other").stderr
    assert run("drop-claims", "m.db", "tiny").stdout == "dropped 1 claim\n"
    run("consolidate", "m.db", *llm)

    run("correct", "m.db", fact, status=2)
    run("correct", "m.db", fact, "Porto")
    assert "not in force" in run("correct", "m.db", fact, "--end", status=2).stderr
    assert run("forget", "m.db", "--fact", fact, "--dry-run").stdout == "a\n"
    assert run("forget", "m.db", "--fact", fact).stdout == "forgot 1 event\n"
    assert [each["value"] for each in json.loads(run("profile", "m.db", "--json").stdout)] == ["Porto"]


def test_a_failing_model_is_reported(run):
    run("remember", "m.db", "I live in Lisbon.")
    assert "--llm" in run("consolidate", "m.db", status=2).stderr
    complaint = run("consolidate", "m.db", *model("I would rather not."), status=1).stderr
    assert "I would rather not." in complaint
    assert "1 event left unread" in complaint
