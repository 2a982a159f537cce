"""Keeping the text index in step with the evidence, inside the caller's transaction."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, count
from zlib import crc32

import apsw
import numpy as np

from core_ledger._base.events import SEQUENCE_MASK, EventRow
from core_ledger._base.times import DAY, SECOND, WHOLE_DAY
from core_ledger._index import blocks, postings, terms
from core_ledger._index.blocks import TERM_ID, Editor, Passage
from core_ledger._index.threads import Threads
from core_ledger._store.evidence import Namespace
from core_ledger._text.analysis import analyse
from core_ledger._text.notes import note_names
from core_ledger._text.recalled import own_passages
from core_ledger._text.traits import Trait


@lru_cache(maxsize=1024)
def _speaker_labels(name_hash: str, words: str | None) -> list[str]:
    return [terms.speaker_label(word, name_hash) for word in ["", *dict.fromkeys(terms.speaker_words(words))]]


def labels_of(event: EventRow) -> tuple[list[str], str, str]:
    """An event's labels, with its speaker's first; that of its session; and that of its thread, if any."""
    if event.session is None:  # Then its day stands in for a session.
        day = (event.occurred_at + (event.offset * SECOND if event.offset < WHOLE_DAY else 0)) // DAY
        session, thread = f"{terms.SESSION}{day}", "" if event.speaker is None else terms.UNNAMED_TALK
    else:
        session = thread = terms.SESSION + terms.hashed(event.session)
    spoken = _speaker_labels(terms.hashed(event.speaker), event.speaker and event.speaker[:100])
    return (
        [*spoken, terms.EVERY, session, *([thread] if thread not in ("", session) else [])],
        session,
        thread,
    )


def analysed(event: EventRow, labels: list[str]) -> Iterator[tuple[Passage, list[str]]]:
    """An event's passages, each with its terms, before they are given ids and neighbours."""
    names = note_names(event.session, event.metadata)
    for position, start, end in own_passages(event.text, event.speaker) if event.searchable else ():
        found = analyse("\n".join((event.text[start:end], *names)))
        where = (event.id & SEQUENCE_MASK, position, start, end, event.occurred_at, event.offset)
        held = [*found.terms, *found.forms, *map(terms.repeated, found.repeated), *labels]
        if found.traits & Trait.TELLS:
            held.append(terms.statements_label(labels[0], bool(found.traits & Trait.OF_ONESELF)))
        wording = crc32(" ".join(found.terms).encode()) & 0xFFFF
        yield Passage(*where, found.traits, len(found.terms), wording), held


def add(db: apsw.Connection, namespace: Namespace, events: Sequence[EventRow]) -> None:
    first = db.execute("SELECT next_passage FROM namespaces WHERE id = ?", (namespace.id,)).get
    namespace = namespace._replace(next_passage=first)
    labelled = ((event, labels_of(event)) for event in events)
    made = [(event, labels, own) for event, labels in labelled if (own := list(analysed(event, labels[0])))]
    every = [pair for _, _, own in made for pair in own]
    if not every:
        return
    ids, new = _count(db, namespace, every, +1)
    editor, id_ = Editor(db, namespace), first
    threads = Threads(db, namespace, editor, new)
    for event, ((speaker, *_), session, thread), own in made:
        for passage, _ in own:
            passage.speaker, passage.session, passage.thread = ids[speaker], ids[session], ids.get(thread, 0)
            editor[id_] = passage
            id_ += 1
        threads.link(event, range(id_ - len(own), id_), thread)
    threads.save()
    editor.save()
    postings.add(db, enumerate((" ".join(held) for _, held in every), namespace.first_id + first))
    db.execute("UPDATE namespaces SET next_passage = ? WHERE id = ?", (id_, namespace.id))


def remove(db: apsw.Connection, namespace: Namespace, event_ids: Sequence[int]) -> None:
    editor, removed = Editor(db, namespace), dict[int, Passage]()
    threads = Threads(db, namespace, editor)
    query = "DELETE FROM event_passages WHERE id = ? RETURNING first, count"
    for first, size in list(db.executemany(query, [(id_,) for id_ in sorted(event_ids)])):
        threads.unlink(range(first, first + size))
        for id_ in range(first, first + size):
            removed[namespace.first_id + id_], editor[id_] = editor[id_], Passage()
    if not removed:
        return
    term_ids = {term for passage in removed.values() for term in passage.terms}
    spelt = terms.spelt(db, namespace, term_ids)
    if len(spelt) < len(term_ids) or not all(passage.terms for passage in removed.values()):
        raise blocks.damaged()
    every = [(passage, [spelt[term] for term in passage.terms]) for passage in removed.values()]
    _, vanished = _count(db, namespace, every, -1)
    editor.save()
    postings.remove(db, list(zip(removed, (" ".join(held) for _, held in every), strict=True)), vanished)


def _count(
    db: apsw.Connection, namespace: Namespace, every: list[tuple[Passage, list[str]]], sign: int
) -> tuple[dict[str, int], list[str]]:
    """Add passages to the dictionary's counts (+1) or take them off (-1), and give each its terms' ids."""
    places = defaultdict[str, int](count().__next__)
    held = np.fromiter(map(places.__getitem__, chain.from_iterable(own for _, own in every)), np.intp)
    gains = dict(zip(places, (sign * np.bincount(held)).tolist(), strict=True))
    gains[terms.TOTAL_LENGTH] = sign * sum(passage.length for passage, _ in every)
    ids, changed = terms.change(db, namespace, gains)
    packed, start = np.array(list(map(ids.__getitem__, places)), TERM_ID)[held].tobytes(), 0
    for passage, own in every:
        passage.packed_terms = packed[start : (start := start + len(own) * TERM_ID.itemsize)]
    if sessions := sum(term.startswith(terms.SESSION) for term in changed):
        terms.change(db, namespace, {terms.SESSIONS: sign * sessions})
    return ids, changed


def clear(db: apsw.Connection) -> None:
    postings.clear(db)
    db.execute(
        "DELETE FROM passage_blocks; DELETE FROM event_passages; DELETE FROM terms;"
        "UPDATE namespaces SET next_passage = 0, epoch = epoch + 1, generation = epoch + 1"
    )
