"""The import of one file: its entries in, and out in batches, so that a bad one costs only itself."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

from core_ledger import ConflictError, FormatError, InvalidInputError, NotFoundError

from .._model import (
    DEFAULT_NAMESPACE,
    Bad,
    Exported,
    Message,
    Note,
    Refusal,
    Skipped,
    StopReadingError,
    UnreadableError,
    as_label,
)
from ..readers import Reader
from ..readers._entries import is_edited_in_place, read_entries
from ..sources.document import Document
from ..sources.files import PIPE, READ_ERRORS, describe
from . import paragraphs
from .merging import event_fields
from .messages import MessageSync
from .naming import Named, Namer
from .notes import Notes
from .restoring import Restoration
from .target import Target

MAX_NOTE_PARAGRAPHS = 20_000
MAX_NOTE_CHARS = 8_000_000

_BATCH_EVENTS = 4000
_BATCH_CHARACTERS = 4_000_000
_BATCH_SECONDS = 2


class FileImport:
    def __init__(self, document: Document, reader: Reader, target: Target, notes: Notes) -> None:
        self._document, self._reader, self._target, self._notes = document, reader, target, notes
        self._file, self._account = document.source.name, target.account
        self._restoration = Restoration(target, self._file)
        self._messages: dict[str, list[Named]] = defaultdict(list)
        self._lines: list[Exported] = []
        self._events = self._characters = 0
        self._is_complete = True

    def run(self) -> None:
        formats = self._account.summary.formats
        formats[self._reader.name] = formats.get(self._reader.name, 0) + 1
        with closing(Namer(self._target)) as namer:
            named = namer.name(self._read())
            for each in self._as_note(named) if is_edited_in_place(self._reader) else named:
                message = each.message
                self._messages[message.namespace or DEFAULT_NAMESPACE].append(each)
                self._count(len(message.text) + (len(str(message.details)) if message.details else 0))
        self._flush()
        self._restoration.finish()
        for note in self._document.notes:
            self._account.note(self._file, note)

    def _as_note(self, named: Iterator[Named]) -> Iterable[Named]:
        """Returns the paragraphs only if they are too many to compare, and so can just be added."""
        found, size = [], 0
        for each in named:
            found.append(each)
            size += len(each.message.text)
            if len(found) > MAX_NOTE_PARAGRAPHS or size > MAX_NOTE_CHARS:
                self._account.note(self._file, "is too long for its edits to be followed; new text was added")
                return chain(found, named)
        source = self._document.source
        path = None if source.location == PIPE else as_label(source.location)
        parts = (*source.location.parent.parts, source.path.name)
        longer = (PurePosixPath(*parts[start:]) for start in reversed(range(len(parts))))
        tails = list(map(as_label, (source.path, *longer)))
        if found or self._is_complete:
            is_complete, is_upload = self._is_complete and bool(path), not source.location.is_absolute()
            note = paragraphs.Note(self._file, path, tails, found, is_complete, source.packed, is_upload)
            self._notes.sync(note)
        return ()

    def _read(self) -> Iterator[Message]:
        """Yield the messages, and account for every other entry."""
        empty = True
        try:
            for entry in read_entries(self._document, self._reader, self._target.namespace):
                empty = empty and isinstance(entry, Note)
                match entry:
                    case Message():
                        if not entry.withdrawn:
                            self._account.read(entry)
                        yield entry
                    case Skipped():
                        self._account.skip(entry.reason, entry.count)
                    case Exported():
                        self._restore(entry)
                    case Bad():
                        self._refuse(entry.place, entry.reason)
                    case Note():
                        self._account.note(self._file, entry.text)
        except READ_ERRORS as error:
            self._refuse(error.place if isinstance(error, UnreadableError) else "", describe(error))
        else:
            if empty:
                self._account.note(self._file, "holds no records")

    def _restore(self, line: Exported) -> None:
        try:
            self._restoration.check(line)
        except FormatError as error:
            raise StopReadingError(str(error), line.place) from None
        except InvalidInputError as error:
            self._refuse(line.place, str(error))
        else:
            self._lines.append(line)
            self._count(len(str(line.record)))

    def _count(self, characters: int) -> None:
        self._events += 1
        self._characters += characters
        if self._events >= _BATCH_EVENTS or self._characters >= self._target.batch_characters:
            began, used = time.monotonic(), time.process_time()
            self._flush()
            # With a model, a large batch would freeze the progress bar and be lost to an interruption.
            if time.process_time() - used < _BATCH_SECONDS and time.monotonic() - began < 10 * _BATCH_SECONDS:
                self._target.batch_characters = min(3 * self._target.batch_characters, _BATCH_CHARACTERS)

    def _flush(self) -> None:
        messages, lines = self._messages, self._lines
        self._messages, self._lines, self._events, self._characters = defaultdict(list), [], 0, 0
        for namespace, batch in messages.items():
            self._in_halves(partial(self._sync, namespace), batch)
        for write, run in self._restoration.runs(lines):
            self._in_halves(write, run)

    def _sync(self, namespace: str, batch: list[Named]) -> None:
        self._target.rehearse(namespace, event_fields(*batch[0]))
        MessageSync(self._target, namespace, as_label(self._document.source.location), batch).apply()

    def _in_halves(self, write: Callable[[list[Any]], None], batch: list[Any]) -> None:
        try:
            write(batch)
        except (ConflictError, InvalidInputError, NotFoundError) as error:
            if len(batch) > 1:
                self._in_halves(write, batch[: len(batch) // 2])
                self._in_halves(write, batch[len(batch) // 2 :])
            else:
                place = batch[0].message.place if isinstance(batch[0], Named) else batch[0].place
                # The position in the batch means nothing to someone who has the place in the file.
                self._refuse(place, re.sub(r"^events\[0\]: ", "", str(error)))

    def _refuse(self, place: str, reason: str) -> None:
        self._is_complete = False
        self._account.refuse(Refusal(self._file, place, reason))
