"""The default responder. It quotes the capsule, and has no words of its own but a few fixed ones."""

from collections.abc import Sequence
from datetime import datetime

from core_ledger import Capsule, CapsuleItem
from core_ledger.pipeline import terms
from core_runtime._dialogue import with_referent
from core_runtime._memory import is_reply
from core_runtime._prompt import Prompt, Reply
from core_runtime._words import content_words, names, questions, statements, words

_MAX_QUOTES = 3
_MAX_RIVALS = 10
_MAX_QUOTE_CHARACTERS = 600
_OVERTAKEN_BY = (
    ({"live", "lives", "living", "home", "address"}, {"moved", "relocated"}),
    ({"work", "works", "working", "job", "employer"}, {"joined", "quit", "resigned", "retired", "hired"}),
)
"""Words of a question, and the words of a later statement that would change its answer."""


def quote_capsule(prompt: Prompt, /) -> Reply:
    """Answer a question with what was stated before, citing each source, or say that nothing was."""
    return answer(prompt.text, prompt.speaker, prompt.referents, prompt.capsule)


def answer(text: str, speaker: str, referents: Sequence[str], capsule: Capsule) -> Reply:
    if not questions(text):
        return Reply("Noted.", quotes=())
    evidence = _evidence(text, capsule)
    if capsule.support == "none" or not evidence:
        return Reply("I don't know.", quotes=())
    query = with_referent(text, referents)
    chosen = _answers(query, evidence)
    asked = set(terms(" ".join(content_words(query))))
    # Only claims make a capsule "supported", but "My name is Sam" does answer "What is my name?".
    is_whole = not chosen[0].status and bool(asked) and asked.issubset(terms(_stated(chosen[0])))
    lead = "" if capsule.support == "supported" or is_whole else "I don't know for sure. The closest I have: "
    reply = lead + " ".join(_quote(item, speaker) for item in chosen)
    if update := _possible_update(query, chosen, evidence):
        reply += f" Said since: {_quote(update, speaker)}"
        chosen.append(update)
    return Reply(reply, quotes=tuple(item.source_id for item in chosen))


def _possible_update(
    query: str, chosen: list[CapsuleItem], evidence: list[CapsuleItem]
) -> CapsuleItem | None:
    """An update need not share the question's words: "Ana moved" overtakes "Ana lives"."""
    asked, latest = set(words(query)), chosen[0]

    def is_named(item: CapsuleItem) -> bool:
        return any(name.casefold() in asked for name in names(_stated(item)))

    def is_own(item: CapsuleItem) -> bool:
        return "i" in asked and "i" in words(_stated(item)) and item.speaker == latest.speaker

    news = [
        item
        for item in evidence
        if not item.status and _said_at(item) > _said_at(latest) and all(item.text != c.text for c in chosen)
    ]
    signs = {word for topic, changing in _OVERTAKEN_BY if topic & asked for word in changing}
    changes = [
        item for item in news if signs & set(words(_stated(item))) and (is_named(item) or is_own(item))
    ]
    return max(changes, key=_said_at, default=next(filter(is_named, news), None))


def _answers(text: str, evidence: list[CapsuleItem]) -> list[CapsuleItem]:
    """The best item, and those that dispute it or meet as much of the question. The latest leads."""
    best = evidence[0]
    met = set(terms(text)).intersection(terms(_stated(best)))
    rivals = [
        item
        for item in evidence[1:_MAX_RIVALS]
        if item.status == best.status
        and (item.status == "disputed" or (met and met.issubset(terms(_stated(item)))))
    ]
    distinct: dict[str, CapsuleItem] = {}
    for item in [best, *rivals]:
        distinct.setdefault(item.text, item)
    latest_first = sorted(distinct.values(), key=_said_at, reverse=True)
    kept = [item for item in latest_first if item is not best][: _MAX_QUOTES - 1]
    return [item for item in latest_first if item is best or item in kept]


def _said_at(item: CapsuleItem) -> tuple[datetime, int, str]:
    return item.occurred_at, len(item.source_id), item.source_id  # turn/9 comes before turn/10.


def _stated(item: CapsuleItem) -> str:
    return " ".join(statements(item.text))


def _evidence(text: str, capsule: Capsule) -> list[CapsuleItem]:
    """The items that the user stated. A question or a reply can match a query without answering it."""
    stated = [item for item in capsule.items if not is_reply(item.source_id) and statements(item.text)]
    if stated and stated[0] is capsule.items[0] and not questions(stated[0].text):
        return stated
    # The capsule's support may rest on such a match, so a statement must bear on the query by itself.
    asked = content_words(text)
    return [item for item in stated if not asked.isdisjoint(content_words(_stated(item)))]


def _quote(item: CapsuleItem, asker: str) -> str:
    stated = _stated(item)
    if len(stated) > _MAX_QUOTE_CHARACTERS:
        stated = stated[:_MAX_QUOTE_CHARACTERS] + "..."
    status = f" ({item.status})" if item.status else ""
    source = "" if item.speaker == asker else f" (said by {item.speaker})"
    return f'"{stated}"{source}{status} [{item.source_id}]'
