"""The three-way merge of one note: what it held, what it holds, and what the user has done since."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import count
from pathlib import PurePosixPath

from core_ledger import Event
from core_ledger._base.imported import Imported, paragraph_key, statement_key
from core_ledger._text.notes import ALIASES_KEY, FILE_KEY, body, body_start, statements

from .._model import Message, fingerprint
from .._summary import ALREADY_STORED, FORGOTTEN
from .likeness import is_masked, masked_like, pair_edits
from .merging import after, edited, event_fields, has_expired, merged, retirement
from .naming import Named, content_id
from .target import Fields, Target

_OWNED = ("heading", ALIASES_KEY)


@dataclass
class Held:
    """A paragraph that a note held, with the versions of the event that it became."""

    entry: Imported
    history: list[Event]

    @property
    def then(self) -> Event | None:
        """The version that the import left, unless it was forgotten."""
        return next((each for each in self.history if each.version == abs(self.entry.version)), None)

    @property
    def is_standing(self) -> bool:
        return bool(self.history) and not (self.history[-1].retired or has_expired(self.history[-1]))

    @property
    def is_untouched(self) -> bool:
        """The user has not forgotten, ended or reworded it."""
        then, latest = self.then, self.history and self.history[-1]
        if not (then and latest and self.is_standing):
            return False
        return then is latest or body(then.text) == body(latest.text)


@dataclass
class Note:
    """A file as it is now."""

    name: str
    path: str | None
    """None for a pipe."""
    tails: list[str]
    """The sessions that it may have: first its path from the folder that was given."""
    paragraphs: list[Named]
    is_complete: bool
    is_packed: bool
    is_upload: bool
    """Its path is only a name, which another file may have too."""

    @cached_property
    def keys(self) -> list[str]:
        return [paragraph_key(body(message.written or message.text)) for message, _ in self.paragraphs]

    @cached_property
    def days(self) -> dict[str, str | None]:
        return {key: _day(named.message) for key, named in zip(self.keys, self.paragraphs, strict=True)}


def held_by(target: Target, namespace: str, file: str, note: Note) -> list[Held]:
    entries = target.ledger.imported(namespace, note.days, file=file)
    ids = [entry.source_id for entry in entries if entry.source_id and (entry.key or entry.version > 0)]
    standing = target.standing(namespace, ids)
    stored = standing.keys() | target.ledger.contains(namespace, [i for i in ids if i not in standing])
    histories = {each: target.history(namespace, each, standing.get(each)) for each in stored}
    return [Held(entry, histories.get(entry.source_id or "", [])) for entry in entries]


@dataclass
class ParagraphSync:
    _target: Target
    _namespace: str
    note: Note
    file: str
    _held: list[Held]
    _left_out: dict[str, str]
    """Why a paragraph, by its key, is not stored though it is new here."""
    _awaited: Collection[str]
    """The keys of those that may have come from another note, which is known only once all are read."""
    postponed: list[tuple[str, Named]] = field(default_factory=list)
    _versions: list[Fields] = field(default_factory=list)
    _entries: list[Imported] = field(default_factory=list)
    _dropped: list[int] = field(default_factory=list)
    _skipped: Counter[str] = field(default_factory=Counter)

    def _is_void(self, held: Held) -> bool:
        """The file brings back an event that was lost to damage, and a forgotten one on request."""
        is_lost = held.entry.source_id and held.entry.key and not held.history
        return bool(is_lost) or (held.entry.forgotten and self._target.options.restore_forgotten)

    def apply(self, entries: list[Imported], dropped: list[Imported]) -> None:
        self._entries += entries
        self._drop([*dropped, *(each.entry for each in self._held if self._is_void(each))])
        self._held = [each for each in self._held if not self._is_void(each)]
        waiting: dict[str, deque[Held]] = defaultdict(deque)
        for each in sorted(self._held, key=lambda each: each.entry.version <= 0):
            if each.entry.version:
                waiting[each.entry.key].append(each)
        fresh = []
        for key, named in zip(self.note.keys, self.note.paragraphs, strict=True):
            if waiting.get(key):
                self._keep(named.message, _nearest(waiting[key], named.message))
            else:
                fresh.append((key, named))
        gone = [each for rest in waiting.values() for each in rest if each.entry.version > 0]
        fresh = self._edit_and_remove(self._wanted(fresh), gone if self.note.is_complete else [])
        # All wait if one does, so that they are stored in the note's order.
        self.postponed = fresh if any(key in self._awaited for key, _ in fresh) else []
        self._add([] if self.postponed else fresh, {})

    def finish(self, moved: dict[str, Held]) -> None:
        """Take over the events of the postponed paragraphs that have `moved` here, and store the others."""
        self._versions, self._entries, self._dropped, self._skipped = [], [], [], Counter()
        self._add(self.postponed, moved)

    def _add(self, fresh: list[tuple[str, Named]], moved: dict[str, Held]) -> None:
        """Add these paragraphs to the other changes, and write all."""
        known = self._target.ledger.contains(self._namespace, [named.source_id for _, named in fresh])
        for key, (message, source_id) in fresh:
            entry = Imported(self.file, key, _day(message), source_id, 1)
            if held := moved.pop(key, None):
                self._drop([held.entry])
                entry.source_id, entry.version = held.entry.source_id, held.entry.version
                self._keep(message, Held(entry, held.history))
            elif source_id in known and (history := self._unrecorded(source_id)):
                self._keep(message, Held(entry, history))
            else:
                entry.source_id = self._free_id(source_id) if source_id in known else source_id
                self._versions.append(event_fields(message, entry.source_id) | {"if_version": 0})
                self._entries.append(entry)
        self._target.change(self._namespace, self._versions, self._entries, self._dropped)
        for reason, number in self._skipped.items():
            self._target.account.skip(reason, number)

    def _keep(self, now: Message, held: Held) -> None:
        """The same words, though perhaps under another heading, day or path, or back after a while."""
        entry, then, version = held.entry, held.then, None
        number = abs(entry.version)
        if then and then.retired and then is held.history[-1] and len(held.history) > 1:
            previous = held.history[-2]
            if not has_expired(previous):
                version = edited(self._as_stored(now, previous), previous, _OWNED) | {"if_version": 0}
                number += 1
        elif held.is_standing:
            latest = held.history[-1]
            now = self._as_stored(now, latest) if held.is_untouched else replace(now, text=latest.text)
            version = merged(then or latest, now, latest, self._target.zone, _OWNED)
            # If the user changed nothing that the file gives, the new version is what the file now says.
            is_in_step = then is latest or (
                held.is_untouched and version == merged(latest, now, latest, self._target.zone, _OWNED)
            )
            if latest.metadata.get(FILE_KEY, self.note.path) != self.note.path:
                version = version or after(latest, {})
                version["session"], version["metadata"][FILE_KEY] = now.session, self.note.path
            number = latest.version + 1 if version and is_in_step else number
        if version:
            self._versions.append(version)
        else:
            self._skipped[FORGOTTEN if entry.forgotten else ALREADY_STORED] += 1
        if number != entry.version or entry.id is None:
            self._entries.append(replace(entry, version=number))

    def _as_stored(self, now: Message, stored: Event) -> Message:
        """Without the secrets and the sentences that were kept out of its event."""
        if now.text == stored.text or is_masked(body(stored.text), body(now.text)):
            return replace(now, text=stored.text)
        return self._without_forgotten(now, known=stored.text)

    def _wanted(self, fresh: list[tuple[str, Named]]) -> list[tuple[str, Named]]:
        """Less what was forgotten, here or elsewhere, and what the note that this is a copy of holds."""
        if not fresh:
            return []
        old_ids = [self._old_ids(named) for _, named in fresh]
        forgotten = self._target.forgotten(self._namespace, [each for ids in old_ids for each in ids])
        wanted = []
        for (key, named), ids in zip(fresh, old_ids, strict=True):
            now = self._without_forgotten(named.message)
            old_id = next((each for each in ids if each in forgotten), None)
            reason = FORGOTTEN if old_id or not now.text else self._left_out.get(key)
            if reason:
                self._skipped[reason] += 1
                if old_id or reason != FORGOTTEN:
                    self._entries.append(Imported(self.file, key, _day(now), old_id, 1, bool(old_id)))
                if old_id:
                    words = (statement_key(words) for _, words in statements(named.message.text))
                    self._entries += (Imported(self.file, each, None, old_id, 0, True) for each in words)
            else:
                wanted.append((key, named._replace(message=now)))
        return wanted

    def _old_ids(self, named: Named) -> list[str]:
        """Version 0.3 kept only the id of what was forgotten, which it made of a name, a day and the text."""
        if not self._target.has_forgotten(self._namespace):
            return []
        message = named.message
        ids = [named.source_id, named.source_id + _mark(self.note.path)]
        for path, day in self._former_places:
            scope = PurePosixPath(path).name.casefold()
            for time in {message.time, day}:
                former = content_id(replace(message, time=time), scope)
                ids += former, former + _mark(path)
        return ids if named.source_id == content_id(message, message.scope) else ids[:2]

    @cached_property
    def _former_places(self) -> list[tuple[str, date | None]]:
        events = (each.then for each in self._held if each.then)
        return list(dict.fromkeys((str(event.metadata.get(FILE_KEY)), event.day) for event in events))[:3]

    def _without_forgotten(self, now: Message, known: str = "") -> Message:
        """A forgotten sentence stays out when its paragraph is added to, split or joined to another."""
        if not (self._target.has_forgotten(self._namespace) if known else self._has_forgotten_statements):
            return now
        kept = {words for _, words in statements(known)}
        spans = [(span, statement_key(words)) for span, words in statements(now.text) if words not in kept]
        entries = self._target.ledger.imported(self._namespace, {key: None for _, key in spans})
        forgotten = {entry.key for entry in entries if known or entry.file == self.file}
        text, start = now.text, body_start(now.text)
        for (low, high), key in reversed(spans):
            if key in forgotten:
                text = text[:low] + text[high:].lstrip()
        if text == now.text:
            return now
        return replace(now, text=text.rstrip() if any(map(str.isalnum, text[start:])) else "")

    @cached_property
    def _has_forgotten_statements(self) -> bool:
        return any(each.entry.forgotten for each in self._held)

    def _edit_and_remove(self, fresh: list[tuple[str, Named]], gone: list[Held]) -> list[tuple[str, Named]]:
        """Returns the fresh paragraphs that are no edit of one that has gone."""
        olds = [each for each in gone if each.history]
        texts = [body((each.then or each.history[-1]).text) for each in olds]
        stored = " ".join(texts)
        pairs = pair_edits([masked_like(stored, body(named.message.text)) for _, named in fresh], texts)
        edits = {new: olds[old] for new, old, _ in sorted(pairs)}
        for new, held in edits.items():
            self._edit(fresh[new][0], fresh[new][1].message, held)
        replaced = {each.entry.id for each in edits.values()}
        for held in gone:
            if held.entry.id not in replaced:
                self._remove(held)
        return [each for position, each in enumerate(fresh) if position not in edits]

    def _edit(self, key: str, now: Message, held: Held) -> None:
        latest = held.history[-1]
        previous = next((each for each in reversed(held.history) if not each.retired), latest)
        number = latest.version + 1
        # A table that was only aligned has no new words.
        is_same = held.then and held.then.text == now.text
        if has_expired(previous) or is_same:
            self._skipped[ALREADY_STORED if is_same else "expired"] += 1
            number = held.entry.version
        else:
            follows = 0 if latest.retired else latest.version
            self._versions.append(edited(now, previous, _OWNED) | {"if_version": follows})
        self._drop([held.entry])
        self._entries.append(Imported(self.file, key, _day(now), latest.source_id, number))

    def _remove(self, held: Held) -> None:
        """A correction is the user's own statement, and outlasts the paragraph."""
        number = held.entry.version
        if held.is_untouched:
            self._versions.append(retirement(held.history[-1]))
            number = held.history[-1].version + 1
        self._entries.append(replace(held.entry, version=-number))

    def _unrecorded(self, source_id: str) -> list[Event]:
        """The event that has this paragraph's id, if no file accounts for it: it came through a pipe, say."""
        history = self._target.history(self._namespace, source_id, None)
        return [] if any(FILE_KEY in each.metadata for each in history) else history

    def _free_id(self, source_id: str) -> str:
        """Files of one name can share a paragraph."""
        ledger, name, marked = self._target.ledger, self._namespace, source_id + _mark(self.note.path)
        ids = (marked + (f".{number}" if number > 1 else "") for number in count(1))
        return next(i for i in ids if not ledger.contains(name, i) | ledger.forgotten(name, i))

    def _drop(self, entries: Iterable[Imported]) -> None:
        self._dropped += (entry.id for entry in entries if entry.id is not None)


def _nearest(same_words: deque[Held], now: Message) -> Held:
    """Of paragraphs with the same words, take the one under this day and heading, or else the first."""
    place = now.time, now.metadata.get("heading")
    for position, held in enumerate(same_words if len(same_words) > 1 else ()):
        then = held.then
        if (then.day, then.metadata.get("heading")) == place if then else held.entry.version > 0:
            del same_words[position]
            return held
    return same_words.popleft()


def _day(message: Message) -> str | None:
    return str(message.time)[:10] if message.time else None


def _mark(path: str | None) -> str:
    return "~" + fingerprint(path).hex()[:6]
