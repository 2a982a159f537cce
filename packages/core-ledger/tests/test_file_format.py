import hashlib
import shutil
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from core_ledger import ConflictError, DamageError, FormatError, Ledger, VersionError
from core_ledger._claims.keys import name_key, predicate_key
from core_ledger._index import writer
from core_ledger._operations import projections
from core_ledger._text.analysis import analyse
from core_ledger._text.words import terms, words


@pytest.fixture
def sample(tmp_path):
    return shutil.copy(Path(__file__).parent / "samples" / "ledger-1.db", tmp_path / "m.db")


def run_sql(path, sql):
    with closing(apsw.Connection(str(path))) as db:
        db.execute(sql).fetchall()


def test_the_first_released_format_opens_whole(sample, bag_of_words):
    with Ledger.open(sample, bag_of_words()) as ledger:
        assert ledger.verify() == 6
        assert ledger.namespaces() == ["user-1", "user-2"]
        event = ledger.expand("user-1", "move")
        assert (event.text, event.speaker, event.metadata) == ("I moved to Porto.", "Ana", {"app": "chat"})
        history = ledger.claims("user-1", "Ana", "lives_in", history=True)
        assert {claim.value: claim.status for claim in history} == {
            "Lisbon": "superseded",
            "Porto": "current",
        }
        assert len(list(ledger.associations("user-1"))) == 1
        for query, source_id in [("Where does Ana live?", "move"), ("北京", "trip"), ("zeppelin", "long")]:
            assert ledger.recall("user-1", query).items[0].source_id == source_id
        ledger.remember("user-1", "More.")
        assert ledger.verify() == 7


def test_the_first_format_can_gain_word_vectors(sample, word_by_word):
    with Ledger.open(sample, word_by_word()) as ledger, Ledger.open(sample, word_by_word()) as other:
        with pytest.raises(ConflictError):
            ledger.remember("user-1", "Other words.", source_id="move")
        assert (ledger.embed(), other.embed()) == (6, 0)
        assert "word-match" in other.recall("user-1", "Porto").items[0].trace.channels
        assert other.verify() == 6


def test_the_format_with_word_vectors_opens_whole(tmp_path, word_by_word):
    copy = shutil.copy(Path(__file__).parent / "samples" / "ledger-2.db", tmp_path / "m.db")
    with Ledger.open(copy, word_by_word()) as ledger:
        assert (ledger.verify(), ledger.embed()) == (7, 0)
        best = ledger.recall("user-1", "dog").items[0]
        assert (best.text, "word-match" in best.trace.channels) == ("The hound was muddy.", True)


# What the analysis makes of these tells it from another. When it changes in a way that none shows, add one.
PROBES = (
    "Yesterday Will and I went running; we'd bought two generously sized skies, and he won't stop running!",
    "Where did the children's organisation meet on 5 March 2026? It was never Ana's, it's Dr. Müller's.",
    "I moved to Leeds, any good gyms?",
    "parseHTTPResponse(user_id) in C++ or C#, src/main.py, v1.2.3, ana@example.org and commit 3fa9c41be07d",
    "Die Kinder sind gestern mit ihren Fahrrädern über die großen Straßen zu den Häusern gefahren.",
    "Les élèves étaient déjà arrivés à l'école quand nous avons mangé nos gâteaux.",
    "Los niños estaban comiendo en las habitaciones cuando llegaron sus abuelos.",
    "Вчера мы долго гуляли по красивым улицам и купили новые книги.",
    "Łódź, İstanbul'da, Ærø, Αθήνας, المكتبات, ספרים, किताबें, ＡＢＣ 🎉",
    "我昨天去了北京。東京でラーメンを食べました。서울에서 ภาษาไทย",
)


def test_the_analysis_has_the_hash_that_files_record():
    made = [[read(probe) for read in (analyse, terms, words, name_key, predicate_key)] for probe in PROBES]
    digest = hashlib.sha256(ascii(made).encode()).hexdigest()[:16]
    assert digest == projections.ANALYSIS, f"set projections.ANALYSIS to {digest}, so that files index again"


def test_a_file_that_another_analysis_indexed_is_indexed_again(sample, monkeypatch):
    def by_letters(passage):
        return analyse(passage)._replace(terms=sorted(set(filter(str.isalpha, passage.lower()))))

    with Ledger.open(sample, None) as ours:
        expected = ours.recall("user-1", "Porto", now="2099-01-01")
        with monkeypatch.context() as patch:
            patch.setattr(writer, "analyse", by_letters)
            patch.setattr(projections, "ANALYSIS", "by letters")
            with Ledger.open(sample, None) as theirs:
                assert theirs.verify() == 6
        assert ours.recall("user-1", "Porto", now="2099-01-01") == expected
        assert ours.verify() == ours.stats().embedded_events == 6


def test_an_old_file_with_a_damaged_event_opens_and_can_be_mended(sample):
    run_sql(sample, "UPDATE events SET text = CAST(x'ff' AS TEXT) WHERE source_id = 'move'")
    with Ledger.open(sample, None) as ledger:
        assert ledger.forget("user-1", source_id="move") == 1
        assert ledger.verify() == 5


def test_a_newer_format_is_refused_untouched(sample):
    run_sql(sample, "PRAGMA user_version = 999")
    before = sample.read_bytes()
    with pytest.raises(VersionError, match="upgrade"):
        Ledger.open(sample)
    assert sample.read_bytes() == before


def test_another_database_is_refused_untouched(tmp_path):
    run_sql(tmp_path / "other.db", "CREATE TABLE events (x)")
    before = (tmp_path / "other.db").read_bytes()
    with pytest.raises(FormatError, match="not a ledger"):
        Ledger.open(tmp_path / "other.db")
    assert (tmp_path / "other.db").read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM passage_blocks",
        "UPDATE passage_blocks SET records = x'00'",
        "UPDATE passage_blocks SET terms = zeroblob(length(terms))",
        "DELETE FROM event_passages",
        "UPDATE terms SET count = count + 1",
        "INSERT INTO postings (postings) VALUES ('delete-all')",
        "DELETE FROM labels",
        "UPDATE events SET successor = 1",
    ],
)
def test_a_damaged_index_is_found_and_rebuilt(sample, damage):
    Ledger.open(sample).close()
    run_sql(sample, damage)
    with Ledger.open(sample) as ledger:
        with pytest.raises(DamageError, match="rebuild"):
            ledger.verify()
        ledger.rebuild()
        assert ledger.verify() == 6


@pytest.mark.parametrize("change", ["text = 'I moved to Paris.'", "speaker = NULL", "recorded_at = 0"])
def test_changed_evidence_is_named_and_never_rebuilt_from(sample, change):
    run_sql(sample, f"UPDATE events SET {change} WHERE source_id = 'move'")
    with Ledger.open(sample) as ledger:
        for action in (ledger.verify, ledger.rebuild, lambda: ledger.expand("user-1", "move")):
            with pytest.raises(DamageError, match="'move' in namespace 'user-1'"):
                action()
