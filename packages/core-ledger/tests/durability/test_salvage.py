import random
import shutil
from pathlib import Path

import pytest

from core_ledger import DamageError, FormatError, InvalidInputError, Ledger, LostEvent, Salvage, VersionError

PAGE = 8192


def everything(ledger):
    return {(name, e.source_id): e for name in ledger.namespaces() for e in ledger.events(name)}


@pytest.fixture
def stored(path, embedder):
    with Ledger.open(path, embedder) as ledger:
        for name in ("ana", "bo"):
            ledger.remember_many(
                name, [{"text": f"Note {name}{n}x on Porto. " * 3, "session": "s"} for n in range(150)]
            )
        ledger.remember("ana", "Long story. " * 2000, source_id="long", pinned=True, occurred_at="2026-01-01")
        ledger.reinforce("ana", ["event-1", "event-2"])
        ledger.forget("bo", source_id="event-9")
        return everything(ledger)


def zero(path, page):
    with path.open("r+b") as file:
        file.seek(page * PAGE)
        file.write(bytes(PAGE))


def test_an_intact_file_is_copied_whole(path, stored):
    assert Ledger.salvage(path, path.with_name("new.db")) == Salvage(300, ())
    with Ledger.open(path.with_name("new.db"), None) as new:
        assert (everything(new), new.verify(), new.stats().embedded_events) == (stored, 300, 300)
        assert (len(new.associations("ana")), new.forgotten("bo", "event-9")) == (1, {"event-9"})
        assert new.remember("bo", "More.") == "event-151"


@pytest.mark.parametrize("trials", [6, pytest.param(10_000, marks=pytest.mark.slow)])
def test_whichever_page_is_zeroed_only_its_own_events_are_lost_and_each_is_named(path, stored, trials):
    intact = path.read_bytes()
    pages = [intact[start : start + PAGE] for start in range(0, len(intact), PAGE)]
    interior = [number for number, page in enumerate(pages) if page[0] == 5]
    chosen = random.Random(0).sample(range(len(pages)), min(trials, len(pages)))
    for number in {0, *interior, intact.index(b"Note ana70x") // PAGE, *chosen}:
        path.write_bytes(intact)
        zero(path, number)
        report = Ledger.salvage(path, path.with_name("new.db"), overwrite=True)
        lost = {(each.namespace, each.source_id) for each in report.lost}
        assert lost == {key for key, event in stored.items() if event.text[:24].encode() in pages[number]}
        with Ledger.open(path.with_name("new.db"), None) as new:
            assert everything(new) == {key: event for key, event in stored.items() if key not in lost}
            assert new.verify() == report.copied


def test_a_cut_file_gives_what_it_still_holds(path, stored):
    cut = path.read_bytes()[: path.read_bytes().index(b"Note bo70x")]
    path.write_bytes(cut)
    report = Ledger.salvage(path, path.with_name("new.db"))
    assert 150 <= report.copied < 300 == report.copied + len(report.lost)


def test_an_earlier_version_does_not_stand_in_for_a_lost_one(path):
    with Ledger.open(path) as ledger:
        ledger.replace("n", "dose", "Take 5 mg.")
        ledger.replace("n", "dose", "Take 10 mg.")
    path.write_bytes(path.read_bytes().replace(b"10 mg", b"90 mg"))
    assert Ledger.salvage(path, path.with_name("new.db")) == Salvage(1, (LostEvent("n", "dose", 2),))
    with Ledger.open(path.with_name("new.db")) as new:
        assert (list(new.events("n")), new.history("n", "dose")[0].text) == ([], "Take 5 mg.")
        assert new.verify() == 2


def test_events_that_are_only_in_the_journal_are_found(path):
    with Ledger.open(path) as ledger:
        ledger.remember_many("n", [{"text": f"Note {n}"} for n in range(500)])
        assert Ledger.salvage(path, path.with_name("new.db")) == Salvage(500, ())


@pytest.mark.parametrize(("sample", "events"), [("ledger-1.db", 6), ("ledger-2.db", 7)])
def test_released_formats_are_salvaged(path, sample, events):
    shutil.copy(Path(__file__).parents[1] / "samples" / sample, path)
    assert Ledger.salvage(path, path.with_name("new.db")) == Salvage(events, ())
    with Ledger.open(path, None) as old, Ledger.open(path.with_name("new.db"), None) as new:
        assert (everything(new), new.stats().embedded_events) == (everything(old), events)


def test_a_file_with_the_smaller_pages_of_earlier_releases_is_salvaged_without_its_header(path):
    intact = (Path(__file__).parents[1] / "samples" / "ledger-2.db").read_bytes()
    path.write_bytes(bytes(100) + intact[100:])
    assert Ledger.salvage(path, path.with_name("new.db")) == Salvage(7, ())


def test_what_cannot_be_salvaged_is_refused_and_nothing_is_written(path, stored):
    with pytest.raises(InvalidInputError, match="itself"):
        Ledger.salvage(path, path, overwrite=True)
    newer = bytearray(path.read_bytes())
    newer[62] = 1
    for content, error in [(newer, VersionError), (b"notes\n" * 5000, FormatError), (b"", FormatError)]:
        path.write_bytes(content)
        with pytest.raises(error):
            Ledger.salvage(path, path.with_name("new.db"))
        assert list(path.parent.iterdir()) == [path]


def test_damage_is_neither_recalled_nor_backed_up(path):
    copy = path.with_name("copy.db")
    with Ledger.open(path) as ledger:
        ledger.remember(
            "n", "Take 10 mg daily.", claims=[{"subject": "Ana", "predicate": "dose", "value": "10 mg"}]
        )
        ledger.backup(copy)
    good = copy.read_bytes()
    path.write_bytes(path.read_bytes().replace(b'10 mg"', b'90 mg"').replace(b"10 mg d", b"90 mg d"))
    with Ledger.open(path) as ledger:
        for action in (
            lambda: ledger.recall("n", "How many mg daily?"),
            lambda: ledger.claims("n"),
            lambda: ledger.backup(copy, overwrite=True),
            lambda: ledger.export(copy, overwrite=True),
        ):
            with pytest.raises(DamageError, match="'event-1' in namespace 'n'"):
                action()
    assert copy.read_bytes() == good


def test_a_namespace_whose_name_is_lost_is_not_named_after_a_setting_of_fts5(path):
    with Ledger.open(path) as ledger:
        for number in range(1, 6):
            ledger.remember_many(f"tenant{number}", [{"text": "Porto"}, {"text": "Lisbon"}])
        ledger.forget("tenant1", source_id="event-1")
    intact = path.read_bytes()
    for page in range(len(intact) // PAGE):
        if b"tenant1" in intact[page * PAGE : (page + 1) * PAGE]:
            zero(path, page)
    Ledger.salvage(path, path.with_name("new.db"))
    with Ledger.open(path.with_name("new.db")) as new:
        assert new.namespaces() == [f"salvaged-{number}" for number in range(1, 6)]
