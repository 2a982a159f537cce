import gc
import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from core_ledger import Ledger
from core_ledger._index import records
from core_ledger._index.cache import LayoutCache
from core_ledger._index.view import View
from core_ledger._store import evidence
from core_ledger._text.analysis import analyse
from core_ledger._text.words import term_keys

WORDS = ["kettle", "ladder", "fence", "drain", "carpet", "gutter", "printer", "oil", "rattle", "squeak"]
NOW = "2026-06-01"


def event(chance):
    return {
        "text": " ".join(chance.choices(WORDS, k=chance.choice([0, 2, 5, 5, 120]))),
        "session": chance.choice([None, None, "a", "b", f"s{chance.randrange(30)}"]),
        "speaker": chance.choice([None, "Ana", "Bo"]),
        "occurred_at": f"2026-01-01T{chance.randrange(24):02}:00",
        "recorded_at": "2026-02-01",
        "searchable": chance.random() < 0.9,
    }


def layout_of(ledger, cache=None):
    with ledger._database.read() as db:
        return (cache or ledger._layouts).get(db, evidence.find_namespace(db, "n"))


def described(layout):
    arrays = {k: v.tolist() for k, v in vars(layout).items() if isinstance(v, np.ndarray) and k[0] != "_"}
    keys = term_keys(analyse(" ".join(WORDS)).terms)
    return arrays | {
        "mean_terms": layout.mean_terms,
        "postings": [layout.postings(key).tolist() for key in keys],
        "frequencies": layout.document_frequency(keys).tolist(),
        "keys": layout.term_keys(np.arange(len(layout)))[0].tolist(),
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_warm_handle_is_as_a_fresh_one_after_any_history(tmp_path, seed):
    chance = random.Random(seed)
    with Ledger.open(tmp_path / "m.db") as warm, Ledger.open(tmp_path / "m.db") as other:
        warm.remember_many("n", [event(chance) for _ in range(60)])
        held = layout_of(warm)
        as_held = described(held)
        for step in range(50):
            writer, name = chance.choice([warm, other]), f"event-{chance.randrange(60)}"
            match chance.randrange(12):
                case 0 | 1:
                    writer.forget("n", source_id=name)
                case 2:
                    writer.forget("n", session=chance.choice("ab"))
                case 3:
                    writer.rollback("n", writer.mark("n") - 2)
                case 4 | 5 | 6:
                    writer.replace("n", name, **event(chance))
                case _:
                    writer.remember_many("n", [event(chance) for _ in range(chance.choice([1, 1, 9]))])
            if step % 3:
                assert described(layout_of(warm)) == described(layout_of(warm, LayoutCache()))
                assert described(held) == as_held
            if step % 10 == 9:
                held = layout_of(warm)
                as_held = described(held)
                with Ledger.open(tmp_path / "m.db") as fresh:
                    assert warm.recall("n", "Ana's kettle", now=NOW) == fresh.recall(
                        "n", "Ana's kettle", now=NOW
                    )
        warm.verify()


def test_a_reader_that_was_overtaken_sees_its_own_moment(tmp_path):
    chance = random.Random(0)
    with Ledger.open(tmp_path / "m.db") as ledger:
        ledger.remember_many("n", [event(chance) for _ in range(30)])
        expected = described(layout_of(ledger, LayoutCache()))
        with ledger._database.read() as db:
            namespace = evidence.find_namespace(db, "n")
            ledger.replace_many("n", [event(chance) | {"source_id": f"event-{n}"} for n in range(9)])
            later = described(layout_of(ledger))
            assert described(ledger._layouts.get(db, namespace)) == expected != later
        assert described(layout_of(ledger)) == later


def test_the_forward_index_and_the_frequencies_are_those_of_the_texts(ledger):
    texts = ["Kettle, ladder and kettle.", "", "The ladder.", "Of the and"]
    for text in texts:
        ledger.remember("n", text, speaker="Fence")
        layout = layout_of(ledger)
    terms = [analyse(text).terms for text in texts if text]
    keys, counts = layout.term_keys(np.array([1, 2, 0]))
    assert keys.tolist() == term_keys(terms[1] + terms[2] + terms[0])
    assert counts.tolist() == [len(terms[row]) for row in (1, 2, 0)]
    holders = Counter(term for own in terms for term in own)
    asked = [*holders, "fence", "absent"]
    assert layout.document_frequency(term_keys(asked)).tolist() == [holders[term] for term in asked]


def test_terms_and_speakers_are_found_by_their_beginnings(ledger):
    ledger.remember("n", "Fixed in 3FA9C41BE07D.", speaker="Melanie Roe")
    ledger.remember("n", "Not in x3fa9c41.", speaker="Melvin")
    with ledger._database.read() as db:
        view = View(db, layout_of(ledger))
        assert view.postings("3fa9c41").tolist() == [0]
        found = [view.speakers_starting(start).tolist() for start in ("mel", "melv", "roe")]
        assert found == [[0, 1], [1], [0]]


def test_the_next_recall_reads_and_copies_only_what_changed(ledger, monkeypatch):
    ledger.remember_many("n", [{"text": f"kettle {n}", "session": "s"} for n in range(1000)])
    names = ("sequence", "session", "previous", "following", "session_terms", "session_passages")

    def addresses():
        layout = layout_of(ledger)
        return [getattr(layout, name).ctypes.data for name in names]

    before, loaded, load = addresses(), [], records.load
    monkeypatch.setattr(records, "load", lambda *given: loaded.append(load(*given)) or loaded[-1])
    ledger.remember("n", "ladder", session="s")
    assert addresses() == before
    ledger.forget("n", source_id="event-500")
    assert len(layout_of(ledger)) == 1000
    assert [len(passages.records) for passages in loaded] == [1]


def test_memory_stays_flat_as_a_layout_grows_with_the_collector_off(ledger):
    ledger.remember_many("n", [{"text": f"kettle {n}", "session": "s"} for n in range(5000)])
    layout_of(ledger)
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(50):
            ledger.remember("n", "ladder", session="s")
            layout_of(ledger)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    # One copy of the layout takes 750 kB, and compressing a block 300.
    assert peak < 600_000
