"""Checks a life against its own record, with no model.

Verifying needs only what was recorded, so it holds in every later release. Deriving the turns again runs
today's code, whose ranking or wording may have improved, so its findings are reported apart.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from core_ledger import Ledger
from core_runtime import _field
from core_runtime._bounder import Bounder
from core_runtime._canonical import digest
from core_runtime._checkpoints import damaged
from core_runtime._dialogue import Dialogue
from core_runtime._errors import InputError
from core_runtime._extractive import answer
from core_runtime._journal import SEALED, Record, part
from core_runtime._lock import lock_folder
from core_runtime._memory import Memory
from core_runtime._state import State
from core_runtime._store import Store, is_new, store_errors
from core_runtime._turn import LIKE_TURNS
from core_vault import Vault


@dataclass(frozen=True)
class Replay:
    """What was verified. Damage is raised, never returned."""

    turns: int
    tool_results: int
    trace_hash: str | None
    redacted_turns: tuple[int, ...]
    redacted_replies: tuple[int, ...]
    """Other turns, whose replies had repeated a forgotten one."""
    rederived: int
    """How many turns were derived again. Those that could have seen forgotten text cannot be."""
    differences: dict[int, tuple[str, ...]]
    """By turn, what today's code derives otherwise: "field", "like_turns", "capsule" or "reply"."""
    tool_calls: int
    """How many were journalled before they ran. Replay runs none."""
    unfinished_calls: tuple[tuple[int, str], ...]
    """The turn and the tool of each one that has no result, and so may have run."""


def require_life(folder: Path) -> None:
    if not folder.is_dir() or is_new(folder):
        raise InputError(f"{folder} is not a state folder; check the path")


def replay(
    path: str | os.PathLike[str],
    *,
    rederive: bool = True,
    embedder: Any = None,
    on_turn: Callable[[int, int], object] | None = None,
) -> Replay:
    """Verify the chain, and the ledger, vault and stored results against it; then derive each turn again.

    `embedder` is the one that the life was opened with. `on_turn(done, total)` follows the derivation.
    """
    folder = Path(path).expanduser().resolve()
    require_life(folder)
    open_ledger = partial(Ledger.open, embedder=embedder)
    unlock = lock_folder(folder)
    try:
        with store_errors(folder), closing(Store(folder, None, open_ledger, None, None)) as store:
            audit = _Audit(store)
            with open_ledger(":memory:") as scratch:
                again = _Rederivation(Memory(scratch, store.state.namespace), store.state)
                for record in store.journal.records() if rederive else ():
                    again.add(record)
                    if on_turn and record["kind"] == "turn":
                        on_turn(record["turn"], store.journal.turn_count)
            return Replay(
                turns=store.journal.turn_count,
                tool_results=audit.tool_results,
                trace_hash=store.journal.head,
                redacted_turns=tuple(sorted(store.journal.forgotten)),
                redacted_replies=tuple(audit.redacted_replies),
                rederived=again.count,
                differences=again.differences,
                tool_calls=audit.tool_calls,
                unfinished_calls=tuple(audit.unfinished.values()),
            )
    finally:
        unlock()


def _redactions(record: Record) -> set[tuple[str, str]]:
    return {(record["trace"], name) for name in SEALED if isinstance(record.get(name), str)}


def _named_by(forget: Record) -> Iterable[tuple[str, str]]:
    return ((trace, name) for trace, names in forget["parts"].items() for name in names)


class _Audit:
    """Reading the records checks the chain; this checks that every other store agrees with them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.tool_results = self.tool_calls = 0
        self.unfinished: dict[str, tuple[int, str]] = {}
        self.redacted_replies: list[int] = []
        store.ledger.verify()
        unexplained: set[tuple[str, str]] = set()
        for record in store.journal.records():
            unexplained |= _redactions(record)
            if record["kind"] == "turn":
                self._check_turn(record)
            elif record["kind"] == "forget":
                unexplained.difference_update(_named_by(record))
            elif record["kind"] == "call":
                self.tool_calls += 1
                self.unfinished[record["trace"]] = record["turn"], record["tool"]
            else:
                self._check_result(record)
        if unexplained:
            raise damaged(store.journal.path, "has lost text that no `forget` accounts for")
        bounder = Bounder(store.folder)
        for name in store.journal.stored:
            bounder.locate(name)

    def _check_result(self, record: Record) -> None:
        self.tool_results += 1
        if "of" in record and self.unfinished.pop(record["of"], [None])[0] != record["turn"]:
            raise damaged(self._store.journal.path, f"has a result without its call in turn {record['turn']}")

    def _check_turn(self, record: Record) -> None:
        store, turn = self._store, record["turn"]
        if not store.memory.holds_exactly(record):
            raise damaged(store.folder, f"has a ledger that disagrees with its journal about turn {turn}")
        field = _field.field_at(store.state.anchor, record["drift"])
        if _field.field_hash(field) != record["field"] or not np.array_equal(
            store.vault.vector(turn - 1), field.astype(np.float32)
        ):
            raise damaged(store.folder, f"has a vault that disagrees with its journal about turn {turn}")
        if part(record, "input") and not part(record, "reply"):
            self.redacted_replies.append(turn)


class _Rederivation:
    """Lives the recorded inputs again on a scratch ledger and vault, going on from what was recorded."""

    def __init__(self, memory: Memory, state: State) -> None:
        self.count = 0
        self.differences: dict[int, tuple[str, ...]] = {}
        self._memory = memory
        self._anchor = state.anchor
        self._drift = list(_field.AT_REST)
        self._vault = Vault(_field.BLADES, "cga", promote_exact=False)
        self._dialogue = Dialogue(Path())
        self._forgotten: set[int] = set()
        self._lost: set[tuple[str, str]] = set()
        """Text that the life still had at this point, and has forgotten since."""

    def add(self, record: Record) -> None:
        if record["kind"] == "forget":
            self._forgotten.add(record["turn"])
            self._lost.difference_update(_named_by(record))
        elif record["kind"] == "turn":
            self._lost |= _redactions(record)
            if not self._lost:
                self._compare(record)
            self._drift = record["drift"]
            self._vault.store(_field.field_at(self._anchor, self._drift))
            self._memory.remember(record)
            self._dialogue.add(record)

    def _compare(self, record: Record) -> None:
        text = record["input"]["text"]
        field = _field.field_at(self._anchor, _field.drift_after(self._drift, text))
        capsule = self._memory.capsule(self._dialogue.query_for(text), record["at"], record["budget"])
        reply = partial(answer, text, record["input"]["speaker"], self._dialogue.referents, capsule)
        agrees = {
            "field": _field.field_hash(field) == record["field"],
            "like_turns": _field.like_turns(self._vault, field, LIKE_TURNS, self._forgotten)
            == record["like"],
            "capsule": digest(capsule.text) == record["capsule"],
            "reply": not record["default_responder"] or reply().text == record["reply"]["text"],
        }
        self.count += 1
        if differing := tuple(name for name, same in agrees.items() if not same):
            self.differences[record["turn"]] = differing
