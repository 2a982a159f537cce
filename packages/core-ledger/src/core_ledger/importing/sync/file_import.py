"""The import of one file: entries in, events out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date
from itertools import chain

from core_ledger import FormatError, InvalidInputError
from core_ledger._operations.export import parse_record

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
)
from .._summary import FORGOTTEN
from ..readers import GENERAL, Reader, prose, records
from ..readers._entries import is_edited_in_place, read_entries
from ..sources.document import Document
from ..sources.files import READ_ERRORS, describe
from .batches import Batches
from .misread import Misread
from .naming import Named, Namer
from .notes import NoteUpdate
from .target import Target

MAX_NOTE_PARAGRAPHS = 20_000
MAX_NOTE_CHARS = 8_000_000


class FileImport:
    def __init__(self, document: Document, reader: Reader, target: Target) -> None:
        self._document, self._reader, self._target = document, reader, target
        self._file, self._account = document.source.name, target.account
        self._namespace = target.namespace or DEFAULT_NAMESPACE
        with closing(Namer(target.ledger, target.zone, has_past=True)) as namer:
            self._misread = Misread(target, self._namespace, namer.name(self._misreading()))
        self._batches = Batches(target, self._file, self._misread.keep)
        self._exported_from: str | None = None
        self._refused: set[str] = set()
        self._is_cut_short = False

    def run(self) -> None:
        formats = self._account.summary.formats
        formats[self._reader.name] = formats.get(self._reader.name, 0) + 1
        if not self._document.is_unicode:
            self._account.note(self._file, f"read as {self._document.encoding}; --encoding names another")
        namer = Namer(self._target.ledger, self._target.zone, has_past=self._target.has_past)
        with closing(self._misread), closing(namer):
            named = namer.name(self._messages())
            for each in self._as_note(named) if is_edited_in_place(self._reader) else named:
                message = each.message
                if self._misread.is_forgotten(message.place):
                    self._account.skip(FORGOTTEN)
                else:
                    size = len(message.text) + (len(str(message.details)) if message.details else 0)
                    self._batches.add(message.namespace or self._namespace, each, size)
            self._batches.flush()
            if not self._is_cut_short:
                self._misread.retire(self._refused)
        for note in self._document.notes:
            self._account.note(self._file, note)

    def _as_note(self, named: Iterator[Named]) -> Iterable[Named]:
        """Returns the paragraphs only if they are too many to compare, and so can just be added."""
        paragraphs, size = [], 0
        for each in named:
            paragraphs.append(each)
            size += len(each.message.text)
            if len(paragraphs) > MAX_NOTE_PARAGRAPHS or size > MAX_NOTE_CHARS:
                self._account.note(self._file, "is too long for its edits to be followed; new text was added")
                return chain(paragraphs, named)
        update = NoteUpdate(self._target, self._namespace, self._document.source, paragraphs)
        try:
            update.apply(is_complete=not self._refused)
        except InvalidInputError as error:
            self._refuse("", str(error))
        return ()

    def _messages(self) -> Iterator[Message]:
        """Yield the messages that can be stored, and account for every other entry."""
        empty = True
        try:
            for entry in read_entries(self._document, self._reader, self._target.namespace):
                empty = empty and isinstance(entry, Note)
                match entry:
                    case Message(withdrawn=str(reason)):
                        self._account.skip(reason)
                    case Message():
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
        except (UnreadableError, *READ_ERRORS) as error:
            self._is_cut_short = True
            self._refuse(error.place if isinstance(error, UnreadableError) else "", describe(error))
        else:
            if empty:
                self._account.note(self._file, "holds no records")

    def _misreading(self) -> Iterator[Message]:
        """The file as it is read with no reader for its app, or in the code page once guessed for it."""
        document, reader = self._document, self._reader
        if not self._target.has_past or is_edited_in_place(reader):
            return
        with suppress(UnreadableError, *READ_ERRORS):
            if document.options.encoding:
                guessed = Document(document.source, replace(document.options, encoding=None))
                document = document if guessed.encoding == document.encoding else guessed
            elif not document.is_unicode and document.encoding != "cp1252":
                document = Document(document.source, document.options, "cp1252")
            if reader not in GENERAL and reader.name not in ("chatgpt", "claude"):
                reader = records if records.recognises(document) else prose
            if document is not self._document or reader is not self._reader:
                entries = read_entries(document, reader, self._namespace)
                yield from (entry for entry in entries if isinstance(entry, Message))

    def _restore(self, entry: Exported) -> None:
        try:
            namespace, fields = parse_record(entry.record)
        except FormatError as error:
            raise StopReadingError(str(error), entry.place) from None
        except InvalidInputError as error:
            self._refuse(entry.place, str(error))
            return
        self._exported_from = self._exported_from or namespace
        if self._target.namespace and namespace != self._exported_from:
            raise StopReadingError(
                "the export holds several namespaces, which --namespace would merge, so the file was read no "
                "further; leave the option out, or export one namespace",
                entry.place,
            )
        if isinstance(text := fields.get("text"), str):
            shown = Message(entry.place, text, fields.get("speaker"), fields.get("session"))
            with suppress(ValueError):
                shown.time = date.fromisoformat(str(fields.get("occurred_at"))[:10])
            self._account.read(shown)
        size = len(str(text)) + len(str(fields.get("metadata")))
        self._batches.add(self._target.namespace or namespace, Exported(entry.place, fields), size)

    def _refuse(self, place: str, reason: str) -> None:
        if len(self._refused) < MAX_NOTE_PARAGRAPHS:
            self._refused.add(place)
        self._account.refuse(Refusal(self._file, place, reason))
