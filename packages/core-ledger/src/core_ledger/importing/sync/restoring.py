"""Restoring the ledger's own export, with nothing tidied."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import groupby
from typing import Any

from core_ledger import ConflictError
from core_ledger._operations import export

from .._model import Exported, Message, StopReadingError
from .._summary import ALREADY_STORED, FORGOTTEN
from .likeness import is_masked
from .target import Target

_EVENT = "event"
_KINDS = (export.SETTINGS_KEY, export.HASHES_KEY, export.ADDED_CLAIMS_KEY, export.ASSOCIATION_KEY)
_FIRST_WITH_HASHES = 3


class Restoration:
    def __init__(self, target: Target, file: str) -> None:
        self._target, self._file, self._account = target, file, target.account
        self._exported_from: str | None = None
        self._unrecorded: set[str] = set()
        self._shares_salt = False
        self._clashing: set[tuple[str, str]] = set()
        """The namespace and id of each source that is another event in this ledger."""

    def check(self, line: Exported) -> None:
        """Take the format and the namespace out of a line."""
        version = line.record[export.FORMAT_KEY]
        namespace, line.record = export.parse_record(line.record)
        if namespace is None:
            return
        self._exported_from = self._exported_from or namespace
        if self._target.namespace and namespace != self._exported_from:
            raise StopReadingError(
                "the export holds several namespaces, which --namespace would merge, so the file was read no "
                "further; leave the option out, or export one namespace",
                line.place,
            )
        line.namespace = self._target.namespace or namespace
        if version < _FIRST_WITH_HASHES:
            self._unrecorded.add(line.namespace)
        if isinstance(text := line.record.get("text"), str):
            shown = Message(line.place, text, line.record.get("speaker"), line.record.get("session"))
            with suppress(ValueError):
                shown.time = date.fromisoformat(str(line.record.get("occurred_at"))[:10])
            self._account.read(shown)

    def runs(self, lines: list[Exported]) -> Iterator[tuple[Callable[..., None], list[Exported]]]:
        """Neighbouring lines of one kind and namespace, each with what writes them."""
        for (namespace, kind), run in groupby(lines, lambda line: (line.namespace, _kind(line))):
            yield partial(self._write, namespace, kind), list(run)

    def finish(self) -> None:
        for namespace in () if self._target.options.dry_run else sorted(self._unrecorded):
            self._target.ledger.restore_hashes(namespace, [])

    def _write(self, namespace: str | None, kind: str, lines: list[Exported]) -> None:
        target, summary = self._target, self._account.summary
        records = [line.record if kind == _EVENT else line.record[kind] for line in lines]
        is_dry = target.options.dry_run
        if kind == export.SETTINGS_KEY:
            self._settings(records[0])
        elif namespace is None and not self._shares_salt:
            self._account.note(self._file, "only a new ledger learns which namespaces were forgotten whole")
        elif namespace is None or kind == export.HASHES_KEY:
            if not is_dry:
                target.ledger.restore_hashes(namespace, records)
        elif kind == export.ADDED_CLAIMS_KEY:
            kept = [each for each in records if not self._clashes(namespace, each)]
            summary.claims += 0 if is_dry else target.ledger.restore_claims(namespace, kept)
        elif kind == export.ASSOCIATION_KEY:
            kept = [
                each for each in self._unforgotten(namespace, records) if not self._clashes(namespace, each)
            ]
            count = len(kept) if is_dry else target.ledger.restore_associations(namespace, kept)
            summary.associations += count
        else:
            self._store(namespace, [{"source_id": None} | each for each in records])

    def _store(self, namespace: str, records: list[Any]) -> None:
        """Once a version is refused, so are the later ones, which would replace this ledger's own event."""
        kept, (source_id, *_) = self._unforgotten(namespace, records), _ids(records[0])
        try:
            if any(self._clashes(namespace, each) for each in kept):
                raise ConflictError("an earlier version was refused")
            self._target.store(namespace, kept)
        except ConflictError as error:
            if len(records) > 1:
                raise
            texts = {each.version: each.text for each in self._target.history(namespace, source_id, None)}
            stored = texts.get(records[0]["version"])
            if self._clashes(namespace, records[0]) or not (
                stored is None or is_masked(stored, records[0].get("text"))
            ):
                self._clashing.add((namespace, source_id))
                remedy = "if the export is another ledger's, restore it with --namespace"
                raise ConflictError(f"{str(error).partition('; evidence')[0]}; {remedy}") from None
            self._account.skip(FORGOTTEN if stored is None else ALREADY_STORED)
        self._account.skip(FORGOTTEN, len(records) - len(kept))

    def _clashes(self, namespace: str, record: Any) -> bool:
        return any((namespace, each) in self._clashing for each in _ids(record))

    def _unforgotten(self, namespace: str, records: list[Any]) -> list[Any]:
        forgotten = self._target.forgotten(namespace, [each for record in records for each in _ids(record)])
        return [record for record in records if forgotten.isdisjoint(_ids(record))]

    def _settings(self, recorded: Any) -> None:
        """An export that is moved into one namespace decides nothing for the whole file."""
        target = self._target
        if not target.namespace:
            self._shares_salt = target.options.dry_run or target.ledger.restore_settings(recorded)
        if isinstance(recorded, dict) and (embedder := recorded.get("embedder")):
            self._account.summary.embedder = str(embedder)
            self._account.note(self._file, f"is of a ledger with the embedder {json.dumps(embedder)}")


def _ids(record: Any) -> list[str]:
    """The sources that a line is about. It may have any shape, which is for the ledger to refuse."""
    named = record.get("source_id", record.get("source_ids")) if isinstance(record, dict) else None
    return list(map(str, named)) if named and isinstance(named, list) else [str(named)]


def _kind(line: Exported) -> str:
    return next((kind for kind in _KINDS if kind in line.record), _EVENT)
