"""Capsules, events and claims as text for a model, within a bound."""

import hashlib
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from datetime import datetime

from core_ledger import Capsule, ClaimRecord, Event, Fact
from core_ledger._operations.export import json_line

_LONGEST_ID = 48
_LONGEST_LABEL = 100
_LONGEST_EXCERPT = 400
_SOURCES_SHOWN = 5
_SHORT_IDS_KEPT = 20_000
_ROOM_FOR_NOTICE = 120
_LIKE_A_FOOTER = re.compile(r"(?=Support: (?:supported|partial|none)\. Sources:)")


class Answers:
    """The bound is in bytes of UTF-8, as clients count it. A budget is in characters, as the ledger does."""

    def __init__(self, bound: int, projects: Callable[[Iterable[str]], dict[str, str]]) -> None:
        self._bound, self._projects = bound, projects
        self.ids = _ShortIds()

    def capsule(self, make: Callable[[int], Capsule], budget: int) -> str:
        """`make` takes a number of tokens. The line of sources must fit in `budget` too."""
        limit = min(4 * budget, self._bound)
        room = limit * 7 // 8
        while room >= 4:
            capsule = make(room // 4)
            if not capsule.items:
                break
            answer = self._with_sources(capsule)
            share = min(limit / len(answer), self._bound / size(answer))
            if share >= 1:
                return answer
            room = min(room - 4, int(len(capsule.text) * share) - 4)
        squeezed = limit < self._bound and make(self._bound // 4).items
        notice = "Raise the budget." if squeezed else "Nothing found."
        return notice if len(notice) <= limit else ""

    def _with_sources(self, capsule: Capsule) -> str:
        marks = sorted({(item.mark, self.ids.shorten(item.source_id)) for item in capsule.items})
        sources = " ".join(f"[{mark}] {source_id}" for mark, source_id in marks)
        quoted = _LIKE_A_FOOTER.sub(r"\\", capsule.text)
        projects = self._projects(item.source_id for item in capsule.items)
        labels = {item.mark: projects[item.source_id] for item in capsule.items if item.source_id in projects}
        named = " ".join(
            f"[{mark}] {json_line(cut(name, _LONGEST_LABEL))}" for mark, name in sorted(labels.items())
        )
        note = f"True only in these projects: {named}\n" if named else ""
        return f"{quoted}\n\n{note}Support: {capsule.support}. Sources: {sources}"

    def whole(self, event: Event, offset: int) -> str:
        head = self._line(_facts(event) | {"characters": len(event.text)}, self._bound // 2)
        room = self._bound - size(head) - _ROOM_FOR_NOTICE
        end = offset + len(_opening(event.text[offset : offset + room], room))
        more = f"\n(More: call expand with offset={end}.)" if end < len(event.text) else ""
        return f"{head}\n{event.text[offset:end]}{more}"

    def page(self, entries: Iterable[tuple[str, str]], limit: int | None = None) -> str:
        """As many lines as fit. Each comes with the words that tell how to go on after it."""
        lines: list[str] = []
        room, onward = self._bound - _ROOM_FOR_NOTICE, ""
        for line, after in entries:
            room -= size(line) + 1
            if lines and (room < 0 or len(lines) == limit):
                return "\n".join([*lines, f"(More: {onward}.)"])
            lines.append(line)
            onward = after
        return "\n".join(lines)

    def event(self, event: Event) -> str:
        fields = {"source_id": self.ids.shorten(event.source_id), **_facts(event)}
        return self._line(fields | {"text": cut(event.text, _LONGEST_EXCERPT)})

    def claim(self, claim: ClaimRecord, project: str | None = None) -> str:
        times = {"valid_from": claim.valid_from, "valid_to": claim.valid_to}
        return self._line(
            {
                "subject": cut(claim.subject, _LONGEST_LABEL),
                "predicate": cut(claim.predicate, _LONGEST_LABEL),
                "value": cut(claim.value, _LONGEST_EXCERPT) if isinstance(claim.value, str) else claim.value,
                "status": claim.status,
                **{key: time.isoformat() for key, time in times.items() if time},
                "source_id": self.ids.shorten(claim.source_id),
                **({"project": cut(project, _LONGEST_LABEL)} if project else {}),
            }
        )

    def fact(self, fact: Fact, project: str | None = None) -> str:
        times = {"since": fact.since, "until": fact.until}
        return self._line(
            {
                "id": fact.id,
                "subject": cut(fact.subject, _LONGEST_LABEL),
                "predicate": cut(fact.predicate, _LONGEST_LABEL),
                "value": cut(fact.value, _LONGEST_EXCERPT) if isinstance(fact.value, str) else fact.value,
                **{key: str(time.date()) for key, time in times.items() if time},
                **({"disputed": True} if fact.disputed else {}),
                "source_ids": [self.ids.shorten(each) for each in fact.source_ids[-_SOURCES_SHOWN:]],
                **({"project": cut(project, _LONGEST_LABEL)} if project else {}),
            }
        )

    def _line(self, fields: dict[str, object], room: int | None = None) -> str:
        """One JSON object. The longest value is halved until it fits, so that it stays JSON."""
        room = room or self._bound - _ROOM_FOR_NOTICE
        while size(line := json_line(fields)) > room:
            key = max(fields.keys() - {"source_id"}, key=lambda key: (size(json_line(fields[key])), key))
            value = fields[key]
            text = value if isinstance(value, str) else json_line(value)
            fields[key] = cut(text, min(room, len(text) // 2 or 1))
        return line


def _facts(event: Event) -> dict[str, object]:
    facts = {
        "occurred_at": _shown(event.occurred_at) if event.precision == "instant" else str(event.day or ""),
        "speaker": cut(event.speaker or "", _LONGEST_LABEL),
        "session": cut(event.session or "", _LONGEST_LABEL),
        "version": event.version,
        "pinned": event.pinned,
        "expires_at": event.expires_at and _shown(event.expires_at),
        "retired": event.retired,
        "metadata": event.metadata,
    }
    if len(encoded := json_line(event.metadata)) > _LONGEST_EXCERPT:
        facts["metadata"] = cut(encoded, _LONGEST_EXCERPT)
    return {key: value for key, value in facts.items() if value}


def _shown(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")


class _ShortIds:
    """Stand-ins, kept while the server runs, for source ids that would eat the budget or break a line."""

    def __init__(self) -> None:
        self._known: OrderedDict[str, str] = OrderedDict()
        self._lock = threading.Lock()

    def shorten(self, source_id: str) -> str:
        if len(source_id) <= _LONGEST_ID and source_id.isprintable() and " " not in source_id:
            return source_id
        short = "~" + hashlib.sha256(source_id.encode()).hexdigest()[:12]
        with self._lock:
            self._known[short] = source_id
            self._known.move_to_end(short)
            if len(self._known) > _SHORT_IDS_KEPT:
                self._known.popitem(last=False)
        return short

    def restore(self, given: str) -> str:
        with self._lock:
            return self._known.get(given, given)


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _opening(text: str, bound: int) -> str:
    return text.encode(errors="replace")[:bound].decode(errors="ignore")


def within(text: str, bound: int) -> str:
    return text if size(text) <= bound else _opening(text, bound - 3) + "…"


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
