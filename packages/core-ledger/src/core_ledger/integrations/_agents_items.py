"""The Agents SDK's items as events, and back."""

import hashlib
import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from core_ledger import Capsule, Event
from core_ledger._base.events import MAX_METADATA_CHARACTERS
from core_ledger.integrations._shared import FORMAT, storable
from core_ledger.integrations._shown import Shown, drawn_on, new_source_id

Item = Mapping[str, Any]

OURS = {"openai_agents": FORMAT}
NEEDS = "needs"
"""In an event's metadata: the source without which the model's server would refuse this item."""
ORIGINAL = "original"
"""In the metadata of a message that compaction kept: the source that it is a copy of."""
_NOTED_RECALLS = 10_000

# The tools and the session are made apart, and all that passes between them is the tool's output.
_recalls: dict[bytes, list[str]] = {}
_recalls_lock = threading.Lock()


def note_recall(namespace: str, capsule: Capsule) -> None:
    if not capsule.items:
        return
    with _recalls_lock:
        _recalls[_key(namespace, capsule.text)] = [item.source_id for item in capsule.items]
        if len(_recalls) > _NOTED_RECALLS:
            del _recalls[next(iter(_recalls))]


def _key(namespace: str, output: object) -> bytes:
    return hashlib.sha256(ascii((namespace, output)).encode()).digest()


def to_events(namespace: str, items: Sequence[Item], history: Sequence[Event]) -> list[dict[str, Any]]:
    """Each but the user's is derived from its prompt, from this turn's recalls, and from what it draws on."""
    view = [shown for event in history for shown in _shown(event)]
    turn: list[str] = []
    for past in history:
        turn = [past.source_id] if past.speaker == "user" else turn + _recalled(past)
    events = []
    for item in items:
        event = _event(item)
        if item.get("role") == "user":
            turn = [event["source_id"]]
        elif recalled := _recalls.get(_key(namespace, item.get("output"))):
            event |= {"derived_from": recalled, "metadata": event["metadata"] | {"recall": True}}
            turn += recalled
        else:
            event["derived_from"] = turn + drawn_on(event["text"], view)
        if "speaker" in event:
            view.append(Shown(event["text"], [event["source_id"]]))
        events.append(event)
    _tie(
        [
            *((to_item(e), {"source_id": e.source_id, "metadata": {}}) for e in history),
            *zip(items, events, strict=True),
        ]
    )
    return events


def to_copies(items: Sequence[Item], history: Sequence[Event]) -> list[dict[str, Any]]:
    """What compaction keeps is the session's alone. It is not searchable, and goes with its original."""
    view = [shown for event in history for shown in _shown(event)]
    originals = {said(to_item(e)): e.source_id if e.speaker else e.metadata.get(ORIGINAL) for e in history}
    copies = []
    for item in items:
        copy = _unsearchable(_encoded(item))
        if original := originals.get(said(item)):
            copy["metadata"][ORIGINAL] = original
        copies.append(copy | {"derived_from": [original] if original else drawn_on(copy["text"], view)})
    _tie(list(zip(items, copies, strict=True)))
    return copies


def to_item(event: Event, original: Event | None = None) -> Any:
    """As it was added, unless the message has been corrected since."""
    item, message = json.loads(event.metadata.get("item", event.text)), original or event
    is_corrected = message.speaker and message.text != said(item)
    return {"role": item["role"], "content": message.text} if is_corrected else item


def mended(events: Sequence[Event], missing: set[str], originals: Mapping[str, Event]) -> Iterator[Any]:
    """The items, less those that lost their other half to a forget, and the copies of what has ended."""
    for event in events:
        original = event.metadata.get(ORIGINAL)
        if original and original not in originals:
            continue
        item = to_item(event, originals.get(original or ""))
        if event.metadata.get(NEEDS) not in missing:
            yield item
        elif item.get("type") != "reasoning" and "output" not in item:
            yield {key: value for key, value in item.items() if key != "id"}


def said(item: Item) -> str:
    if item.get("type", "message") != "message" or item.get("role") not in ("user", "assistant"):
        return ""
    content = item.get("content")
    parts = content if isinstance(content, list | tuple) else [{"text": content}]
    texts = (part.get("text") or part.get("refusal") for part in parts if isinstance(part, Mapping))
    return storable("\n".join(text for text in texts if isinstance(text, str)))


def _shown(event: Event) -> list[Shown]:
    """Other items are left out: all share the words of their JSON, so each would seem to repeat the last."""
    if event.speaker:
        return [Shown(event.text, [event.source_id])]
    text = event.text if _recalled(event) else said(to_item(event))
    return [Shown(text, event.derived_from)] if text else []


def _recalled(event: Event) -> list[str]:
    return list(event.derived_from) if event.metadata.get("recall") else []


def _tie(stored: list[tuple[Item, dict[str, Any]]]) -> None:
    """An output needs its call. OpenAI's reasoning and the item after it need each other."""
    calls: dict[str, str] = {}
    for item, event in stored:
        if isinstance(call := item.get("call_id"), str):
            if "output" not in item:
                calls[call] = event["source_id"]
            elif call in calls:
                event["metadata"][NEEDS] = calls[call]
    for (item, event), (following, next_event) in pairwise(stored):
        if str(item.get("id")).startswith("rs_") and following.get("role") != "user":
            event["metadata"][NEEDS] = next_event["source_id"]
            next_event["metadata"][NEEDS] = event["source_id"]


def _encoded(item: Item) -> str:
    # The escape that stands for half an emoji is also JSON's, so even that comes back.
    return json.dumps(item, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _unsearchable(encoded: str) -> dict[str, Any]:
    return {"source_id": new_source_id(), "text": encoded, "searchable": False, "metadata": dict(OURS)}


def _event(item: Item) -> dict[str, Any]:
    encoded, text = _encoded(item), said(item)
    metadata = {**OURS, "item": encoded}
    if text.strip() and len(json.dumps(metadata, ensure_ascii=False)) <= MAX_METADATA_CHARACTERS - 100:
        return {"source_id": new_source_id(), "text": text, "speaker": item["role"], "metadata": metadata}
    return _unsearchable(encoded)
