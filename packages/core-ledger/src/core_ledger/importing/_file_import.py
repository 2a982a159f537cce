"""The import of one file: entries in, events out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import tzinfo

from core_ledger._base.errors import FormatError, InvalidInputError
from core_ledger._export import ASSOCIATION_KEY, parse_record
from core_ledger._ledger import Ledger

from ._batches import Batches, IdKind, Pending
from ._dates import AmbiguousDatesError, Dates
from ._decoding import ENCODING_REMEDY, Text
from ._formats import read_entries
from ._model import Bad, Exported, ImportOptions, Message, Note, Refusal, Skipped, UnreadableError
from ._naming import Namer
from ._sources import READ_ERRORS, describe
from ._summary import Account

DEFAULT_NAMESPACE = "default"

_SURROGATE = re.compile("[\ud800-\udfff]")


class FileImport:
    def __init__(
        self,
        ledger: Ledger,
        text: Text,
        namespace: str | None,
        options: ImportOptions,
        zone: tzinfo,
        account: Account,
    ) -> None:
        self._ledger = ledger
        self._text = text
        self._file = text.source.name
        self._namespace = namespace
        self._options = options
        self._account = account
        self._dates = Dates(options.date_order, zone, self._all_times)
        self._batches = Batches(ledger, self._file, account)
        self._exported_from: str | None = None

    def run(self) -> None:
        if self._text.guessed:
            self._account.note(self._file, "read as Windows-1252, since it is not UTF-8; see --encoding")
        with closing(Namer(self._ledger)) as namer:
            for source_id, message in namer.name(self._messages()):
                self._add(source_id, message)
        self._batches.flush()

    def _messages(self) -> Iterator[Message]:
        """Yield the messages that can be stored, and account for every other entry."""
        empty = True
        try:
            for entry in read_entries(self._text, self._options):
                empty = empty and isinstance(entry, Note)
                match entry:
                    case Message() | Exported():
                        yield from self._accept(entry)
                    case Skipped():
                        self._account.skip(entry.reason, entry.count)
                    case Bad():
                        self._refuse(entry.place, entry.reason)
                    case Note():
                        self._account.note(self._file, entry.text)
        except UnreadableError as error:
            self._refuse(error.place, str(error))
        except READ_ERRORS as error:
            self._refuse("", describe(error))
        else:
            if empty:
                self._account.note(self._file, "holds no records")

    def _accept(self, entry: Message | Exported) -> list[Message]:
        try:
            if self._text.damaged and _undecoded(entry):
                raise UnreadableError(f"holds bytes that are not UTF-8; correct them, or {ENCODING_REMEDY}")
            if isinstance(entry, Exported):
                self._restore(entry)
                return []
            return [self._settled(entry)]
        except (AmbiguousDatesError, FormatError) as error:
            raise UnreadableError(str(error), entry.place) from None
        except (UnreadableError, InvalidInputError) as error:
            self._refuse(entry.place, str(error))
            return []

    def _settled(self, message: Message) -> Message:
        message.time = self._dates.read(message.time)
        message.recorded_at = self._dates.read(message.recorded_at)
        message.namespace = self._namespace or message.namespace or DEFAULT_NAMESPACE
        message.session = message.session or self._options.session
        title = message.metadata.get("title")
        if isinstance(title, str):
            message.metadata["title"] = self._mended(title)
        message.text = self._mended(message.text)
        return message

    def _mended(self, text: str) -> str:
        """Chat apps cut text in the middle of an emoji; the rest of the message is worth keeping."""
        if text.isascii() or not _SURROGATE.search(text):
            return text
        self._account.note(self._file, "half an emoji (a lone surrogate) was stored as U+FFFD")
        return _SURROGATE.sub("\ufffd", text)

    def _add(self, source_id: str, message: Message) -> None:
        event = {
            "source_id": source_id,
            "text": message.text,
            "speaker": message.speaker,
            "session": message.session,
            "occurred_at": message.time,
            "recorded_at": message.recorded_at,
            "metadata": message.metadata or None,
        }
        if message.claims:
            event["claims"] = message.claims
        self._batches.add(
            message.namespace or DEFAULT_NAMESPACE,
            Pending(message.place, _id_kind(message), event),
            _size(event),
        )

    def _restore(self, entry: Exported) -> None:
        namespace, event = parse_record(entry.record)
        self._exported_from = self._exported_from or namespace
        if self._namespace and namespace != self._exported_from:
            raise FormatError(
                "the export holds several namespaces, which --namespace would merge, so the file was read no "
                "further; leave the option out, or export one namespace"
            )
        namespace = self._namespace or namespace
        if ASSOCIATION_KEY in event:
            self._batches.associate(namespace, entry.place, event[ASSOCIATION_KEY])
        else:
            self._batches.add(namespace, Pending(entry.place, IdKind.GIVEN, event), _size(event))

    def _all_times(self) -> Iterator[object]:
        with suppress(UnreadableError):
            for entry in read_entries(self._text, self._options):
                if isinstance(entry, Message):
                    yield from (entry.time, entry.recorded_at)

    def _refuse(self, place: str, reason: str) -> None:
        self._account.refuse(Refusal(self._file, place, reason))


def _id_kind(message: Message) -> IdKind:
    if message.source_id:
        return IdKind.GIVEN
    if message.local_id:
        return IdKind.LOCAL
    return IdKind.PARAGRAPH if message.scope and not message.speaker else IdKind.DERIVED


def _size(event: dict[str, object]) -> int:
    return len(str(event.get("text"))) + len(str(event.get("metadata")))


def _undecoded(entry: Message | Exported) -> bool:
    # repr() spells a surrogate as an escape, wherever in the record it stands.
    return bool(re.search(r"\\udc[89a-f]", repr(entry)))
