"""A reader's entries, made ready to store: times read, namespaces settled and texts checked."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from .._model import (
    DEFAULT_NAMESPACE,
    NO_TEXT,
    Bad,
    Entry,
    Exported,
    Message,
    StopReadingError,
    UnreadableError,
    as_label,
)
from ..sources.document import UNDECODED, Document
from . import Reader
from ._times import Times

_UNDECODED_IN_REPR = repr(UNDECODED)[1:-1]


def is_edited_in_place(reader: Reader) -> bool:
    return getattr(reader, "edited_in_place", False)


def read_entries(document: Document, reader: Reader, namespace: str | None) -> Iterator[Entry]:
    def all_times() -> Iterator[object]:
        with suppress(UnreadableError):
            for entry in reader.read(document):
                if isinstance(entry, Message):
                    yield from (entry.time, entry.recorded_at)

    times, path = Times(document.options, all_times), document.source.path
    session, scope = document.options.session, None
    if is_edited_in_place(reader):
        session, scope = as_label(path), as_label(path).rpartition("/")[2].casefold()
    for entry in () if document.is_blank else reader.read(document):
        if not isinstance(entry, (Message, Exported)):
            yield entry
        elif document.is_damaged and _is_undecoded(entry):
            remedy = "correct them, or name the encoding with --encoding"
            yield Bad(entry.place, f"holds bytes that are not {document.encoding}; {remedy}")
        elif isinstance(entry, Exported) or not entry.text.strip():
            yield entry if isinstance(entry, Exported) else NO_TEXT
        elif "namespace" in document.options.fields and not (namespace or entry.namespace):
            key = document.options.fields["namespace"]
            yield Bad(entry.place, f"has no {key!r} to name its namespace; fill that in, or give --namespace")
        else:
            try:
                entry.time = times.read(entry.time)
                entry.recorded_at = None if entry.recorded_at is None else times.read(entry.recorded_at)
            except StopReadingError as error:
                raise StopReadingError(str(error), entry.place) from None
            except UnreadableError as error:
                yield Bad(entry.place, str(error))
                continue
            entry.namespace = namespace or entry.namespace or DEFAULT_NAMESPACE
            entry.session, entry.scope = entry.session or session, scope or entry.scope
            yield entry


def _is_undecoded(entry: Message | Exported) -> bool:
    if isinstance(entry, Exported):
        return _UNDECODED_IN_REPR in repr(entry.record)
    return UNDECODED in entry.text or _UNDECODED_IN_REPR in repr(
        (entry.speaker, entry.session, entry.metadata)
    )
