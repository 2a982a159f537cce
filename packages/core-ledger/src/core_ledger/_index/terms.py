"""The term dictionary: each namespace's terms, with an id and the number of passages that hold them.

Besides its words, a passage holds labels, such as its speaker and session. They begin with a punctuation
mark, so no word can be mistaken for one.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import lru_cache

import apsw

from core_ledger._index.ids import Ids, parsed
from core_ledger._store.evidence import Namespace
from core_ledger._text.words import words

EVERY = "*"
"""The label that every passage holds."""
TOTAL_LENGTH, SESSIONS = "*length", "*sessions"
"""No passage holds these two. Their counts are the namespace's totals."""
SESSION, UNNAMED_TALK = "#", "~"

_SPEAKER_CHARACTERS = 80


def repeated(term: str) -> str:
    """The label of the passages that have a word twice or more. Higher term frequencies are not stored."""
    return f"+{term}"


@lru_cache(maxsize=1024)
def hashed(name: str | None) -> str:
    return "" if name is None else hashlib.blake2b(name.encode(), digest_size=8).hexdigest()


def speaker_words(speaker: str | None) -> list[str]:
    return words(speaker[:_SPEAKER_CHARACTERS]) if speaker else []


def speaker_label(word: str = "", name_hash: str = "") -> str:
    """A speaker has one label with no word, and one for each word of their name."""
    return f"@{word}:{name_hash}"


def statements_label(speaker: str, of_oneself: bool) -> str:
    """Held by a speaker's statements: those about themselves, or the others. `speaker` is their label."""
    return f"{'!' if of_oneself else '='}{speaker}"


def find(db: apsw.Connection, namespace: Namespace, terms: Iterable[str]) -> dict[str, int]:
    """The ids of the terms that the namespace has."""
    query = (
        "SELECT term, t.id - ?1 FROM json_each(?2) "
        "CROSS JOIN terms t ON t.id >> 32 << 32 = ?1 AND term = value"
    )
    return dict(db.execute(query, (namespace.first_id, json.dumps(list(terms)))))


def starting(db: apsw.Connection, namespace: Namespace, prefix: str, limit: int) -> list[str]:
    """The commonest terms with a prefix. No UTF-8 text has the byte that ends the range."""
    query = (
        "SELECT term FROM terms WHERE id >> 32 << 32 = ?1 AND term >= ?2 AND term < ?2 || x'ff' "
        "ORDER BY count DESC LIMIT ?3"
    )
    return [term for (term,) in db.execute(query, (namespace.first_id, prefix, limit))]


def counts(db: apsw.Connection, namespace: Namespace, ids: Ids) -> Ids:
    query = "SELECT group_concat(ifnull(count, 0)) FROM json_each(?) LEFT JOIN terms t ON t.id = ? + value"
    return parsed(db.execute(query, (json.dumps(ids.tolist()), namespace.first_id)).get)


def spelt(db: apsw.Connection, namespace: Namespace, ids: Iterable[int]) -> dict[int, str]:
    query = "SELECT value, term FROM json_each(?) CROSS JOIN terms ON terms.id = ? + value"
    return dict(db.execute(query, (json.dumps(list(ids)), namespace.first_id)))


def change(
    db: apsw.Connection, namespace: Namespace, gains: Mapping[str, int]
) -> tuple[dict[str, int], list[str]]:
    """Add to the counts. Gives the terms' ids, and the terms that came into the dictionary or left it."""
    first, ids = namespace.first_id, find(db, namespace, gains)
    db.executemany(
        "UPDATE terms SET count = count + ? WHERE id = ?", [(gains[t], first + id_) for t, id_ in ids.items()]
    )
    new = [term for term, gain in gains.items() if gain > 0 and term not in ids]
    last = db.execute("SELECT max(id) FROM terms WHERE id BETWEEN ? AND ?", (first, namespace.last_id)).get
    ids.update((term, id_) for id_, term in enumerate(new, (last or first) - first + 1))
    db.executemany("INSERT INTO terms VALUES (?, ?, ?)", [(first + ids[t], t, gains[t]) for t in new])
    gone = db.executemany(
        "DELETE FROM terms WHERE id = ? AND count <= 0 RETURNING term",
        [(first + id_,) for term, id_ in ids.items() if gains[term] < 0],
    )
    return ids, new + [term for (term,) in gone]
