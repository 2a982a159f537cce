"""Which of the notes imported before a file is: the one at its path, one that has moved, or a new one."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from core_ledger import ConflictError, InvalidInputError
from core_ledger._base.imported import Imported
from core_ledger._text.notes import FILE_KEY, body

from .._model import Refusal
from .._summary import ALREADY_STORED, FORGOTTEN
from .likeness import pair_edits
from .merging import is_at
from .paragraphs import Held, Note, ParagraphSync, held_by
from .target import Target

_MOST_CANDIDATES = 3
_ATTEMPTS = 5


class Notes:
    """Files may have changed places, so one that is unlike what its path held waits for the others."""

    def __init__(self, target: Target, namespace: str) -> None:
        self._target, self._namespace = target, namespace
        self._waiting: list[Note] = []
        self._unfinished: list[ParagraphSync] = []
        self._reserved: set[str] = set()
        """The sessions of the unfinished notes, which may have no event yet."""
        self._settled: set[str] = set()
        self._vacated: set[str] = set()

    def sync(self, note: Note) -> None:
        if not self._try(note, partial(self._settle, note, 0)):
            self._waiting.append(note)

    def finish(self) -> None:
        for round_ in (1, 2):
            self._waiting = [n for n in self._waiting if not self._try(n, partial(self._settle, n, round_))]
        for each in self._unfinished:
            self._try(each.note, partial(self._take_over, each))

    def _try(self, note: Note, step: Callable[[], bool]) -> bool:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return step()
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
            return self._merge(note, place, held, [], [])
        displaced: list[Imported] = []
        holders = target.ledger.imported(namespace, note.days)
        if not note.path or (held and _is_alike(note, held, set())):
            return self._merge(note, place, held, holders, [])
        if note.is_packed and not held and self._settle_by_age(note, place, holders):
            return True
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
                return self._merge(note, moved, other, holders, [place, *displaced, *former])
        unseen = [other for other in alike if other[0].entry.file not in self._settled]
        if round_ == 1 or (round_ == 0 and unseen and not self._is_copy(note, unseen[0])):
            return False
        original = unseen[0] if unseen and self._is_copy(note, unseen[0]) else None
        if original and not held and _keys(original) == set(note.keys):
            return self._skip(note, ALREADY_STORED)
        return self._merge(note, place, held, holders, displaced, self._spoken_for(alike, original))

    def _settle_by_age(self, note: Note, place: Imported, holders: list[Imported]) -> bool:
        """Of two archives with a like note under one name, such as two exports, the newer has that note."""
        path, former = self._in_session(note.tails[0])
        ours, theirs = _file_of(str(note.path)), _file_of(path)
        if note.is_upload or not (ours and former and Path(path).is_absolute()) or theirs == ours:
            return False
        held = held_by(self._target, self._namespace, former.file, note)
        if theirs and _keys(held) == set(note.keys):
            return self._skip(note, ALREADY_STORED)
        if theirs == Path(path) or not _is_alike(note, held, set()):
            return False
        if theirs and theirs.stat().st_mtime > ours.stat().st_mtime:
            return self._skip(note, "in an older archive")
        return self._merge(note, Imported(former.file, place.key), held, holders, [place, former])

    def _skip(self, note: Note, reason: str) -> bool:
        self._target.account.skip(reason, len(note.paragraphs))
        return True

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
        self,
        note: Note,
        place: Imported,
        held: list[Held],
        holders: list[Imported],
        dropped: list[Imported],
        spoken_for: dict[str, str] | None = None,
    ) -> bool:
        session = self._session(note, held)
        for message, _ in note.paragraphs:
            message.session = session
            message.metadata |= {FILE_KEY: note.path} if note.path else {}
        entries = [place] if place.id is None and note.paragraphs else []
        left_out = (spoken_for or {}) | {entry.key: FORGOTTEN for entry in holders if self._bars(entry, note)}
        awaited = {entry.key for entry in self._origins(note, place.file, holders)}
        sync = ParagraphSync(self._target, self._namespace, note, place.file, held, left_out, awaited)
        sync.apply(entries, dropped)
        if sync.postponed:
            self._unfinished.append(sync)
            self._reserved.add(session)
        self._settled.add(place.file)
        self._vacated.discard(place.file)
        return True

    def _origins(self, note: Note, own: str, holders: list[Imported]) -> list[Imported]:
        """Other notes' entries for these paragraphs, where they have left or may prove to have."""
        others = [each for each in holders if each.source_id and each.file != own and note.path]
        standing = Counter(each.key for each in others if each.version > 0)
        return [
            each
            for each in others
            if not _is_another_day(each, note)
            and (each.version < 0 or (standing[each.key] == 1 and each.file not in self._settled))
        ]

    def _take_over(self, sync: ParagraphSync) -> bool:
        """A paragraph that has left another note is the same event here. So are those of a note that is gone.

        A few that the two merely have in common stay where they are.
        """
        note, moved = sync.note, {}
        holders = self._target.ledger.imported(self._namespace, {k: note.days[k] for k, _ in sync.postponed})
        origins = {entry.id: entry.file for entry in self._origins(note, sync.file, holders)}
        for file in dict.fromkeys(origins.values()):
            held = held_by(self._target, self._namespace, file, note)
            kept = [each.entry.id in origins for each in held if each.entry.version > 0]
            is_most = all(kept) or 2 * sum(kept) > max(2, min(len(kept), len(note.keys)))
            has_left = any(kept) and is_most and self._left(held, note) is not None
            for each in held:
                if each.entry.id in origins and each.history and (has_left or each.entry.version < 0):
                    moved[each.entry.key] = each
        sync.finish(moved)
        return True

    def _bars(self, entry: Imported, note: Note) -> bool:
        """Forgotten words stay out of every note."""
        return entry.forgotten and not (
            _is_another_day(entry, note) or self._target.options.restore_forgotten
        )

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
        is_there = file not in self._vacated and any(
            note.is_upload or _exists(path, str(note.path)) for path in own
        )
        return None if is_there or not places or file in self._settled else list(own.values())

    def _is_copy(self, note: Note, held: list[Held]) -> bool:
        """Of a folder or in an archive: under the same name, and unless it is packed, with the same words."""
        has_name = any(each.then and each.then.session == note.tails[0] for each in held)
        return (has_name and note.is_packed) or (
            (has_name or note.is_upload) and _keys(held) == set(note.keys)
        )

    def _session(self, note: Note, held: list[Held]) -> str:
        """The one that it has, while that is still a tail of its path, or else the first that is free."""
        # An event that has ended did not follow the note's moves, so its session may be an old one.
        standing_first = sorted(held, key=lambda each: not each.is_standing)
        sessions = (event.session for each in standing_first for event in each.history[-1:])
        if kept := next((each for each in sessions if each in note.tails), None):
            return kept
        longer = (tail for tail in note.tails if len(tail) >= len(note.tails[0]))
        return next((tail for tail in longer if not (note.path and self._is_taken(tail))), note.tails[0])

    def _is_taken(self, session: str) -> bool:
        _, place = self._in_session(session)
        return session in self._reserved or (place is not None and place.file not in self._vacated)

    def _in_session(self, session: str) -> tuple[str, Imported | None]:
        """The path of the note that has this session, and that path's entry."""
        for event in self._target.ledger.events(self._namespace, session=session, limit=1):
            if isinstance(path := event.metadata.get(FILE_KEY), str):
                place = self._target.file_at(self._namespace, path)
                return path, None if place.id is None else place
        return "", None


def _is_another_day(entry: Imported, note: Note) -> bool:
    """Words that are said again on another day are a new statement."""
    return entry.detail == "" and note.days[entry.key] is not None


def _keys(held: list[Held]) -> set[str]:
    return {each.entry.key for each in held if each.entry.version > 0}


def _is_alike(note: Note, held: list[Held], template: set[str]) -> bool:
    """Whether most of what a note held is in this one: a third of it unchanged, and the rest edited.

    Paragraphs that several notes share say nothing, unless there are no others. The very second at which
    an app says that it was created says enough.
    """
    made = note.paragraphs and note.paragraphs[0].message.time
    if isinstance(made, datetime) and any(each.then and is_at(each.then, made, UTC) for each in held):
        return True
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
    """A name in other letter case does not exist. An upload's cannot be looked for."""
    with suppress(OSError, ValueError):
        if Path(path).is_absolute() and path.casefold() == other.casefold() and Path(path).samefile(other):
            return False
    return not Path(path).is_absolute() or _file_of(path) is not None


def _file_of(path: str) -> Path | None:
    """The file itself, or the archive that it is a member of, unless it is gone."""
    whole = Path(path)
    try:
        return next((each for each in (whole, *whole.parents) if each.is_file()), None)
    except (OSError, ValueError):
        return whole
