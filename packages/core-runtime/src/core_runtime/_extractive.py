"""The default responder. It quotes the capsule, and has no words of its own but a few fixed ones."""

from datetime import datetime

from core_ledger import Capsule, CapsuleItem
from core_ledger.pipeline import terms
from core_runtime._memory import is_reply
from core_runtime._prompt import Prompt, Reply
from core_runtime._words import content_words, names, questions, statements

_MAX_QUOTES = 3
_MAX_RIVALS = 10
_MAX_QUOTE_CHARACTERS = 600


def quote_capsule(prompt: Prompt, /) -> Reply:
    """Answer a question with what was stated before, citing each source, or say that nothing was."""
    return answer(prompt.text, prompt.capsule)


def answer(text: str, capsule: Capsule) -> Reply:
    if not questions(text):
        return Reply("Noted.", quotes=())
    evidence = _evidence(text, capsule)
    if capsule.support == "none" or not evidence:
        return Reply("I don't know.", quotes=())
    chosen = _answers(text, evidence)
    lead = "" if capsule.support == "supported" else "I don't know for sure. The closest I have: "
    reply = lead + " ".join(map(_quote, chosen))
    # An update need not share the question's words: "Ana moved" overtakes "Ana lives".
    named = set(names(text))
    for item in evidence:
        is_news = _said_at(item) > _said_at(chosen[0]) and all(item.text != other.text for other in chosen)
        if is_news and not item.status and not named.isdisjoint(names(_stated(item))):
            reply += f" Said since: {_quote(item)}"
            chosen.append(item)
            break
    return Reply(reply, quotes=tuple(item.source_id for item in chosen))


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


def _quote(item: CapsuleItem) -> str:
    stated = _stated(item)
    if len(stated) > _MAX_QUOTE_CHARACTERS:
        stated = stated[:_MAX_QUOTE_CHARACTERS] + "..."
    status = f" ({item.status})" if item.status else ""
    return f'"{stated}"{status} [{item.source_id}]'
