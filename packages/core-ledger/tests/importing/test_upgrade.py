"""`imported-1.jsonl` is the export of what version 0.2 made of the model-written `FILES`, in `ZONE`."""

from pathlib import Path

import pytest

from core_ledger import Ledger
from core_ledger.importing import ImportOptions, import_files

SAMPLE = Path(__file__).parents[1] / "samples" / "imported-1.jsonl"
ZONE = "Europe/Berlin"
LOG = {"sessionId": "s", "cwd": "/srv", "timestamp": "2026-01-05T08:00:00Z"}
FILES = {
    "2026-04-18.md": "Sowed beans.\n\n## 19.04.2026\nWatered them.\n",
    "notes.md": "The gate code is 1111.\n\nOil it.\n\nShared rota.\n",
    "ana/notes.md": "Ana has the key.\n\nShared rota.\n",
    "rows.csv": "date,note,patient\n2026-01-05,Stable,A\n2026-01-05,Stable,B\n5 Jan 2026 10:00 CET,Left,A\n",
    "ids.csv": "id,date,note\n1,2026-01-05,First\n1,2026-01-06,Second\n",
    "chat.json": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
    "claude.json": [
        {
            "uuid": "c",
            "chat_messages": [
                {"uuid": "m", "sender": "assistant", "text": "<antThinking>Hm</antThinking>Yes"}
            ],
        }
    ],
    "log.jsonl": [
        LOG
        | {"type": "user", "uuid": "u0", "isMeta": True, "message": {"role": "user", "content": "Caveat"}},
        LOG | {"type": "user", "uuid": "u1", "message": {"role": "user", "content": "Fix the fares"}},
        LOG | {"type": "assistant", "uuid": "u2", "message": {"id": "m1", "content": "Looking"}},
        LOG | {"type": "assistant", "uuid": "u3", "message": {"id": "m1", "content": "Fixed"}},
    ],
    "whatsapp.txt": "23/11/2025, 10:00 - Ruta: Climb?\n23/11/2025, 10:01 - Idris: Sunday\n",
    "result.json": {
        "id": 7,
        "type": "personal_chat",
        "messages": [
            {
                "id": 1,
                "from": "Oksana",
                "date": "2025-05-01T12:00:00",
                "date_unixtime": "1746090000",
                "text": "Dill",
            }
        ],
    },
    "message_1.json": {
        "participants": [],
        "messages": [{"sender_name": "Zo\xc3\xab", "timestamp_ms": 1700000000000, "content": "Caf\xc3\xa9?"}],
        "thread_path": "inbox/zoe_1",
    },
    "ops/2023-11-14.json": [
        {"type": "message", "user": "U1", "ts": "1700000001.000200", "text": "Up &amp; running"}
    ],
}


@pytest.fixture
def upgraded(load):
    load.write(FILES)
    import_files(load.ledger, SAMPLE)
    return load


def content(ledger):
    return sorted(
        (event.text, event.speaker or "", event.session or "") for event in ledger.events("default")
    )


def test_importing_again_gives_what_a_first_import_does(upgraded):
    assert upgraded.path("", timezone=ZONE).refused == 0
    with Ledger.open(":memory:") as fresh:
        import_files(fresh, upgraded.folder, options=ImportOptions(timezone=ZONE))
        assert content(upgraded.ledger) == content(fresh)
    assert [str(e.day) for e in upgraded.events if e.session == "2026-04-18.md"] == [
        "2026-04-18",
        "2026-04-19",
    ]
    again = upgraded.path("", timezone=ZONE)
    assert (again.stored, again.updated, again.retired) == (0, 0, 0)


def test_a_note_edited_since_loses_its_old_paragraph_and_no_other_does(upgraded):
    upgraded.path("ana/notes.md")
    upgraded("notes.md", "The gate code is 2222.\n\nOil it.\n\nShared rota.\n")
    assert [text for text in upgraded.texts if "gate" in text or "Ana" in text] == [
        "Ana has the key.",
        "The gate code is 2222.",
    ]


@pytest.mark.parametrize(
    "word", ["Sowed", "Watered", "Left", "Second", "Yes", "fares", "Climb", "Dill", "Caf", "running"]
)
def test_what_was_forgotten_of_the_old_reading_stays_forgotten(upgraded, word):
    (event,) = (event for event in upgraded.events if word in event.text)
    upgraded.ledger.forget("default", source_id=event.source_id)
    upgraded.path("", timezone=ZONE)
    assert not any(word in text for text in upgraded.texts)


def test_forgetting_everything_holds_for_the_old_reading_too(upgraded):
    upgraded.ledger.forget("default", everything=True)
    upgraded.path("whatsapp.txt", "rows.csv", "log.jsonl", "ops", timezone=ZONE)
    assert upgraded.texts == []
