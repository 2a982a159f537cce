"""Keeping the text index in step with the evidence.

One FTS5 table serves all namespaces. Each term carries its namespace's id and a letter for its kind, so a
posting list, and every statistic drawn from it, belongs to one namespace.
"""

import json
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import apsw
import numpy as np

from core_ledger._base.events import SEQUENCE_MASK, Row, canonical_json
from core_ledger._index import records
from core_ledger._index.records import label_key
from core_ledger._store.evidence import Namespace
from core_ledger._text.passages import passages
from core_ledger._text.traits import traits
from core_ledger._text.words import stem, words

_SPEAKER_CHARACTERS = 80


class Kind(StrEnum):
    """The letter between a term's namespace and its text."""

    WORD = "w"
    REPEATED = "r"
    """A word that stands at least twice in the passage: all that BM25 needs of term frequency here."""
    SPEAKER = "s"
    METADATA = "m"


class Entry(NamedTuple):
    """A passage as the index holds it: its record, less the number, and its terms."""

    record: tuple[int, ...]
    terms: str


def metadata_term(key: str, value: object) -> str:
    return format(label_key(canonical_json([key, value])) % 2**64, "x")


def entries(namespace_id: int, rows: Sequence[Row]) -> Iterator[Entry]:
    word, repeated, speaker, metadata = (f" {namespace_id}{kind}" for kind in Kind)
    for row in rows:
        labels = speaker.join(["", *words(row.speaker[:_SPEAKER_CHARACTERS])]) if row.speaker else ""
        if row.metadata:
            labels += metadata.join(
                ["", *(metadata_term(*pair) for pair in json.loads(row.metadata).items())]
            )
        context = (label_key(row.session), label_key(row.speaker), row.occurred_at, row.recorded_at)
        for start, end in passages(row.text):
            passage = row.text[start:end]
            found = words(passage)
            stems = list(filter(None, map(stem, found)))
            terms = word.join(["", *stems])
            if len(set(stems)) < len(stems):
                ordered = sorted(stems)
                terms += repeated.join(["", *(a for a, b in pairwise(ordered) if a == b)])
            record = (row.id & SEQUENCE_MASK, start, end, *context, len(stems), traits(passage, found))
            yield Entry(record, terms + labels)


def add(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> None:
    first = db.execute("SELECT next_passage FROM namespaces WHERE id = ?", (namespace.id,)).get
    numbered = list(enumerate(entries(namespace.id, rows), first))
    if not numbered:
        return
    db.executemany(
        "INSERT INTO passage_terms (rowid, terms) VALUES (?, ?)",
        [(namespace.first_id + number, entry.terms) for number, entry in numbered],
    )
    records.append(db, namespace, np.array([(n, *entry.record) for n, entry in numbered], records.RECORD))
    db.execute("UPDATE namespaces SET next_passage = ? WHERE id = ?", (first + len(numbered), namespace.id))


def remove(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> None:
    numbers = records.remove(db, namespace, [row.id & SEQUENCE_MASK for row in rows])
    db.executemany("DELETE FROM passage_terms WHERE rowid = ?", [(namespace.first_id + n,) for n in numbers])


def purge(db: apsw.Connection) -> None:
    """Rewrite the term index without the terms of removed passages, which until then are only masked."""
    db.execute("INSERT INTO passage_terms (passage_terms) VALUES ('optimize')")


def clear(db: apsw.Connection) -> None:
    db.execute(
        "DELETE FROM passage_blocks; INSERT INTO passage_terms (passage_terms) VALUES ('delete-all');"
        "UPDATE namespaces SET next_passage = 0, epoch = epoch + 1"
    )
