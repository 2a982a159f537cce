"""Restoring the ledger's own export, with nothing tidied."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import groupby
from typing import Any

from core_ledger._operations import export

from .._model import Exported, Message, StopReadingError
from .._summary import FORGOTTEN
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
            summary.claims += 0 if is_dry else target.ledger.restore_claims(namespace, records)
        elif kind == export.ASSOCIATION_KEY:
            kept = self._unforgotten(namespace, records, "source_ids")
            count = len(kept) if is_dry else target.ledger.restore_associations(namespace, kept)
            summary.associations += count
        else:
            kept = self._unforgotten(namespace, [{"source_id": None} | each for each in records], "source_id")
            target.store(namespace, kept)
            self._account.skip(FORGOTTEN, len(records) - len(kept))

    def _unforgotten(self, namespace: str, records: list[Any], key: str) -> list[Any]:
        named = (record.get(key) if isinstance(record, dict) else None for record in records)
        ids = [list(map(str, each)) if isinstance(each, list) else [str(each)] for each in named]
        forgotten = self._target.forgotten(namespace, [each for some in ids for each in some])
        return [record for record, some in zip(records, ids, strict=True) if forgotten.isdisjoint(some)]

    def _settings(self, recorded: Any) -> None:
        """An export that is moved into one namespace decides nothing for the whole file."""
        target = self._target
        if not target.namespace:
            self._shares_salt = target.options.dry_run or target.ledger.restore_settings(recorded)
        if isinstance(recorded, dict) and (embedder := recorded.get("embedder")):
            self._account.summary.embedder = str(embedder)
            self._account.note(self._file, f"is of a ledger with the embedder {json.dumps(embedder)}")


def _kind(line: Exported) -> str:
    return next((kind for kind in _KINDS if kind in line.record), _EVENT)
