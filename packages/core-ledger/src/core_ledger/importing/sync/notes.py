"""Which of the notes imported before a file is: the one at its path, one that has moved, or a new one."""

import secrets
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from core_ledger import ConflictError, InvalidInputError
from core_ledger._base.imported import Imported
from core_ledger._text.notes import FILE_KEY, body

from .._model import Refusal
from .._summary import ALREADY_STORED, FORGOTTEN
from .likeness import pair_edits
from .paragraphs import Held, Note, ParagraphSync, held_by
from .target import Target

_MOST_CANDIDATES = 3
_ATTEMPTS = 5


class Notes:
    """Files may have changed places, so one that is unlike what its path held waits for the others."""

    def __init__(self, target: Target, namespace: str) -> None:
        self._target, self._namespace = target, namespace
        self._waiting: list[Note] = []
        self._settled: set[str] = set()
        self._vacated: set[str] = set()

    def sync(self, note: Note) -> None:
        if not self._try(note, round_=0):
            self._waiting.append(note)

    def finish(self) -> None:
        for note in [note for note in self._waiting if not self._try(note, round_=1)]:
            self._try(note, round_=2)

    def _try(self, note: Note, round_: int) -> bool:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return self._settle(note, round_)
            except (ConflictError, InvalidInputError) as error:
                # A conflict is another writer's change, which the next attempt sees.
                if attempt == _ATTEMPTS or not isinstance(error, ConflictError):
                    self._target.account.refuse(Refusal(note.name, "", str(error)))
                    break
        return True

    def _settle(self, note: Note, round_: int) -> bool:
        """Round 0 takes the plain cases, round 1 the notes that have moved, and round 2 the rest."""
        target, namespace = self._target, self._namespace
        place = target.file_at(namespace, note.path or note.tails[0])
        held = held_by(target, namespace, place.file, note) if place.id is not None else []
        if {each.entry.key for each in held if each.entry.version}.issuperset(note.keys) and note.keys:
            return self._merge(note, place, held, {}, [])
        displaced: list[Imported] = []
        holders = target.ledger.imported(namespace, note.days)
        left_out = {entry.key: FORGOTTEN for entry in holders if self._bars(entry, note)}
        if not note.path or (held and _is_alike(note, held, set())):
            return self._merge(note, place, held, left_out, [])
        if held and note.is_upload:
            displaced, held = [place], []
            place = Imported(secrets.token_hex(8), place.key)
        if held:
            self._vacated.add(place.file)
        alike = self._alike(note, holders, place.file)
        if held and round_ == 0:
            return False
        for other in alike:
            if (former := self._left(other, note)) is not None:
                self._vacated.discard(other[0].entry.file)
                moved = Imported(other[0].entry.file, place.key)
                return self._merge(note, moved, other, left_out, [place, *displaced, *former])
        unseen = [other for other in alike if other[0].entry.file not in self._settled]
        if round_ == 1 or (round_ == 0 and unseen and not self._is_copy(note, unseen[0])):
            return False
        original = unseen[0] if unseen and self._is_copy(note, unseen[0]) else None
        if original and not held and _keys(original) == set(note.keys):
            target.account.skip(ALREADY_STORED, len(note.paragraphs))
            return True
        return self._merge(note, place, held, self._spoken_for(alike, original) | left_out, displaced)

    def _spoken_for(self, alike: list[list[Held]], original: list[Held] | None) -> dict[str, str]:
        """What the user has done to a note holds for its copies too."""
        reasons = {}
        for other in alike:
            for each in other:
                if each.entry.forgotten and not self._target.options.restore_forgotten:
                    reasons[each.entry.key] = FORGOTTEN
                elif each.history and each.entry.version > 0 and (other is original or not each.is_untouched):
                    reasons.setdefault(each.entry.key, ALREADY_STORED)
        return reasons

    def _merge(
        self, note: Note, place: Imported, held: list[Held], left_out: dict[str, str], dropped: list[Imported]
    ) -> bool:
        session = self._session(note, held)
        for message, _ in note.paragraphs:
            message.session = session
            message.metadata |= {FILE_KEY: note.path} if note.path else {}
        entries = [place] if place.id is None and note.paragraphs else []
        ParagraphSync(self._target, self._namespace, note, place.file, held, left_out).apply(entries, dropped)
        self._settled.add(place.file)
        self._vacated.discard(place.file)
        return True

    def _bars(self, entry: Imported, note: Note) -> bool:
        """Forgotten words stay out of every note. Said again on another day, they are a new statement."""
        is_another_day = entry.detail == "" and note.days[entry.key] is not None
        return entry.forgotten and not (is_another_day or self._target.options.restore_forgotten)

    def _alike(self, note: Note, holders: list[Imported], own: str) -> list[list[Held]]:
        """What the other notes held that are much like this one, the likest first."""
        files: dict[str, set[str]] = defaultdict(set)
        for entry in holders:
            if entry.version > 0 and entry.file != own and (entry.source_id or entry.forgotten):
                files[entry.key].add(entry.file)
        template = {key for key, holding in files.items() if len(holding) > 1}
        shares: Counter[str] = Counter()
        for holding in files.values():
            shares.update({file: 1000 // len(holding) for file in holding})
        likest = sorted(shares, key=lambda file: -shares[file])[:_MOST_CANDIDATES]
        found = (held_by(self._target, self._namespace, file, note) for file in likest)
        return [held for held in found if _is_alike(note, held, template)]

    def _left(self, held: list[Held], note: Note) -> list[Imported] | None:
        """The entries of the paths that a note has left; None while it is still at one, or none is known."""
        file = held[0].entry.file
        paths = {
            event.metadata.get(FILE_KEY)
            for each in held
            for event in (each.then, *each.history[-1:])
            if event
        }
        places = {p: self._target.file_at(self._namespace, p) for p in paths if isinstance(p, str)}
        own = {path: place for path, place in places.items() if place.file == file}
        is_there = file not in self._vacated and any(_exists(path, str(note.path)) for path in own)
        return None if is_there or not places or file in self._settled else list(own.values())

    def _is_copy(self, note: Note, held: list[Held]) -> bool:
        """Of a folder or in an archive: under the same name, and unless it is packed, with the same words."""
        has_name = any(each.then and each.then.session == note.tails[0] for each in held)
        return (has_name and note.is_packed) or (
            (has_name or note.is_upload) and _keys(held) == set(note.keys)
        )

    def _session(self, note: Note, held: list[Held]) -> str:
        """The one that it has, while that is still a tail of its path, or else the first that is free."""
        sessions = (event.session for each in held for event in each.history[-1:])
        if kept := next((each for each in sessions if each in note.tails), None):
            return kept
        longer = (tail for tail in note.tails if len(tail) >= len(note.tails[0]))
        return next((tail for tail in longer if not (note.path and self._is_taken(tail))), note.tails[0])

    def _is_taken(self, session: str) -> bool:
        for event in self._target.ledger.events(self._namespace, session=session, limit=1):
            path = event.metadata.get(FILE_KEY)
            if isinstance(path, str):
                place = self._target.file_at(self._namespace, path)
                return place.id is not None and place.file not in self._vacated
        return False


def _keys(held: list[Held]) -> set[str]:
    return {each.entry.key for each in held if each.entry.version > 0}


def _is_alike(note: Note, held: list[Held], template: set[str]) -> bool:
    """Whether most of what a note held is in this one: a third of it unchanged, and the rest edited.

    Paragraphs that several notes share say nothing, unless there are no others.
    """
    old = [each for each in held if each.entry.version > 0]
    old = [each for each in old if each.entry.key not in template] or old
    shared = sum(bool(each.entry.key) for each in old)
    if not shared or 3 * shared < len(old):
        return False
    if 2 * shared > len(old):
        return True
    keys = {each.entry.key for each in held}
    fresh = [
        body(n.message.text) for key, n in zip(note.keys, note.paragraphs, strict=True) if key not in keys
    ]
    gone = [body(each.then.text) for each in old if each.then and not each.entry.key]
    return 2 * (shared + sum(likeness for _, _, likeness in pair_edits(fresh, gone))) > len(old)


def _exists(path: str, other: str) -> bool:
    """A member of an archive exists as long as the archive does. A name in other letter case does not."""
    if not Path(path).is_absolute():
        return True
    with suppress(OSError, ValueError):
        if path.casefold() == other.casefold() and Path(path).samefile(other):
            return False
    try:
        return any(each.is_file() for each in (Path(path), *Path(path).parents))
    except (OSError, ValueError):
        return True
