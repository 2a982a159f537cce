import json

import pytest

from core_ledger import Ledger
from core_runtime import InputError, Reply, Runtime, StateDamagedError, _replay, replay
from core_runtime._canonical import digest, encode, sha256


@pytest.fixture
def head(folder, advance):
    with Runtime.open(folder) as runtime:
        runtime.tool_result("ls", "notes.txt")
        return advance(runtime, 7)[-1].trace_hash


def rewrite_journal(folder, old, new):
    """Change the journal and every checksum over it, so that only the chain can tell."""
    journal = (folder / "journal-1.jsonl").read_bytes()
    assert old in journal
    (folder / "journal-1.jsonl").write_bytes(journal := journal.replace(old, new, 1))
    (path,) = folder.glob("generations/*/manifest.json")
    manifest = json.loads(path.read_bytes())
    manifest["marks"]["journal"] |= {"bytes": len(journal), "sha256": sha256(journal)}
    path.write_bytes(encode(manifest))
    (folder / "current").write_bytes(
        encode(json.loads((folder / "current").read_bytes()) | {"manifest": digest(manifest)})
    )


def test_a_life_is_verified_and_derived_again(folder, head):
    report = replay(folder)
    assert (report.turns, report.tool_results, report.trace_hash) == (7, 1, head)
    assert (report.rederived, report.differences) == (7, {})
    assert replay(folder, rederive=False).rederived == 0


def test_recorded_replies_need_no_responder(folder, advance):
    replies = iter(f"Reply {number} about the dog." for number in range(7))
    with Runtime.open(folder, responder=lambda prompt: next(replies)) as runtime:
        advance(runtime, 7)
    assert (replay(folder).rederived, replay(folder).differences) == (7, {})


def test_a_better_responder_or_ranking_is_a_difference_and_no_damage(folder, head, monkeypatch):
    recall = Ledger.recall
    monkeypatch.setattr(_replay, "answer", lambda *given: Reply("Noted."))
    monkeypatch.setattr(
        Ledger, "recall", lambda self, namespace, query, budget, now: recall(self, namespace, query, 0)
    )
    report = replay(folder)
    assert report.trace_hash == head
    assert report.differences[3] == ("capsule", "reply")
    assert 1 not in report.differences


def test_an_edited_record_breaks_the_chain(folder, head):
    rewrite_journal(folder, b"Porto", b"Paris")
    with pytest.raises(StateDamagedError, match="breaks its chain"):
        replay(folder)


def test_text_removed_without_a_forget_is_reported(folder, head):
    result = json.loads((folder / "journal-1.jsonl").read_bytes().splitlines()[0])["result"]
    rewrite_journal(folder, encode(result), encode(digest(result)))
    with pytest.raises(StateDamagedError, match="no `forget` accounts for"):
        replay(folder)


def test_a_ledger_changed_behind_the_runtimes_back_is_reported(folder, head):
    with Ledger.open(folder / "ledger.db") as ledger:
        ledger.forget("default", source_id="turn/2")
    with pytest.raises(StateDamagedError, match="about turn 2"):
        replay(folder)


def test_replay_creates_nothing(tmp_path):
    for path in (tmp_path, tmp_path / "typo"):
        with pytest.raises(InputError, match="not a state folder"):
            replay(path)
    assert not list(tmp_path.iterdir())


def test_a_result_without_its_call_is_reported(folder):
    def responder(prompt):
        prompt.tools._conclude({"tool": "pay", "trace": "0" * 64}, "paid")
        return "Paid."

    with Runtime.open(folder, responder=responder) as runtime:
        runtime.turn("Pay.")
    with pytest.raises(StateDamagedError, match="result without its call"):
        replay(folder)
