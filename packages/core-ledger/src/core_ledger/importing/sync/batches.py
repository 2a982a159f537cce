"""Store events in batches, so that a bad one costs only itself."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from core_ledger import ConflictError, InvalidInputError, NotFoundError

from .._model import Exported, Refusal
from .._summary import FORGOTTEN
from .naming import Named
from .settling import Settlement
from .target import Target

ASSOCIATION_KEY = "association"

_BATCH_EVENTS = 4000
_BATCH_CHARACTERS = 4_000_000
_BATCH_SECONDS = 2

_Item = TypeVar("_Item", Named, Exported)


class Batches:
    """`on_matched` is told which stored events the file still accounts for."""

    def __init__(self, target: Target, file: str, on_matched: Callable[[Collection[str]], None]) -> None:
        self._target = target
        self._file = file
        self._on_matched = on_matched
        self._held: dict[str, list[Named | Exported]] = {}
        self._events = self._characters = 0

    def add(self, namespace: str, item: Named | Exported, characters: int) -> None:
        self._held.setdefault(namespace, []).append(item)
        self._events += 1
        self._characters += characters
        if self._events >= _BATCH_EVENTS or self._characters >= self._target.batch_characters:
            began, used = time.monotonic(), time.process_time()
            self.flush()
            # With a model, a large batch would freeze the progress bar and be lost to an interruption.
            if time.process_time() - used < _BATCH_SECONDS and time.monotonic() - began < 10 * _BATCH_SECONDS:
                self._target.batch_characters = min(3 * self._target.batch_characters, _BATCH_CHARACTERS)

    def flush(self) -> None:
        held, self._held = self._held, {}
        self._events = self._characters = 0
        for namespace, items in held.items():
            lines = [item for item in items if isinstance(item, Exported)]
            self._in_halves(self._store, namespace, [item for item in items if isinstance(item, Named)])
            self._in_halves(self._restore, namespace, [e for e in lines if ASSOCIATION_KEY not in e.record])
            self._in_halves(self._associate, namespace, [e for e in lines if ASSOCIATION_KEY in e.record])

    def _in_halves(
        self, write: Callable[[str, list[_Item]], None], namespace: str, batch: list[_Item]
    ) -> None:
        try:
            if batch:
                write(namespace, batch)
        except (ConflictError, InvalidInputError, NotFoundError) as error:
            if len(batch) > 1:
                self._in_halves(write, namespace, batch[: len(batch) // 2])
                self._in_halves(write, namespace, batch[len(batch) // 2 :])
            else:
                place = batch[0].message.place if isinstance(batch[0], Named) else batch[0].place
                # The position in the batch means nothing to someone who has the place in the file.
                self._target.account.refuse(
                    Refusal(self._file, place, re.sub(r"^events\[0\]: ", "", str(error)))
                )

    def _store(self, namespace: str, batch: list[Named]) -> None:
        settled = Settlement(self._target, namespace, batch)
        self._target.store(namespace, settled.new)
        self._target.revise(namespace, settled.versions)
        self._on_matched(settled.matched)
        for reason, count in settled.skipped.items():
            self._target.account.skip(reason, count)

    def _restore(self, namespace: str, batch: list[Exported]) -> None:
        ids: list[Any] = [line.record.setdefault("source_id", None) for line in batch]
        forgotten = self._target.forgotten(namespace, [each for each in ids if each is not None])
        events = [line.record for line in batch if line.record["source_id"] not in forgotten]
        self._target.store(namespace, events)
        self._target.account.skip(FORGOTTEN, len(batch) - len(events))

    def _associate(self, namespace: str, batch: list[Exported]) -> None:
        pairs = [line.record[ASSOCIATION_KEY] for line in batch]
        listed = (pair.get("source_ids") if isinstance(pair, dict) else None for pair in pairs)
        ends = [list(map(str, both)) if isinstance(both, list) else [] for both in listed]
        forgotten = self._target.forgotten(namespace, [end for both in ends for end in both])
        kept = [pair for pair, both in zip(pairs, ends, strict=True) if forgotten.isdisjoint(both)]
        dry_run, ledger = self._target.options.dry_run, self._target.ledger
        self._target.account.summary.associations += (
            len(kept) if dry_run else ledger.restore_associations(namespace, kept)
        )
