"""What the hooks put before the model: the brief at the start, and a capsule when a prompt calls for one."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

from core_ledger import Capsule, Event, Ledger
from core_ledger._base.capsule import HOOK_PREAMBLE, HOOK_TAG
from core_ledger._base.projects import KEY, Project
from core_ledger._recall.render import escape
from core_ledger._text import standing_rules
from core_ledger.hooks._conversation import Conversation
from core_ledger.hooks._relevance import bears_on

MOST_BYTES = 9000
"""Claude Code and Cursor take 10,000 characters, and Codex 10,000 bytes."""

_PROMPT_TOKENS = 400
_FACT_TOKENS = 600
_RULE_BYTES = 3500
_WORK_BYTES = 2500
_RULES_READ = 200
_LAST_EVENTS = 30


class _Excerpt(NamedTuple):
    source_id: str
    time: datetime
    speaker: str | None
    text: str
    status: str | None = None


def for_prompt(
    ledger: Ledger, namespace: str, project: Project, conversation: Conversation, session: str, prompt: str
) -> str:
    held, now = conversation.held(), datetime.now(UTC).astimezone()
    recall = partial(ledger.recall, namespace, prompt, _PROMPT_TOKENS, now=now, metadata=project.scope)
    capsule = recall(exclude=held.said + held.shown)
    if any(item.session == session and item.occurred_at.timestamp() >= held.since for item in capsule.items):
        # An import has stored some of this conversation before a hook did.
        since = datetime.fromtimestamp(held.since, UTC)
        own = [event.source_id for event in ledger.events(namespace, session=session, since=since)]
        conversation.hold(said=set(own).difference(held.said))
        capsule = recall(exclude=held.said + held.shown + own)
    if not bears_on(prompt, capsule):
        return ""
    conversation.hold(
        shown=dict.fromkeys(id_ for item in capsule.items for id_ in (item.source_id, *item.repeats))
    )
    return _wrapped(capsule.text)


def for_start(ledger: Ledger, namespace: str, project: Project, conversation: Conversation) -> str:
    held = conversation.held()
    seen = {*held.said, *held.shown}
    brief = ledger.brief(namespace, _FACT_TOKENS, metadata=project.scope, exclude=seen)
    rules = _fitted(_rules(ledger, namespace, project, brief), _RULE_BYTES, seen)
    told = {excerpt.text for excerpt in rules}
    work = (excerpt for excerpt in _last_work(ledger, namespace, project) if excerpt.text not in told)
    sections = {
        "Standing rules and facts": rules,
        "Where work stopped": _fitted(work, _WORK_BYTES, seen)[::-1],
    }
    conversation.hold(shown=dict.fromkeys(each.source_id for part in sections.values() for each in part))
    return _wrapped("\n".join(_lines(sections))) if any(sections.values()) else ""


def _rules(ledger: Ledger, namespace: str, project: Project, brief: Capsule) -> Iterator[_Excerpt]:
    """What is pinned, then the user's own rules from the newest back, and the facts in force."""
    for event in ledger.events(
        namespace, metadata=project.scope, pinned=True, newest_first=True, limit=_RULES_READ
    ):
        yield _excerpt(event, _RULE_BYTES // 4)
    ruling = {**project.scope, standing_rules.KEY: True}
    events = list(ledger.events(namespace, metadata=ruling, newest_first=True, limit=_RULES_READ))
    events.sort(key=lambda event: event.occurred_at, reverse=True)
    rules = [
        _Excerpt(event.source_id, event.occurred_at, event.speaker, rule)
        for event in events
        for rule in standing_rules.standing_rules(event.text)
    ]
    # In talk about code, "I" mostly opens a passing complaint. What has no project is meant to last.
    about_oneself = [item.source_id for item in brief.items if item.trace.channels[:1] == ("self",)]
    passing = {
        each.source_id for each in ledger.events(namespace, source_id=about_oneself) if KEY in each.metadata
    }
    facts = [
        _Excerpt(item.source_id, item.occurred_at, item.speaker, item.text, item.status)
        for item in brief.items
        if not {"pinned", "latest"}.intersection(item.trace.channels[:1]) and item.source_id not in passing
    ]
    ended = _ended(ledger, namespace) if rules or facts else {}
    # By turns, so that many of one kind do not crowd out the other.
    for excerpt in filter(None, chain.from_iterable(zip_longest(rules, facts))):
        if not any(value in excerpt.text.casefold() for value in ended.get(excerpt.source_id, ())):
            yield excerpt


def _ended(ledger: Ledger, namespace: str) -> dict[str, list[str]]:
    """By source, the values that no longer hold; "" where none of its claims does."""
    claims = ledger.claims(namespace, history=True)
    standing = {claim.source_id for claim in claims if claim.status in ("current", "disputed", "future")}
    ended: dict[str, list[str]] = {}
    for claim in claims:
        if claim.status in ("superseded", "expired", "retracted"):
            value = str(claim.value).casefold() if claim.source_id in standing else ""
            ended.setdefault(claim.source_id, []).append(value)
    return ended


def _last_work(ledger: Ledger, namespace: str, project: Project) -> Iterator[_Excerpt]:
    """The project's latest conversation, backwards: each turn's last reply, last actions and prompt."""
    own: dict[str, object] = {KEY: {"$in": project.names}}
    latest = next(ledger.events(namespace, metadata=own, newest_first=True, limit=1), None)
    # An import stores conversations in any order.
    while latest and (later := _said_after(ledger, namespace, own, latest.occurred_at)):
        latest = later
    if latest is None:
        return
    heard: set[str | None] = set()
    last = ledger.events(
        namespace, metadata=own, session=latest.session, newest_first=True, limit=_LAST_EVENTS
    )
    for event in sorted(last, key=lambda event: event.occurred_at, reverse=True):
        if event.speaker not in heard:
            yield _excerpt(event, _WORK_BYTES // 3)
        heard = heard | {event.speaker} if event.speaker in ("assistant", "tool") else set()


def _said_after(ledger: Ledger, namespace: str, own: dict[str, object], time: datetime) -> Event | None:
    events = ledger.events(namespace, metadata=own, since=time, newest_first=True, limit=500)
    return max(
        (event for event in events if event.occurred_at > time), key=lambda e: e.occurred_at, default=None
    )


def _excerpt(event: Event, room: int) -> _Excerpt:
    """A long text keeps its opening and its end, where the next step usually stands."""
    encoded, text = event.text.encode(), event.text
    if len(encoded) > room:
        text = b" [...] ".join((encoded[: room // 2], encoded[-room // 2 :])).decode(errors="ignore")
    return _Excerpt(event.source_id, event.occurred_at, event.speaker, text)


def _fitted(excerpts: Iterable[_Excerpt], room: int, seen: set[str]) -> list[_Excerpt]:
    chosen: dict[str, _Excerpt] = {}
    for excerpt in excerpts:
        size = len(excerpt.text.encode()) + 40
        is_new = excerpt.source_id not in seen and not any(excerpt.text.casefold() in text for text in chosen)
        if is_new and size <= room and excerpt.text.strip():
            chosen[excerpt.text.casefold()], room = excerpt, room - size
    return list(chosen.values())


def _lines(sections: dict[str, list[_Excerpt]]) -> Iterator[str]:
    """In a capsule's form, so that stored text cannot pass for a header, and none is indexed twice."""
    mark = 0
    for title, excerpts in sections.items():
        day = None
        for excerpt in excerpts:
            if excerpt.time.astimezone().date() != day:
                note, day = "" if day else f" ({title})", excerpt.time.astimezone().date()
                yield f"# {day}{note}"
            mark, speaker = mark + 1, " ".join((excerpt.speaker or "").split())[:32]
            said = escape(f"{speaker}: {excerpt.text}" if speaker else excerpt.text)
            yield f"[{mark} {excerpt.status}] {said}" if excerpt.status else f"[{mark}] {said}"


def _wrapped(text: str) -> str:
    """Stored text cannot close our tag, or the one that the client puts around it."""
    quoted = re.sub(rf"(?i)<(?=\s*/?\s*(?:{HOOK_TAG}|system[-_]reminder))", "&lt;", text)
    quoted = quoted.encode()[: MOST_BYTES - 200].decode(errors="ignore")
    return f"<{HOOK_TAG}>\n{HOOK_PREAMBLE}\n{quoted}\n</{HOOK_TAG}>"
