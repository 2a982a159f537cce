"""A LangGraph store. Namespace `("users", "ana")` is the ledger's "users.ana", and a key is a source id."""

import asyncio
import heapq
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import Any, NamedTuple

from core_ledger import AsyncLedger, ConflictError, Event, InvalidInputError, Ledger, NotFoundError
from core_ledger._base.events import check_count, encode_metadata
from core_ledger.integrations._background import checked_model, consolidate_soon
from core_ledger.integrations._langgraph_search import ranked
from core_ledger.integrations._langgraph_values import fields_test, lines, plain
from core_ledger.integrations._shared import FORMAT, extra, stored_by
from core_ledger.llm import Model

with extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        InvalidNamespaceError,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        TTLConfig,
        get_text_at_path,
    )

__all__ = ["LedgerStore"]

_OURS = {"langgraph": FORMAT}
_FIELD = "value."
"""Each field of a value is a field of the event's metadata, under this prefix, and so is indexed."""
_GRACE = 1.1
"""A read renews a TTL for this much of it, so that the reads that follow closely need not write."""


class _Found(NamedTuple):
    name: str
    event: Event
    score: float | None = None

    @property
    def value(self) -> dict[str, Any]:
        fields = self.event.metadata.items()
        return {key.removeprefix(_FIELD): value for key, value in fields if key.startswith(_FIELD)}

    def item_fields(self) -> dict[str, Any]:
        return {
            "namespace": tuple(self.name.split(".")),
            "key": self.event.source_id.removeprefix("\\"),
            "value": self.value,
            "created_at": _created_at(self.event),
            "updated_at": self.event.occurred_at,
        }


class LedgerStore(BaseStore):
    """`fields` are the paths to index, by default the whole value. `ttl` is LangGraph's `TTLConfig`.

    `llm` is a model that turns what is put into facts, in the background.
    """

    supports_ttl = True

    def __init__(
        self,
        ledger: Ledger | AsyncLedger,
        *,
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
        llm: Model | None = None,
    ) -> None:
        self._async = AsyncLedger(ledger)
        self._ledger = self._async.sync
        self._fields = fields
        self._llm = checked_model(llm, ledger)
        self._swept = -float("inf")
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads come before the writes, and a key's last write wins."""
        ops = list(ops)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        self._write([op for op in ops if isinstance(op, PutOp)])
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        if any(isinstance(op, PutOp) for op in ops):
            return await self._async.write(lambda: self.batch(ops))
        return await asyncio.to_thread(self.batch, ops)

    def erase(self, prefix: tuple[str, ...]) -> int:
        """Erase every item of a namespace and of those below it, and return how many there were."""
        if not _name(prefix):
            raise InvalidNamespaceError("erase needs a namespace, such as ('users', 'ana')")
        erased = 0
        for name in self._names(prefix):
            erased += self._ledger.forget(name, metadata=_OURS)
            if not self._ledger.forget(name, everything=True, dry_run=True):
                self._ledger.forget(name, everything=True)  # Its name may be a person's.
        return erased

    async def aerase(self, prefix: tuple[str, ...]) -> int:
        return await self._async.write(lambda: self.erase(prefix))

    def sweep_ttl(self) -> int:
        """Erase what has expired from the file, and return how many keys that touched."""
        self._swept = time.monotonic()
        return sum(self._ledger.forget(name, metadata=_OURS, expired=True) for name in self._names(()))

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        if isinstance(op, ListNamespacesOp):
            return self._list_namespaces(op)
        if isinstance(op, GetOp):
            found = self._get(_name(op.namespace), _source_id(op.key))
        else:
            found = list(islice(self._search(op), *_page(op)))
        for each in found if op.refresh_ttl else ():
            self._renew(each)
        if isinstance(op, GetOp):
            return Item(**found[0].item_fields()) if found else None
        return [SearchItem(**each.item_fields(), score=each.score) for each in found]

    def _get(self, name: str, source_id: str) -> list[_Found]:
        try:
            event = self._ledger.expand(name, source_id) if name else None
        except NotFoundError:
            return []
        return [_Found(name, event)] if event and stored_by("langgraph", event) else []

    def _names(self, prefix: tuple[str, ...]) -> list[str]:
        own = _name(prefix)
        names = self._ledger.namespaces(prefix=own)
        return [name for name in names if not own or name == own or name.startswith(f"{own}.")]

    def _search(self, op: SearchOp) -> Iterator[_Found]:
        """Like a vector store's, the list holds all that passes the filter: unranked items come last."""
        wanted, names = plain(op.filter or {}), self._names(op.namespace_prefix)
        passes = fields_test(wanted)
        texts = {key: value for key, value in wanted.items() if isinstance(value, str) and "." not in key}
        indexed = {_FIELD + key: value for key, value in texts.items()} | _OURS
        hits = ranked(self._ledger, names, op.query, indexed, _page(op)[1]) if op.query and names else ()
        best = (_Found(hit.namespace, hit.event, hit.score) for hit in hits)
        rest = (_Found(name, event) for name in names for event in self._oldest_first(name, indexed))
        seen = set()
        for found in chain(best, rest):
            if (key := (found.name, found.event.source_id)) not in seen and passes(found.value):
                seen.add(key)
                yield found

    def _oldest_first(self, name: str, indexed: dict[str, Any]) -> Iterator[Event]:
        """In order of creation, so that pages hold still while items are updated."""
        events = self._ledger.events(name, metadata=indexed)
        first = list(islice(events, 1))  # Fixes the list before the next one, so no item slips between them.
        later = self._ledger.events(name, metadata={"rewritten": True, **indexed})
        rewritten = {event.source_id: event for event in later}
        in_place = (event for event in chain(first, events) if event.source_id not in rewritten)
        return heapq.merge(sorted(rewritten.values(), key=_created_at), in_place, key=_created_at)

    def _list_namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        start, stop = _page(op)
        listed: dict[tuple[str, ...], None] = {}
        for path in sorted(tuple(name.split(".")) for name in self._names(())):
            if len(listed) >= stop:
                break
            shown = path[: op.max_depth]
            is_new = shown not in listed and all(_matches(path, each) for each in op.match_conditions or ())
            if is_new and any(self._ledger.events(".".join(path), metadata=_OURS, limit=1)):
                listed[shown] = None
        return list(listed)[start:]

    def _write(self, puts: list[PutOp]) -> None:
        versions, deleted = defaultdict(list), defaultdict(list)
        for (name, source_id), op in {(_name(op.namespace), _source_id(op.key)): op for op in puts}.items():
            if op.value is not None:
                versions[name].append(self._next_version(name, source_id, op))
            elif name:
                deleted[name].append(source_id)
        for name, events in versions.items():
            self._ledger.replace_many(name, events)
            consolidate_soon(self._ledger, name, self._llm)
        for name, source_ids in deleted.items():
            self._ledger.forget(name, source_id=source_ids, metadata=_OURS)
        minutes = (self.ttl_config or {}).get("sweep_interval_minutes")
        if puts and minutes and time.monotonic() - self._swept > 60 * minutes:
            self.sweep_ttl()

    def _next_version(self, name: str, source_id: str, op: PutOp) -> dict[str, Any]:
        try:
            value = plain(op.value)
            encode_metadata(value)
        except InvalidInputError as error:
            raise InvalidInputError(f"the value of {op.key!r:.100} cannot be stored: {error}") from None
        metadata: dict[str, Any] = _OURS | {_FIELD + key: field for key, field in value.items()}
        for previous in self._get(name, source_id):
            metadata |= _lineage(previous.event)
        paths = self._fields if op.index is None else op.index or ()
        paths = [paths] if isinstance(paths, str) else paths
        if paths is None or "$" in paths:
            text = "\n".join(lines(value))
        else:
            text = "\n".join(text for path in paths for text in get_text_at_path(value, path))
        event = {"source_id": source_id, "text": text, "searchable": bool(text), "metadata": metadata}
        if op.ttl is not None:
            event |= {"metadata": metadata | {"ttl": op.ttl}, "expires_at": _in_minutes(op.ttl)}
        return event

    def _renew(self, found: _Found) -> None:
        event, ttl = found.event, found.event.metadata.get("ttl")
        if ttl is None or event.expires_at is None or event.expires_at >= _in_minutes(ttl):
            return
        renewed = event.to_mapping() | {
            "metadata": event.metadata | _lineage(event),
            "expires_at": _in_minutes(_GRACE * ttl),
            "if_sha256": event.sha256,
        }
        del renewed["recorded_at"]
        renewed.pop("version", None)
        with suppress(ConflictError):  # It has been put, deleted or renewed since, and that stands.
            self._ledger.replace_many(found.name, [renewed])


def _name(namespace: tuple[str, ...]) -> str:
    """Checked here too, since `batch` can be called directly, and ("a.b",) must not reach ("a", "b")."""
    if isinstance(namespace, str) or not all(isinstance(x, str) and x and "." not in x for x in namespace):
        raise InvalidNamespaceError(
            f"a namespace is a tuple of strings, none empty or with a period; {namespace!r:.100} is not"
        )
    return ".".join(namespace)


def _source_id(key: str) -> str:
    """A key may be empty, and a source id may not."""
    return f"\\{key}" if key[:1] in ("", "\\") else key


def _created_at(event: Event) -> datetime:
    earlier = event.metadata.get("created_at")
    return datetime.fromisoformat(earlier) if earlier else event.recorded_at


def _lineage(previous: Event) -> dict[str, Any]:
    return {"rewritten": True, "created_at": _created_at(previous).isoformat()}


def _in_minutes(minutes: float) -> datetime:
    try:
        return datetime.now(UTC) + timedelta(minutes=minutes)
    except (TypeError, ValueError, OverflowError):
        raise InvalidInputError(f"ttl is in minutes, or None to keep an item; not {minutes!r:.40}") from None


def _page(op: SearchOp | ListNamespacesOp) -> tuple[int, int]:
    start = check_count(op.offset, "offset")
    return start, start + check_count(op.limit, "limit")


def _matches(path: tuple[str, ...], condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(path[::step], condition.path[::step], strict=False)
    return len(path) >= len(condition.path) and all(wanted in ("*", label) for label, wanted in pairs)
