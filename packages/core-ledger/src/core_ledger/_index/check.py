"""Checking a namespace's text index against its events."""

from collections import Counter
from collections.abc import Callable

import apsw

from core_ledger._index import postings, terms, writer
from core_ledger._index.blocks import Editor
from core_ledger._store import evidence
from core_ledger._store.evidence import Namespace


def is_sound(db: apsw.Connection, namespace: Namespace, done: Callable[[int], None], analysing: bool) -> bool:
    """Without `analysing`, no text is analysed again: the tables are only compared with each other."""
    query = "SELECT id - ?1, term, count FROM terms WHERE id BETWEEN ?1 AND ?2"
    listed = db.execute(query, (namespace.first_id, namespace.last_id)).fetchall()
    spelt = {id_: str(term) for id_, term, _ in listed}
    counts, id_sums = Counter[str](), Counter[str]()
    for events in evidence.batches(db, namespace):
        stored = Editor(db, namespace)
        for event in events:
            query = "SELECT first, first + count FROM event_passages WHERE id = ?"
            ids = range(*db.execute(query, (event.id,)).get or [0])
            own = {id_: [spelt.get(term, "") for term in stored[id_].terms] for id_ in ids}
            if not all(_is_linked(stored, id_) for id_ in ids):
                return False
            if analysing:
                made = writer.analysed(event, writer.labels_of(event)[0])
                expected = [(passage.fields_from_event, held) for passage, held in made]
                if expected != [(stored[id_].fields_from_event, own[id_]) for id_ in ids]:
                    return False
            for id_, held in own.items():
                counts.update(held)
                counts[terms.TOTAL_LENGTH] += stored[id_].length
                for term in held:
                    id_sums[term] += id_
        done(len(events))
    counts[terms.SESSIONS] = sum(term.startswith(terms.SESSION) for term in id_sums)
    if +counts != {term: count for _, term, count in listed}:
        return False
    found = ((term, postings.read(db, namespace, [postings.phrase(term)], -1)[0]) for term in id_sums)
    return all((len(ids), ids.sum()) == (counts[term], id_sums[term]) for term, ids in found)


def _is_linked(stored: Editor, id_: int) -> bool:
    previous, following = stored[id_].previous, stored[id_].following
    return (previous < 0 or stored[previous].following == id_) and (
        following < 0 or stored[following].previous == id_
    )
