"""The export's second format and the file's third sample, which hold the same events."""

import io
import shutil
from pathlib import Path

from core_ledger import Claim, Ledger
from core_ledger.importing import import_files

SAMPLES = Path(__file__).parent / "samples"


def fill(ledger):
    def store(source_id, text, day, **fields):
        ledger.replace("ana", source_id, text, recorded_at=f"2026-04-{day}T12:00Z", **fields)

    store(
        "home", "I live in Lisbon.", 10, claims=[Claim("Ana", "lives_in", "Lisbon")], occurred_at="2025-01-05"
    )
    store("home", "I live in Porto.", 11, claims=[Claim("Ana", "lives_in", "Porto")], pinned=True)
    store("call", "Calling from Tokyo.", 12, occurred_at="2026-04-12T01:00+09:00", speaker="Ana", session="s")
    store("note", "A loose note.", 13, occurred_at="undated", metadata={"tags": ["ops"]})
    store("code", "The door code is 4711.", 14, expires_at="2026-04-15")
    store("tool", '{"call": 1}', 15, searchable=False)
    store("gone", "A paragraph that was removed.", 16)
    ledger.replace_many("ana", [{"source_id": "gone", "retired": True, "recorded_at": "2026-04-17T12:00Z"}])
    ledger.reinforce("ana", ["home", "call"])


def everything(ledger):
    names = ["home", "call", "note", "code", "tool", "gone"]
    return (
        [ledger.history("ana", name, now="2026-04-15") for name in names],
        list(ledger.events("ana", pinned=True)),
        ledger.claims("ana", history=True),
        ledger.associations("ana"),
        ledger.recall("ana", "Where does Ana live?", now="2026-05-01", as_of="2025-06-01"),
        ledger.verify(),
    )


def test_the_export_is_written_as_its_sample_and_imports_with_nothing_lost(ledger):
    fill(ledger)
    assert ledger.export(written := io.StringIO()) == 8
    sample = (SAMPLES / "export-2.jsonl").read_text(encoding="utf-8")
    assert written.getvalue() == sample.replace('"ledger_export": 2', '"ledger_export": 3')
    with Ledger.open(":memory:") as copy:
        for stored in (8, 0):
            summary = import_files(copy, SAMPLES / "export-2.jsonl")
            assert (summary.stored, summary.refused, everything(copy)) == (stored, 0, everything(ledger))


def test_the_format_with_versions_opens_whole(ledger, tmp_path):
    fill(ledger)
    with Ledger.open(shutil.copy(SAMPLES / "ledger-3.db", tmp_path)) as sample:
        assert everything(sample) == everything(ledger)
