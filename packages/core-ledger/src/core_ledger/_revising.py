"""Changing part of an event. `Ledger.replace` carries no field over, but people and models expect that."""

from collections.abc import Mapping
from typing import Any

from core_ledger import ConflictError, InvalidInputError, Ledger, NotFoundError
from core_ledger._base.local_time import LocalTime


def revise(
    ledger: Ledger,
    namespace: str,
    source_id: str,
    time: LocalTime,
    *,
    if_version: int | None,
    occurred_at: str | None,
    expires_at: str | None,
    metadata: Mapping[str, Any] | None,
    **others: Any,
) -> int:
    """Store the next version, in which what is None stays as it was, and return its number.

    A new text drops the old one's time and claims. Metadata is merged, and a value of None removes its key.
    """
    changes = {"occurred_at": time.read(occurred_at), **others}
    changes = {key: value for key, value in changes.items() if value is not None}
    if expires_at is not None:
        changes["expires_at"] = time.expiry(expires_at)
    if not (changes or metadata):
        raise InvalidInputError("there is nothing to change; give a new text, or another field")
    if not changes.get("text", "-").strip():
        raise InvalidInputError("the new text is empty; to delete an event, forget it")
    while True:
        kept, version = _kept(ledger, namespace, source_id, has_new_text="text" in changes)
        fields = {**kept, **changes, "recorded_at": time.now()}
        fields["metadata"] = kept.get("metadata", {}) | dict(metadata or {})
        for key in [key for key, value in (metadata or {}).items() if value is None]:
            del fields["metadata"][key]
        try:
            expected = version if if_version is None else if_version
            return ledger.replace(namespace, source_id, if_version=expected, **fields)
        except ConflictError:
            if if_version is not None:
                raise


def _kept(ledger: Ledger, namespace: str, source_id: str, has_new_text: bool) -> tuple[dict[str, Any], int]:
    try:
        event = ledger.expand(namespace, source_id)
    except NotFoundError:
        if not has_new_text:
            raise
        return {}, 0
    dropped = {"source_id", "version", *(("occurred_at", "claims") if has_new_text else ())}
    return {key: value for key, value in event.to_mapping().items() if key not in dropped}, event.version
