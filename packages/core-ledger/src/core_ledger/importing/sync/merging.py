"""The three-way merge of one event: what the file said then, what it says now, and what the user has done."""

from collections.abc import Collection
from datetime import UTC, date, datetime, tzinfo

from core_ledger import Event
from core_ledger._text.notes import under_heading

from .._model import Message
from .likeness import is_masked, masked_like
from .naming import instant
from .target import ALIAS_KEY, UNDATED, Fields


def event_fields(message: Message, source_id: str) -> Fields:
    return {
        "source_id": source_id,
        "text": message.text,
        "speaker": message.speaker,
        "session": message.session,
        "occurred_at": message.time or (None if message.recorded_at else UNDATED),
        "recorded_at": message.recorded_at,
        "metadata": message.metadata | {ALIAS_KEY: message.alias} if message.alias else message.metadata,
        "claims": message.claims or None,
    } | ({"expires_at": message.expires_at} if message.expires_at else {})


def merged(
    then: Event, now: Message, latest: Event, zone: tzinfo, owned: Collection[str] = ()
) -> Fields | None:
    """The next version, if one is due. The file decides each field that the user has not changed.

    `owned` are the metadata keys that go when the file no longer gives them.
    """
    old, current, new = then.to_mapping(), latest.to_mapping(), event_fields(now, latest.source_id)
    changes = {
        key: new[key]
        for key in ("text", "speaker", "session")
        if current.get(key) == old.get(key) != new[key] and not is_masked(old.get(key), new[key])
    }
    if current["occurred_at"] == old["occurred_at"] and not is_at(latest, now.time, zone):
        changes["occurred_at"] = new["occurred_at"]
    metadata = dict(latest.metadata)
    for key in (*new["metadata"], *owned):
        stored = latest.metadata.get(key)
        if stored == then.metadata.get(key) and not is_masked(stored, new["metadata"].get(key)):
            metadata[key] = new["metadata"].get(key)
            if key not in new["metadata"]:
                del metadata[key]
    if metadata != latest.metadata:
        changes["metadata"] = metadata
    if changes and now.expires_at and latest.expires_at == then.expires_at:
        changes["expires_at"] = now.expires_at
    return after(latest, changes) if changes else None


def edited(now: Message, latest: Event, owned: Collection[str] = ()) -> Fields:
    """New words in the file are newer than any correction. A pin or an expiry stays."""
    new = event_fields(now, latest.source_id)
    kept = {key: value for key, value in latest.metadata.items() if key not in (*owned, ALIAS_KEY)}
    return after(latest, new | {"metadata": kept | new["metadata"]})


def after(latest: Event, changes: Fields) -> Fields:
    """The version after `latest`, which is refused if another came between."""
    fields = latest.to_mapping()
    text = changes.get("text", latest.text)
    text = text if text == latest.text else masked_like(latest.text, text)
    for key in ("version", "recorded_at", "claims"):
        fields.pop(key, None)
    if claims := under_heading(latest.claims, latest.text, text):
        fields["claims"] = [claim.to_json() for claim in claims]
    changes = {key: value for key, value in changes.items() if key != "claims" or value}
    return fields | changes | {"text": text, "if_version": latest.version}


def retirement(latest: Event) -> Fields:
    return {"source_id": latest.source_id, "retired": True, "if_version": latest.version}


def has_expired(event: Event) -> bool:
    return event.expires_at is not None and event.expires_at <= datetime.now(UTC)


def is_at(event: Event, time: date | None, zone: tzinfo) -> bool:
    """To the second, as exports differ in precision."""
    if time is None or event.day is None:
        return time is None and event.day is None
    moments = (instant(time, each) for each in (UTC, zone))
    return any(each and int(each.timestamp()) == int(event.occurred_at.timestamp()) for each in moments)
