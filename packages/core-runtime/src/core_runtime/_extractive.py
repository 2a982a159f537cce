"""The default responder. It quotes the capsule, and has no words of its own but a few fixed ones."""

from core_ledger import Capsule, CapsuleItem
from core_runtime._memory import is_reply
from core_runtime._prompt import Prompt, Reply
from core_runtime._words import content_words, questions, statements

_MAX_QUOTES = 3
_CLOSE_SECOND = 0.9
"""An item is quoted beside the best one if it has this share of its score."""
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
    best = evidence[0].trace.score
    close = [
        item for item in evidence if item.trace.score >= _CLOSE_SECOND * best or item.status == "disputed"
    ]
    # What was said twice is quoted once, and the latest statement leads.
    latest_first = sorted(close or evidence[:1], key=lambda item: item.occurred_at, reverse=True)
    distinct: dict[str, CapsuleItem] = {}
    for item in latest_first:
        distinct.setdefault(item.text, item)
    chosen = list(distinct.values())[:_MAX_QUOTES]
    lead = "" if capsule.support == "supported" else "I don't know for sure. The closest I have: "
    return Reply(lead + " ".join(map(_quote, chosen)), quotes=tuple(item.source_id for item in chosen))


def _evidence(text: str, capsule: Capsule) -> list[CapsuleItem]:
    """The items that the user stated. A question or a reply can match a query without answering it."""
    stated = [item for item in capsule.items if not is_reply(item.source_id) and statements(item.text)]
    if stated and stated[0] is capsule.items[0] and not questions(stated[0].text):
        return stated
    # The capsule's support may rest on such a match, so a statement must bear on the query by itself.
    asked = content_words(text)
    return [item for item in stated if not asked.isdisjoint(content_words(" ".join(statements(item.text))))]


def _quote(item: CapsuleItem) -> str:
    stated = " ".join(statements(item.text))
    if len(stated) > _MAX_QUOTE_CHARACTERS:
        stated = stated[:_MAX_QUOTE_CHARACTERS] + "..."
    status = f" ({item.status})" if item.status else ""
    return f'"{stated}"{status} [{item.source_id}]'
