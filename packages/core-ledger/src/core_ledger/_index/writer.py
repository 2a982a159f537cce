"""Keeping the text index in step with the evidence. It holds 32-bit keys of terms, and none of their text."""

import zlib
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

import apsw
import numpy as np

from core_ledger._base.events import SEQUENCE_MASK, Row
from core_ledger._base.times import END_OF_TIME
from core_ledger._index import records
from core_ledger._index.records import Passages, label_key
from core_ledger._store.evidence import Namespace
from core_ledger._text.analysis import analyse
from core_ledger._text.notes import note_names
from core_ledger._text.passages import passages
from core_ledger._text.words import term_keys, words

OPENING_CHARACTERS = 3
_SPEAKER_CHARACTERS = 80


class Kind(IntEnum):
    """What a term says of a passage. The value sets its keys apart from those of other kinds."""

    WORD = 0
    REPEATED = 0x9E3779B9
    """A word that stands at least twice in the passage: all that BM25 needs of term frequency here."""
    SPEAKER = 0x7F4A7C15
    SPEAKER_OPENING = 0x5CEDC834
    """The first letters of a word of the speaker's name."""


def key_of(term: str, kind: Kind) -> int:
    return term_keys([term])[0] if kind is Kind.WORD else zlib.crc32(term.encode(), kind)


def speaker_words(speaker: str | None) -> list[str]:
    return words(speaker[:_SPEAKER_CHARACTERS]) if speaker else []


@lru_cache(maxsize=1024)
def _speaker_keys(speaker: str) -> list[int]:
    found = speaker_words(speaker)
    openings = {key_of(word[:OPENING_CHARACTERS], Kind.SPEAKER_OPENING) for word in found}
    return sorted({key_of(word, Kind.SPEAKER) for word in found} | openings)


def analysed(rows: Sequence[Row], first_number: int) -> Passages:
    """The passages of some events, as the index holds them."""
    found: list[tuple[int, ...]] = []
    keys: list[int] = []
    for row in rows:
        if not row.searchable:
            continue
        spoken = _speaker_keys(row.speaker[:_SPEAKER_CHARACTERS]) if row.speaker else []
        expiry = END_OF_TIME if row.expires_at is None else row.expires_at
        labels = (label_key(row.session), label_key(row.speaker))
        context = (*labels, row.occurred_at, row.recorded_at, expiry, row.offset)
        names = note_names(row.session, row.metadata)
        for start, end in passages(row.text):
            analysis, before = analyse("\n".join((row.text[start:end], *names))), len(keys)
            keys += term_keys(analysis.terms)
            keys += term_keys(analysis.forms)
            keys += [key_of(term, Kind.REPEATED) for term in analysis.repeated]
            keys += spoken
            place = (first_number + len(found), row.id & SEQUENCE_MASK, start, end)
            found.append((*place, *context, len(analysis.terms), len(keys) - before, analysis.traits))
    return Passages(np.array(found, records.RECORD), np.array(keys, records.KEY))


def add(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> None:
    first = db.execute("SELECT next_passage FROM namespaces WHERE id = ?", (namespace.id,)).get
    added = analysed(rows, first)
    if count := len(added.records):
        records.append(db, namespace, added)
        db.execute("UPDATE namespaces SET next_passage = ? WHERE id = ?", (first + count, namespace.id))


def remove(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> None:
    records.remove(db, namespace, [row.id & SEQUENCE_MASK for row in rows if row.searchable])


def clear(db: apsw.Connection) -> None:
    db.execute(
        "DELETE FROM passage_blocks; DELETE FROM removals;"
        "UPDATE namespaces SET next_passage = 0, epoch = epoch + 1, generation = epoch + 1"
    )
