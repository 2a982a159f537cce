"""The text index: what it finds, what it counts, what a recall reads of it, and what forgetting leaves."""

import random
import string

import apsw
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger import Ledger, StorageError
from core_ledger._index import blocks, postings, reader
from core_ledger._stages import lexical

WORDS = ["kettle", "ladder", "fence", "drain", "carpet", "gutter", "printer", "oil", "rattle", "squeak"]
NOW = "2026-06-01"
QUESTIONS = ["Ana's kettle", "Did the ladder rattle on 1 January?", "oil drain", ""]


def event(chance, source_id):
    return {
        "source_id": source_id,
        "text": " ".join(chance.choices(WORDS, k=chance.choice([0, 2, 5, 5, 120]))),
        "session": chance.choice([None, "a", "b", f"s{chance.randrange(9)}"]),
        "speaker": chance.choice([None, "Ana", "Bo"]),
        "occurred_at": f"2026-01-01T10:{chance.randrange(60):02}",
        "recorded_at": "2026-02-01",
        "metadata": chance.choice([None, {"app": "x"}, {"app": "y"}]),
        "searchable": chance.random() < 0.9,
    }


def answers(ledger, **filters):
    """Without the version numbers, in which a history may differ from its end state."""
    capsules = (ledger.recall("n", question, 200, now=NOW, **filters) for question in QUESTIONS)
    return [(each.text, each.support, [item.trace for item in each.items]) for each in capsules]


@pytest.mark.parametrize("seed", range(4))
def test_a_warm_handle_answers_as_a_fresh_one_after_any_history(tmp_path, seed):
    chance = random.Random(seed)
    with Ledger.open(tmp_path / "m.db") as warm, Ledger.open(tmp_path / "m.db") as other:
        warm.remember_many("n", [event(chance, str(n)) for n in range(60)])
        for step in range(24):
            writer, name = chance.choice([warm, other]), str(chance.randrange(60))
            match chance.randrange(12):
                case 0:
                    writer.forget("n", source_id=name)
                case 1:
                    writer.rollback("n", writer.mark("n") - 2)
                case 2 | 3 | 4 | 5:
                    expiry = chance.choice([None, None, "2026-03-01"])
                    writer.replace_many("n", [event(chance, name) | {"expires_at": expiry}])
                case _:
                    writer.remember_many(
                        "n", [event(chance, f"{step}/{n}") for n in range(chance.choice([1, 9]))]
                    )
            filters = chance.choice([{}, {}, {"metadata": {"app": {"$in": ["x", None]}}}, {"speaker": "Ana"}])
            with Ledger.open(tmp_path / "m.db") as fresh:
                assert answers(warm, **filters) == answers(fresh, **filters)
        warm.verify()


@pytest.mark.parametrize("seed", range(3))
def test_what_expired_or_was_forgotten_is_as_if_never_stored(ledger, seed):
    chance = random.Random(seed)
    events = [event(chance, str(n)) for n in range(120)]
    expired, forgotten = set(chance.sample(range(120), 30)), set(chance.sample(range(120), 20))
    ledger.remember_many(
        "n", [e | {"expires_at": "2026-03-01" if n in expired else None} for n, e in enumerate(events)]
    )
    ledger.forget("n", source_id=[str(n) for n in forgotten])
    with Ledger.open(":memory:") as plain:
        plain.remember_many("n", [e for n, e in enumerate(events) if n not in expired | forgotten])
        assert answers(ledger) == answers(plain)
    ledger.verify()


def test_earlier_versions_do_not_make_a_word_common(ledger, small_talk):
    note = {"source_id": "note", "text": "The telescope is in the attic.", "occurred_at": "2026-01-01"}
    ledger.remember_many("n", [*small_talk, note])
    before = ledger.recall("n", "telescope kettle", now=NOW)
    ledger.replace_many("n", [note] * 100)
    after = ledger.recall("n", "telescope kettle", now=NOW)
    assert after.items[0].source_id == "note"
    assert [item.trace for item in after.items] == [item.trace for item in before.items]


def test_a_word_that_only_an_expired_event_holds_finds_nothing(ledger, chat):
    asked, reply = chat("s", "2026-01-01", "Ben: Which telescope?", "Ana: A Dobsonian.")
    ledger.remember_many("n", [asked | {"expires_at": "2026-02-01"}, reply])
    assert "Dobsonian" in ledger.recall("n", "telescope", now="2026-01-15").text
    assert ledger.recall("n", "telescope", now=NOW).text == ""


@pytest.mark.parametrize("session", ["s", None])
def test_a_new_version_keeps_its_place_in_the_conversation(ledger, chat, session):
    lines = ["Ben: Which telescope?", "Ana: A Dobsonian.", *(f"Ben: Filler {n}." for n in range(20))]
    turns = [turn | {"session": session} for turn in chat("s", "2026-01-01", *lines)]
    ledger.remember_many("n", turns)
    ledger.replace_many("n", [turns[1] | {"pinned": True}] * 3)
    ledger.remember("n", "Filler again.", speaker="Ana", session=session, occurred_at="2026-01-01")
    assert ledger.recall("n", "telescope", now=NOW).text.endswith("Which telescope?\n[2] Ana: A Dobsonian.")
    ledger.rebuild()
    assert ledger.recall("n", "telescope", now=NOW).text.endswith("Which telescope?\n[2] Ana: A Dobsonian.")


def test_words_with_the_same_checksum_are_told_apart(ledger):
    ledger.remember("n", "buckeroo")
    assert ledger.recall("n", "plumless").support == "none"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(max_size=30), st.text(max_size=8))
def test_any_text_is_only_text_to_fts5(text, speaker):
    with Ledger.open(":memory:") as ledger:
        ledger.remember("n", f'{text} "kettle" NEAR(a b) c++ OR -x*', speaker=speaker, session=speaker)
        assert ledger.recall("n", f'{speaker} {text} kettle" AND (c++').items
        assert ledger.verify() == ledger.forget("n", everything=True) == 1


@pytest.fixture
def low_limits(monkeypatch):
    """So that a few hundred events are a large namespace."""
    for module in (lexical, reader):
        monkeypatch.setattr(module, "MOST_POSTINGS", 50)
    monkeypatch.setattr("core_ledger._index.view.MOST_POSTINGS", 50)
    monkeypatch.setattr(lexical, "_POSTINGS_OF_A_COMMON_TERM", 20)
    monkeypatch.setattr(lexical, "_MOST_MATCHES", 60)


@pytest.mark.parametrize(
    ("question", "filters"),
    [
        ("kettle telescope", {}),
        ("kettle ladder", {}),
        ("kettle on 5 March 2020", {}),
        ("kettle", {"session": "old"}),
        ("kettle", {"as_of": "2020-12-31"}),
    ],
)
def test_common_words_still_find_an_old_passage(ledger, low_limits, question, filters):
    ledger.remember(
        "n", "A kettle, a ladder, a telescope.", source_id="old", session="old", occurred_at="2020-03-05"
    )
    later = [
        f"A {('kettle', 'ladder', 'kettle', 'telescope')[n % 3 + (n % 50 == 2)]} {n}." for n in range(600)
    ]
    ledger.remember_many(
        "n", [{"text": text, "session": text, "occurred_at": "2025-01-01"} for text in later]
    )
    items = ledger.recall("n", question, 100, now=NOW, **filters).items
    by_first_stage = max(items, key=lambda item: item.trace.score - item.trace.parts.get("fusion", 0))
    assert by_first_stage.source_id == "old"


def test_a_recall_reads_what_it_asks_and_not_the_namespace(tmp_path, monkeypatch):
    with Ledger.open(tmp_path / "m.db") as ledger:
        texts = [f"A {'telescope' if n == 70 else 'kettle'} {n}." for n in range(3200)]
        ledger.remember_many("n", [{"text": text, "session": str(n // 20)} for n, text in enumerate(texts)])
    read, read_records = [], blocks.read_records
    monkeypatch.setattr(blocks, "read_records", lambda *given: read.extend(given[2]) or read_records(*given))
    with Ledger.open(tmp_path / "m.db") as ledger:
        assert ledger.recall("n", "telescope").items[0].text == "A telescope 70."
        assert 0 < len(read) <= 3
        ledger.remember("n", "A ladder.", session="159")
        read.clear()
        assert ledger.recall("n", "telescope").items
        assert set(read) <= {99, 100}


def test_readers_are_dropped_by_their_bytes_alone(ledger, monkeypatch):
    for number in range(300):
        ledger.remember(str(number), "kettle")
        ledger.recall(str(number), "kettle")
    readers = ledger._retriever.readers
    assert len(readers._idle) == 300
    monkeypatch.setattr(reader, "_CACHED_BYTES", readers._bytes // 10)
    ledger.recall("0", "kettle")
    assert 20 < len(readers._idle) <= 30


@pytest.mark.parametrize("bytes_per_erasure", [0, 10**9], ids=["in place", "by rewriting"])
def test_forgetting_leaves_no_part_of_a_term(tmp_path, monkeypatch, bytes_per_erasure):
    """Words that begin alike fill whole pages of the index, whose keys then hold that beginning."""
    monkeypatch.setattr(postings, "_BYTES_PER_ERASURE", bytes_per_erasure)
    chance, path = random.Random(0), tmp_path / "m.db"

    def words(start):
        return " ".join(f"{start}{''.join(chance.choices(string.digits, k=12))}" for _ in range(30))

    kept = [words(start) for start in ("a", "qz", "z") for _ in range(30)]
    with Ledger.open(path) as ledger:
        for part in range(3):
            secrets = [{"text": words(f"qz{n % 10}secret"), "session": "secret"} for n in range(30)]
            ledger.remember_many("n", [*secrets, *({"text": text} for text in kept[part::3])])
        assert path.with_name("m.db-wal").read_bytes().count(b"secret") > 2700
        assert ledger.forget("n", session="secret") == 90
        assert b"secret" not in b"".join(each.read_bytes() for each in tmp_path.iterdir())
        assert ledger.verify() == 90


def test_an_old_sqlite_is_refused_before_it_touches_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(apsw, "sqlite_lib_version", lambda: "3.54.9")
    with pytest.raises(StorageError, match=r"3\.54\.9.*3\.55"):
        Ledger.open(tmp_path / "m.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE passage_blocks SET terms = x'00'",
        "DELETE FROM terms",
        "DELETE FROM postings_data WHERE id > 10",
    ],
)
def test_a_damaged_index_does_not_stop_an_erasure(tmp_path, small_talk, damage):
    with Ledger.open(tmp_path / "m.db") as ledger:
        ledger.remember_many("n", [*small_talk, {"text": "My pin is quillwort.", "source_id": "pin"}])
    db = apsw.Connection(str(tmp_path / "m.db"))
    db.execute(f"PRAGMA secure_delete = ON; {damage}").fetchall()
    db.close()
    with Ledger.open(tmp_path / "m.db") as ledger:
        assert ledger.forget("n", source_id="pin") == 1
        assert ledger.verify() == len(small_talk)
    assert b"quillwort" not in (tmp_path / "m.db").read_bytes()


def test_forgetting_most_of_an_index_leaves_no_term(tmp_path, monkeypatch):
    """Rewrites leave FTS5 with empty levels, and a large new segment then draws all others to its own."""
    monkeypatch.setattr(postings, "_BYTES_PER_ERASURE", 10**9)
    with Ledger.open(tmp_path / "m.db") as ledger:
        ledger.remember("n", " ".join(f"kept0x{n}" for n in range(7000)))
        for size in (4000, 4000, 12000):
            ledger.remember("n", " ".join(f"secret0x{n}" for n in range(size)), session="s")
            assert ledger.forget("n", session="s") == 1
            assert b"secret" not in b"".join(each.read_bytes() for each in tmp_path.iterdir())
        assert ledger.verify() == 1


def test_an_old_passage_with_all_of_several_common_words_is_found(ledger, low_limits):
    pairs = ["kettle ladder", "ladder fence", "fence kettle"]
    texts = ["kettle ladder fence", *(f"{pairs[n % 3]} {n}" for n in range(300))]
    ledger.remember_many("n", [{"text": text, "session": text} for text in texts])
    assert ledger.recall("n", "fence, ladder and kettle", 20).items[0].text == texts[0]


def test_what_a_minor_speaker_said_long_ago_is_found_by_a_common_word(ledger, low_limits):
    said = [("Zelda", "A kettle."), *(("Zelda", f"A ladder {n}.") for n in range(20))]
    said += (("Ana", f"A {'fence' if n % 4 else 'kettle'} {n}.") for n in range(600))
    ledger.remember_many("n", [{"speaker": who, "text": what, "session": what} for who, what in said])
    assert ledger.search("n", "Zelda's kettle")[0].event.text == "A kettle."


def test_a_search_pages_through_all_matches_of_a_common_word(ledger, low_limits):
    ledger.remember_many("n", [{"text": f"A kettle {n}.", "session": str(n)} for n in range(150)])
    assert len(ledger.search("n", "kettle", 50, offset=100)) == 50


def test_the_terms_of_hidden_versions_are_counted_and_not_kept(ledger):
    ledger.replace_many("n", [{"text": f"A kettle {n}.", "source_id": "note"} for n in range(300)])
    assert ledger.recall("n", "kettle").items[0].text == "A kettle 299."
    ((kept, _),) = ledger._retriever.readers._idle.values()
    assert len(kept._terms) == 1


def test_forgetting_in_the_middle_of_a_merge_leaves_no_term(tmp_path):
    """Four segments start a merge. It has copied the one whose terms sort first when it pauses."""
    with Ledger.open(tmp_path / "m.db") as ledger:
        with ledger._database.write() as db:
            db.execute("INSERT INTO postings (postings, rank) VALUES ('pgsz', 64)")
        for word, size in [("kept", 900), ("left", 600), ("more", 300), ("asecret", 2), *[("next", 20)] * 30]:
            ledger.remember("n", " ".join(f"{word}0x{n}" for n in range(size)), session=word)
            with ledger._database.read() as db:
                if not all(is_in_use for _, is_in_use in postings._segments(db)):
                    break
        else:
            pytest.fail("no merge was paused")
        assert ledger.forget("n", session="asecret") == 1
        assert b"secret" not in b"".join(each.read_bytes() for each in tmp_path.iterdir())
        ledger.remember("n", " ".join(f"last0x{n}" for n in range(3000)))
        assert ledger.verify() > 3
