import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from core_ledger import Claim, DamageError, FormatError, InvalidInputError, Ledger, LedgerError, NotFoundError


@pytest.fixture
def filled(path):
    with Ledger.open(path) as ledger:
        ledger.remember_many("n", [{"text": f"Porto note {number}."} for number in range(30)])
        ledger.remember(
            "n",
            "The TEXTMARK stands here.",
            speaker="SPEAKERMARK",
            session="SESSIONMARK",
            source_id="victim",
            metadata={"key": "METAMARK"},
            claims=[Claim("Ana", "has", "CLAIMMARK")],
        )
        ledger.backup(path.with_name("compact"))
    return path.with_name("compact").replace(path)


def flip(path, offset, bits):
    data = bytearray(path.read_bytes())
    data[offset] ^= bits
    path.write_bytes(data)


@pytest.mark.parametrize("bits", [0x01, 0xFF])
@pytest.mark.parametrize("field", ["TEXT", "SPEAKER", "SESSION", "META", "CLAIM"])
def test_a_flipped_byte_is_named_and_the_event_can_be_forgotten(filled, field, bits):
    flip(filled, filled.read_bytes().index(f"{field}MARK".encode()), bits)
    with Ledger.open(filled) as ledger:
        for action in (ledger.verify, ledger.rebuild):
            with pytest.raises(DamageError, match="'victim' in namespace 'n'"):
                action()
        with pytest.raises(DamageError):
            ledger.expand("n", "victim")
        assert ledger.forget("n", source_id="victim") == 1
        assert ledger.verify() == 30


@pytest.mark.parametrize("flips", [30, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_flip_anywhere_is_reported_or_changes_no_answer(filled, flips):
    def answers():
        with Ledger.open(filled) as ledger:
            ledger.verify()
            recalled = ledger.recall("n", "Porto note 7 textmark", now="2099-01-01")
            return list(ledger.events("n")), ledger.claims("n"), recalled

    intact, expected = filled.read_bytes(), answers()
    chance, reported = random.Random(flips), 0
    for offset in chance.sample([offset for offset, byte in enumerate(intact) if byte], flips):
        filled.write_bytes(intact)
        flip(filled, offset, 1 << chance.randrange(8))
        try:
            assert answers() == expected, offset
        except LedgerError:
            reported += 1
    assert reported > flips // 3


def test_a_callers_own_decoding_error_is_not_called_damage(path):
    def events():
        yield from [{"text": "words"}] * 2001
        yield {"text": b"\xff".decode()}

    with Ledger.open(path) as ledger, pytest.raises(UnicodeDecodeError):
        ledger.remember_many("n", events())


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("content", [b"x", b"notes\n" * 1000, bytes(4096), b"SQLite format 3\0junk"], ids=len)
def test_a_file_that_is_not_a_ledger_is_refused_untouched(path, content):
    path.write_bytes(content)
    with pytest.raises(FormatError, match="not a ledger"):
        Ledger.open(path)
    assert contents(path.parent) == {"m.db": content}


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_another_programs_database_is_not_even_recovered(tmp_path, journal):
    (tmp_path / "live").mkdir()
    with closing(sqlite3.connect(tmp_path / "live" / "app.db")) as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE events (x)")
        crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    before = contents(crashed)
    with pytest.raises(FormatError, match="not a ledger"):
        Ledger.open(crashed / "app.db")
    assert contents(crashed) == before


def test_a_newer_ledger_is_refused_untouched(filled):
    flip(filled, 62, 1)  # the header's user_version
    before = contents(filled.parent)
    with pytest.raises(FormatError, match="upgrade"):
        Ledger.open(filled)
    assert contents(filled.parent) == before


def test_a_path_that_cannot_be_a_ledger_is_named(tmp_path):
    for path, error in [
        (tmp_path, FormatError),
        (tmp_path / "a" / "b.db", NotFoundError),
        ("", InvalidInputError),
    ]:
        with pytest.raises(error):
            Ledger.open(path)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("name", ["file:a?mode=memory", "50% #1 é.db"])
def test_any_file_name_is_just_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with Ledger.open(name) as ledger:
        ledger.backup(f"{name}.copy")
    assert set(contents(tmp_path)) == {name, f"{name}.copy"}
