"""Files that are edited in place: an edit becomes a new version, and a removal retires its event."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import count
from pathlib import Path, PurePosixPath

from core_ledger import Event

from .._model import as_label, canonical, fingerprint
from .._summary import ALREADY_STORED, FORGOTTEN
from ..sources.files import Source
from .naming import Named
from .target import ALIAS_KEY, Fields, Target, event_fields, next_version

FILE_KEY = "file"

_MOST_COMPARED = 500
_LEAST_LIKENESS = 0.3
_ONE_WRITE = timedelta(microseconds=50)


class NoteUpdate:
    """Brings the ledger into line with one file's paragraphs."""

    def __init__(self, target: Target, namespace: str, source: Source, paragraphs: list[Named]) -> None:
        self._target, self._namespace, self._source = target, namespace, source
        self._paragraphs = paragraphs
        self._file = as_label(source.location) if source.location.is_absolute() else None
        self._session = as_label(source.path)
        self._own: list[Event] = []
        self._copied: list[Event] = []
        """Another copy of the file holds these, so they are neither stored again nor changed."""
        self._find_stored()

    def apply(self, *, is_complete: bool) -> None:
        for message, _, _ in self._paragraphs:
            message.session = self._session
            message.metadata |= {FILE_KEY: self._file} if self._file else {}
        kept, fresh, vanished = _match(self._paragraphs, self._own)
        copied, fresh, _ = _match(fresh, self._copied)
        fresh = self._with_free_ids(fresh)
        edits = _pair_edits(fresh, vanished) if is_complete else {}
        versions = [_version(fresh[new], vanished[old]) for new, old in edits.items()]
        versions += (_version(named, event) for named, event in kept if _has_moved(named, event))
        replaced = set(edits.values())
        removed = [
            event.source_id for old, event in enumerate(vanished) if is_complete and old not in replaced
        ]
        new_events = [event_fields(*named[:2]) for new, named in enumerate(fresh) if new not in edits]
        self._target.revise(self._namespace, versions, removed)
        self._target.store(self._namespace, new_events)
        self._target.account.skip(ALREADY_STORED, len(kept) + len(copied) + len(edits) - len(versions))
        self._target.files_seen.add(self._file or "")

    def _find_stored(self) -> None:
        """A session is the file's path from whichever folder was imported, so any tail of it may be."""
        ledger, parts = self._target.ledger, self._source.location.parts
        tails = [as_label(PurePosixPath(*parts[-length:])) for length in range(1, len(parts) + 1)]
        if self._file:
            self._own = list(ledger.events(self._namespace, metadata={FILE_KEY: self._file}))
        texts = {canonical(named.message.text) for named in self._paragraphs}
        strays, taken = [], set()
        for file, events in _by_file(ledger.events(self._namespace, session=[*{self._session, *tails}])):
            stored = {canonical(event.text) for event in events}
            shared = len(stored & texts)
            is_alike = shared > 0 and 2 * shared >= min(len(stored), len(texts))
            if self._file is None:
                self._copied += events
            elif file is None or not _exists(file):
                # Stored by version 0.2, which kept no paths, or from a folder that has moved since.
                strays.append(
                    events if is_alike else [e for e in events if not file and canonical(e.text) in texts]
                )
            elif file != self._file:
                is_packed = self._source.packed or not Path(file).exists()
                is_copy = stored == texts or (is_packed and is_alike)
                if is_copy and events[0].session == self._session and file not in self._target.files_seen:
                    self._copied += events
                else:
                    taken.add(events[0].session)
        found = [event for events in strays for event in events]
        if found and not self._own:
            nearest = max((str(event.session) for event in found), key=len)
            self._own = [event for event in found if event.session == nearest]
        if self._own:
            self._session = self._own[-1].session or self._session
        elif not self._copied:
            longer = [tail for tail in tails if len(tail) > len(self._session)]
            self._session = next(
                (each for each in (self._session, *longer) if each not in taken), self._session
            )

    def _with_free_ids(self, fresh: list[Named]) -> list[Named]:
        """Leave out what was forgotten, or replaced by hand. Files of one name can share a paragraph's id."""
        ledger, namespace = self._target.ledger, self._namespace
        mark = "~" + fingerprint(self._file).hex()[:6]
        names = [(named.source_id, named.source_id + mark, *named.former_ids) for named in fresh]
        forgotten = self._target.forgotten(namespace, [name for each in names for name in each])
        known = ledger.contains(namespace, [named.source_id for named in fresh])
        held = self._target.held(namespace, known)
        free = []
        for named, each in zip(fresh, names, strict=True):
            holder = held.get(named.source_id)
            if forgotten.intersection(each):
                self._target.account.skip(FORGOTTEN)
            elif holder and holder.version > 1 and FILE_KEY not in holder.metadata:
                self._target.account.skip(ALREADY_STORED)
            elif named.source_id in known:
                ids = (each[1] + (f".{number}" if number > 1 else "") for number in count(1))
                free.append(
                    named._replace(source_id=next(i for i in ids if not ledger.contains(namespace, i)))
                )
            else:
                free.append(named)
        gone = self._target.forgotten(namespace, [named.source_id for named in free]) if known else set()
        self._target.account.skip(FORGOTTEN, len(gone))
        return [named for named in free if named.source_id not in gone]


def _by_file(events: Iterator[Event]) -> list[tuple[str | None, list[Event]]]:
    """Events with no path are grouped by the write that stored them, which held one file."""
    groups: dict[tuple[str | None, str | None, int], list[Event]] = defaultdict(list)
    writes, last = 0, None
    for event in events:
        file = event.metadata.get(FILE_KEY)
        writes += last is None or abs(event.recorded_at - last) > _ONE_WRITE
        last = event.recorded_at
        groups[(file, event.session, 0) if isinstance(file, str) else (None, event.session, writes)].append(
            event
        )
    return [(file, group) for (file, _, _), group in groups.items()]


def _exists(file: str) -> bool:
    """A member of an archive exists as long as the archive does."""
    try:
        return any(path.is_file() for path in (Path(file), *Path(file).parents))
    except (OSError, ValueError):
        return True


def _match(
    paragraphs: list[Named], events: list[Event]
) -> tuple[list[tuple[Named, Event]], list[Named], list[Event]]:
    """Pair equal texts, by id, then by day, then as they come. Also returns what is left of both."""
    ways: list[tuple[Callable[[Named], object], Callable[[Event], object]]] = [
        (lambda named: named.source_id, lambda event: event.metadata.get(ALIAS_KEY, event.source_id)),
        (lambda named: named.message.time, lambda event: event.day),
        (lambda named: None, lambda event: None),
    ]
    pairs = []
    for of_paragraph, of_event in ways:
        if not (paragraphs and events):
            break
        waiting: dict[object, deque[Event]] = defaultdict(deque)
        for event in events:
            waiting[canonical(event.text), of_event(event)].append(event)
        left = []
        for named in paragraphs:
            if queue := waiting.get((canonical(named.message.text), of_paragraph(named))):
                pairs.append((named, queue.popleft()))
            else:
                left.append(named)
        paragraphs, events = left, [event for queue in waiting.values() for event in queue]
    return pairs, paragraphs, events


def _pair_edits(fresh: list[Named], vanished: list[Event]) -> dict[int, int]:
    """By position, the vanished paragraph that each new one is an edit of: the most alike come first."""
    if len(fresh) == len(vanished) == 1:
        return {0: 0}
    olds = [_trigrams(event.text) for event in vanished[:_MOST_COMPARED]]
    news = [_trigrams(named.message.text) for named in fresh[: _MOST_COMPARED if olds else 0]]
    likeness = [
        (2 * len(after & before) / (len(after) + len(before)), new, old)
        for new, after in enumerate(news)
        for old, before in enumerate(olds)
    ]
    edits: dict[int, int] = {}
    for _, new, old in sorted((each for each in likeness if each[0] >= _LEAST_LIKENESS), reverse=True):
        if new not in edits and old not in edits.values():
            edits[new] = old
    return edits


def _trigrams(text: str) -> set[str]:
    padded = f"  {text[:500].casefold()} "
    return {padded[start : start + 3] for start in range(len(padded) - 2)}


def _has_moved(named: Named, event: Event) -> bool:
    """Whether the same text now stands under another day or heading, or in another place."""
    message = named.message
    return event.day != message.time or any(
        event.metadata.get(key) != message.metadata.get(key) for key in (FILE_KEY, "heading")
    )


def _version(named: Named, old: Event) -> Fields:
    """The alias keeps it forgotten, if it ever is: its file would offer it under the id of its new text."""
    named.message.alias = None if named.source_id == old.source_id else named.source_id
    return next_version(named.message, old)
