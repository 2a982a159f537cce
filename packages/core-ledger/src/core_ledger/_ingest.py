"""Storing events: check them, run any models, then append and index in one transaction."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from core_ledger import _projections
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import MAX_TEXT_CHARACTERS, Draft, check_name, check_text, encode_metadata
from core_ledger._base.records import Receipt
from core_ledger._base.times import UNDATED, TimeLike, clock, to_local, to_micros
from core_ledger._claims import Extractor, encode_claims, extract_claims
from core_ledger._index.vectors import Dense, EventVectors
from core_ledger._store import evidence
from core_ledger._store.connection import Database

_KEYS = frozenset(
    {"text", "speaker", "session", "source_id", "occurred_at", "recorded_at", "metadata", "claims"}
)


@dataclass(frozen=True, slots=True)
class Ingestion:
    database: Database
    dense: Dense | None
    extractor: Extractor | None

    def run(self, name: str, events: Iterable[object], *, numbered: bool) -> Receipt:
        now = clock()
        batches = (self._enrich(name, b, now) for b in evidence.in_batches(_drafts(events, numbered)))
        # Models are slow, so they run before the write lock is taken. Without them the events stream through.
        ready = list(batches if self.dense or self.extractor else islice(batches, 1))
        if not ready:
            return Receipt([], 0, 0)
        source_ids: list[str] = []
        stored = 0
        with self.database.write() as db:
            for drafts, vectors in chain(ready, batches):
                namespace = evidence.ensure_namespace(db, name)
                ids, rows = evidence.append(db, namespace, drafts, now + stored)
                _projections.add(db, namespace, rows)
                if self.dense:
                    by_source = {ids[position]: each for position, each in vectors.items()}
                    self.dense.store(
                        db, [(r.id, by_source[r.source_id]) for r in rows if r.source_id in by_source]
                    )
                source_ids += ids
                stored += len(rows)
        return Receipt(source_ids, stored, len(source_ids) - stored)

    def _enrich(
        self, name: str, drafts: list[Draft], now: int
    ) -> tuple[list[Draft], dict[int, EventVectors]]:
        """Add extracted claims and vectors, by position, to the drafts that are not stored yet."""
        if not (self.dense or self.extractor):
            return drafts, {}
        new = self._new_positions(name, drafts)
        for position in new:
            draft = drafts[position]
            if self.extractor and draft.claims is None:
                moment = next(t for t in (draft.occurred_at, draft.recorded_at, now) if t is not None)
                claims = extract_claims(self.extractor, draft.text, draft.speaker, moment)
                drafts[position] = draft._replace(claims=encode_claims(claims, draft.text))
        if not (self.dense and new):
            return drafts, {}
        return drafts, dict(zip(new, self.dense.embed_events([drafts[p] for p in new]), strict=True))

    def _new_positions(self, name: str, drafts: list[Draft]) -> list[int]:
        with self.database.read() as db:
            namespace = evidence.find_namespace(db, name)
            return [
                position
                for position, draft in enumerate(drafts)
                if not (
                    namespace and draft.source_id and evidence.row_by_source(db, namespace, draft.source_id)
                )
            ]


def _drafts(events: Iterable[object], numbered: bool) -> Iterator[Draft]:
    for position, event in enumerate(events):
        try:
            yield _make_draft(event)
        except InvalidInputError as error:
            if numbered:
                raise InvalidInputError(f"events[{position}]: {error}") from None
            raise


def _check_keys(event: object) -> Mapping[str, Any]:
    if not isinstance(event, dict | Mapping):
        raise InvalidInputError(f"an event must be a mapping with a 'text' key, not {type(event).__name__}")
    if not _KEYS.issuperset(event):
        unknown = ", ".join(sorted(repr(key) for key in event if key not in _KEYS))
        raise InvalidInputError(f"unknown key {unknown[:200]}; put fields of your own under 'metadata'")
    if event.get("text") is None:
        raise InvalidInputError("an event needs a 'text'")
    return event


def _make_draft(event: object) -> Draft:
    get = _check_keys(event).get
    text, claims = check_text(get("text"), "text", MAX_TEXT_CHARACTERS), get("claims")
    recorded_at, source_id = get("recorded_at"), get("source_id")
    occurred_at, offset = _said_at(get("occurred_at"), recorded_at)
    return Draft(
        None if source_id is None else check_name(source_id, "source_id"),
        _optional_label(get("speaker"), "speaker"),
        _optional_label(get("session"), "session"),
        occurred_at,
        None if recorded_at is None else to_micros(recorded_at, "recorded_at"),
        encode_metadata(get("metadata")),
        None if claims is None else encode_claims(claims, text),
        text,
        offset,
    )


def _said_at(occurred_at: TimeLike | None, recorded_at: TimeLike | None) -> tuple[int | None, int]:
    """The instant, unless it is to be that of recording, and the offset."""
    if occurred_at is None:
        return None, 0 if recorded_at is None else to_local(recorded_at, "recorded_at")[1]
    return (None, UNDATED) if occurred_at == "undated" else to_local(occurred_at, "occurred_at")


def _optional_label(value: object, name: str) -> str | None:
    return None if value is None else check_text(value, name)
