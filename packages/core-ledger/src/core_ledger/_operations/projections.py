"""Everything that is derived from the evidence, changed together inside the caller's transaction."""

import hashlib
from collections.abc import Sequence
from functools import cache

import apsw
import Stemmer

from core_ledger import _claims
from core_ledger._base.errors import DamageError
from core_ledger._base.events import Row
from core_ledger._base.records import Progress
from core_ledger._claims.keys import name_key, predicate_key
from core_ledger._index import labels, vectors, writer
from core_ledger._operations import add_claims
from core_ledger._store import evidence, lineage
from core_ledger._store.connection import Indexer
from core_ledger._store.evidence import Namespace
from core_ledger._text.analysis import analyse
from core_ledger._text.words import terms, words

# What the analysis makes of these tells it from another. When it changes in a way that none shows, add one.
_PROBES = (
    "Yesterday Will and I went running; we'd bought two generously sized skies, and he won't stop running!",
    "Where did the children's organisation meet on 5 March 2026? It was never Ana's, it's Dr. Müller's.",
    "parseHTTPResponse(user_id) in C++ or C#, src/main.py, v1.2.3, ana@example.org and commit 3fa9c41be07d",
    "Die Kinder sind gestern mit ihren Fahrrädern über die großen Straßen zu den Häusern gefahren.",
    "Les élèves étaient déjà arrivés à l'école quand nous avons mangé nos gâteaux.",
    "Los niños estaban comiendo en las habitaciones cuando llegaron sus abuelos.",
    "Вчера мы долго гуляли по красивым улицам и купили новые книги.",
    "Łódź, İstanbul'da, Ærø, Αθήνας, المكتبات, ספרים, किताबें, ＡＢＣ 🎉",
    "我昨天去了北京。東京でラーメンを食べました。서울에서 ภาษาไทย",
)


@cache
def indexer() -> Indexer:
    made = [
        (
            analysis,
            terms(probe),
            words(probe),
            name_key(probe),
            predicate_key(probe),
        )
        for probe in _PROBES
        for analysis in [analyse(probe)]
    ]
    fingerprint = hashlib.sha256(ascii((Stemmer.version(), made)).encode()).hexdigest()
    return Indexer(fingerprint, rebuild)


def add(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> None:
    writer.add(db, namespace, rows)
    labels.add(db, rows)
    _claims.index_claims(db, namespace.id, rows)


def remove(db: apsw.Connection, namespace: Namespace, rows: Sequence[Row]) -> bool:
    """Delete events, and all that was derived from them. False if the text index is damaged: then rebuild."""
    is_sound = True
    add_claims.remove(db, namespace, _claims.borrowers(db, namespace, rows))
    with _claims.changing(db, namespace, rows):
        _claims.drop_attached(db, [row.id for row in rows])
        try:
            writer.remove(db, namespace, [row.id for row in rows])
        except (DamageError, apsw.CorruptError):
            is_sound = False
        labels.remove(db, rows)
        vectors.remove(db, [row.id for row in rows])
        lineage.drop(db, (row.id for row in rows))
        evidence.delete(db, namespace, rows)
    return is_sound


def rebuild(db: apsw.Connection, progress: Progress | None = None) -> None:
    """Make the indexes again. Vectors cost a model's time, so they are kept; `Ledger.embed` remakes them.

    A damaged event is left out, so that a file which holds one can still be upgraded, and then mended.
    """
    evidence.mend_successors(db)
    writer.clear(db)
    db.execute("DELETE FROM labels")
    _claims.clear_claims(db, None)
    vectors.rebuild_sketches(db)
    namespaces = evidence.all_namespaces(db)
    done, total = 0, sum(namespace.events for namespace in namespaces)
    for namespace in namespaces:
        for rows in evidence.intact_batches(db, namespace):
            add(db, namespace, rows)
            done += len(rows)
            if progress:
                progress(done, total)
