"""The part of a turn that writes nothing: move the field, recall, and ask the responder."""

import inspect
from dataclasses import dataclass

from core_ledger import Capsule
from core_runtime import _field
from core_runtime._canonical import digest
from core_runtime._checkpoints import Document
from core_runtime._checks import require_text
from core_runtime._errors import CoreRuntimeError, InputError, ResponderError
from core_runtime._extractive import quote_capsule
from core_runtime._journal import Record
from core_runtime._prompt import Prompt, Reply, Responder, Usage
from core_runtime._store import Store
from core_runtime._tools import Toolbox
from core_runtime._waiting import Waiter

LIKE_TURNS = 3
MAX_REPLY = 10_000_000


@dataclass(frozen=True)
class Turn:
    number: int
    """From 1."""
    at: str
    reply: str
    capsule: Capsule
    trace_hash: str
    like_turns: tuple[int, ...]
    """The earlier turns whose field was most like this one's. They do not enter the capsule."""
    usage: Usage | None = None
    """The sum over the turn's requests; None if the responder reported none."""


@dataclass(frozen=True)
class Draft:
    record: Record
    """All of the turn's record but the reply."""
    field: _field.Versor
    capsule: Capsule

    def committed(self, record: Record, usage: Usage | None) -> Turn:
        reply, like = record["reply"]["text"], tuple(record["like"])
        return Turn(record["turn"], record["at"], reply, self.capsule, record["trace"], like, usage)


def prepare(store: Store, heard: Document, at: str, budget: int) -> Draft:
    drift = _field.drift_after(store.state.drift, heard["text"])
    field = _field.field_at(store.state.anchor, drift)
    like = _field.like_turns(store.vault, field, LIKE_TURNS, store.journal.forgotten)
    capsule = store.memory.capsule(store.dialogue.query_for(heard["text"]), at, budget)
    record = {
        "kind": "turn",
        "turn": store.journal.turn_count + 1,
        "at": at,
        "input": heard,
        "drift": drift,
        "field": _field.field_hash(field),
        "like": like,
        "budget": budget,
        "capsule": digest(capsule.text),
        "shown": list(dict.fromkeys(item.source_id for item in capsule.items)),
    }
    return Draft(record, field, capsule)


def respond(
    responder: Responder, draft: Draft, store: Store, tools: Toolbox, waiter: Waiter
) -> tuple[Record, Usage | None]:
    """The turn's whole record, and its cost, which stays out of the trace hash."""
    usages: list[Usage] = []
    record, dialogue = draft.record, store.dialogue
    prompt = Prompt(
        text=record["input"]["text"],
        speaker=record["input"]["speaker"],
        at=record["at"],
        capsule=draft.capsule,
        dialogue=dialogue.exchanges,
        referents=dialogue.referents,
        tool_results=dialogue.handed,
        tools=tools,
        interrupted_calls=dialogue.interrupted,
        on_text=waiter.say if waiter.streams else None,
        add_usage=usages.append,
    )
    try:
        answer = responder(prompt)
        reply = _checked(waiter.wait(answer) if inspect.isawaitable(answer) else answer)
        waiter.say("" if waiter.has_spoken else reply["text"])
    except CoreRuntimeError:
        raise
    except Exception as error:
        raise ResponderError(f"the responder raised {type(error).__name__}: {error}") from error
    waiter.check()
    record = record | {
        "reply": reply,
        "echo": reply["quotes"] is not None,
        "default_responder": responder is quote_capsule,
    }
    return record, sum(usages, Usage()) if usages else None


def _checked(answer: str | Reply) -> Document:
    reply = answer if isinstance(answer, Reply) else Reply(answer)
    try:
        text = require_text("the responder's reply", reply.text, MAX_REPLY)
        if reply.quotes is None:
            return {"text": text, "quotes": None}
        if not isinstance(reply.quotes, tuple | list):
            raise InputError("a reply's quotes must be a tuple of source ids")
        return {
            "text": text,
            "quotes": [require_text("a quoted source id", id_, 1000) for id_ in reply.quotes],
        }
    except InputError as error:
        raise ResponderError(str(error)) from None
