"""The export's third format and the file's fourth sample. Both are what `fill` stored."""

import json
import shutil
from pathlib import Path

import pytest

from core_ledger import Claim, Ledger
from core_ledger.importing import import_files

SAMPLES = Path(__file__).parent / "samples"
CHAT = [
    {"id": "kept", "speaker": "user", "text": "The heron is back.", "time": "2025-02-01T09:00Z"},
    {
        "id": "erased",
        "speaker": "user",
        "text": "The safe is behind the mirror.",
        "time": "2025-02-02T09:00Z",
    },
]


def import_chat(ledger, folder):
    (folder / "chat.json").write_text(json.dumps(CHAT))
    return import_files(ledger, folder / "chat.json", "ana")


def fill(ledger, folder):
    def say(source_id, text, day, **fields):
        ledger.remember("ana", text, source_id=source_id, occurred_at=day, **{"speaker": "user"} | fields)

    say("old", "I take sertraline 50mg.", "2025-01-10")
    say("reply", "You take sertraline 50mg.", "2025-01-11", speaker="assistant", derived_from=["old"])
    say("new", "Doc upped me to 100.", "2025-04-18")
    dose = {"subject": "user", "predicate": "dose", "op": "set", "rank": 3, "topics": "medication"}
    facts = [dose | {"quote": "50mg", "value": "50 mg"}, dose | {"quote": "to 100", "value": "100 mg"}]
    say("shop", "We use uv.", "2025-05-01", metadata={"project": "shop"})
    ledger.add_claims("ana", "shop", [Claim("shop", "installer", "uv", quote="uv")], origin="host")
    rule = Claim("shop", "installer", "npm", many=False, local=True)
    say("blog", "We use npm.", "2025-05-02", metadata={"project": "blog"}, claims=[rule])
    import_chat(ledger, folder)
    ledger.forget("ana", source_id=[e.source_id for e in ledger.events("ana") if "mirror" in e.text])
    ledger.consolidate("ana", lambda prompt: json.dumps({"facts": facts}), origin="model")


@pytest.mark.parametrize("name", ["ledger-4.db", "export-3.jsonl"])
def test_a_sample_keeps_its_facts_and_what_was_read_imported_and_forgotten(tmp_path, name):
    if name.endswith(".db"):
        shutil.copy(SAMPLES / name, tmp_path / "m.db")
    with Ledger.open(tmp_path / "m.db", None) as ledger, Ledger.open(":memory:") as fresh:
        if name.endswith(".jsonl"):
            assert import_files(ledger, SAMPLES / name).refused == 0
        fill(fresh, tmp_path)
        assert ledger.verify() == 6
        assert ledger.profile("ana") == fresh.profile("ana")
        held = [(fact.value, fact.project) for fact in ledger.profile("ana")]
        assert held == [("100 mg", None), ("npm", "blog"), ("uv", "shop")]
        assert ledger.recall("ana", "Any medication?").items[0].source_id == "new"
        assert ledger.consolidate("ana", None, dry_run=True).calls == 0
        assert import_chat(ledger, tmp_path).stored == 0
        assert sorted(ledger.forget("ana", source_id="old", dry_run=True)) == ["old", "reply"]
        assert ledger.drop_claims("ana", "model") == 2
