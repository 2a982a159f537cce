"""How turns are kept in the ledger.

Echoes, and the bare questions that they answer, are remembered in a namespace of their own. They say
nothing new, and in the main one they would outrank the evidence that they repeat.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from core_ledger import Capsule, Claim, Ledger, NotFoundError
from core_runtime._canonical import encode
from core_runtime._checkpoints import Document
from core_runtime._errors import InputError
from core_runtime._journal import Record, part
from core_runtime._words import statements

_SIDES = ("input", "reply")


def source_id(turn: int, side: str) -> str:
    return f"turn/{turn}" if side == "input" else f"turn/{turn}/reply"


def is_reply(source: str) -> bool:
    return source.endswith("/reply")


def encode_claims(claims: Iterable[Claim]) -> list[Document]:
    listed = list(claims) if isinstance(claims, Iterable) else [None]
    if not all(isinstance(claim, Claim) for claim in listed):
        raise InputError("claims must be a list of core_ledger.Claim")
    try:
        documents = [
            claim.to_json() | ({} if claim.quote is None else {"quote": claim.quote})
            for claim in listed
            if claim
        ]
        encode(documents)
    except (TypeError, ValueError) as error:
        raise InputError(f"a claim cannot be stored: {error}") from None
    return documents


class Memory:
    def __init__(self, ledger: Ledger, namespace: str) -> None:
        self._ledger = ledger
        self._evidence = namespace
        self._echoes = f"{namespace}/echoes"
        self._namespaces = (self._evidence, self._echoes)
        self._checked: set[str] = set()

    def capsule(self, query: str, at: str, budget: int) -> Capsule:
        """Recall checks no digest, and a seal cannot know of damage done while the ledger was open."""
        capsule = self._ledger.recall(self._evidence, query, budget, now=at)
        for source in {item.source_id for item in capsule.items} - self._checked:
            self._ledger.expand(self._evidence, source)
            self._checked.add(source)
        return capsule

    def remember(self, record: Record) -> None:
        """Store the sides of a turn that are not redacted."""
        events: dict[str, list[Document]] = {}
        for side in _SIDES:
            if said := part(record, side):
                informs = side == "input" and (said["claims"] or statements(said["text"]))
                namespace = self._echoes if record["echo"] and not informs else self._evidence
                events.setdefault(namespace, []).append(_event(record, side, said))
        for namespace, batch in events.items():
            self._ledger.remember_many(namespace, batch)

    def holds_exactly(self, record: Record) -> bool:
        """Whether the ledger has each side of the turn as recorded, and none that is redacted."""
        for side in _SIDES:
            stored = []
            for namespace in self._namespaces:
                with suppress(NotFoundError):
                    stored.append(self._ledger.expand(namespace, source_id(record["turn"], side)).text)
            if stored != ([said["text"]] if (said := part(record, side)) else []):
                return False
        return True

    def forget(self, source_ids: Sequence[str]) -> None:
        for namespace in self._namespaces:
            self._ledger.forget(namespace, source_id=source_ids)

    def mark(self) -> list[int]:
        return [self._ledger.mark(namespace) for namespace in self._namespaces]

    def rollback(self, mark: Sequence[int], turn: int) -> None:
        """Undo the uncommitted `turn`. Only `forget` promises to leave no byte of it in the file."""
        self.forget([source_id(turn, side) for side in _SIDES])
        for namespace, reached in zip(self._namespaces, mark, strict=True):
            self._ledger.rollback(namespace, reached)


def _event(record: Record, side: str, said: Document) -> Document:
    return {
        "source_id": source_id(record["turn"], side),
        "text": said["text"],
        "speaker": said.get("speaker", "assistant"),
        "claims": said.get("claims"),
        "session": record["at"][:10],
        "occurred_at": record["at"],
        "recorded_at": record["at"],
    }
