"""A server's answer, whole or streamed, in the spellings that servers use."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from core_ledger.llm._errors import ModelError, ReplyError
from core_ledger.llm._thoughts import Speech

Message = dict[str, Any]

_OUT_OF_TOKENS = re.compile("length|max_tokens", re.IGNORECASE)
_STOPPED = re.compile("filter|safety|recitation|error|abort|insufficient|malformed", re.IGNORECASE)
_IN_PIECES = {"content", "refusal", "reasoning_content", "reasoning", "arguments", "text", "summary"}
"""The fields that a stream gives a piece at a time. Any other comes whole, and may come again."""


@dataclass(frozen=True)
class Answer:
    message: Message
    """As it came, to be sent back: servers check their own reasoning and signatures in it."""
    text: str
    calls: list[Message]


def read_answer(completion: Any) -> Answer:
    """Only an answer that the model finished."""
    speech = Speech()
    try:
        choice = completion["choices"][0]
        _require_finished(str(choice.get("finish_reason")))
        message = choice["message"] | {"role": "assistant"}
        speech.feed(_text_of(message), last=True)
        calls = [_sendable(call, place) for place, call in enumerate(message.get("tool_calls") or ())]
    except (LookupError, TypeError, AttributeError):
        raise ModelError(f"the server's answer is not a chat completion: {completion!r:.300}") from None
    if speech.stopped_in_thought:
        raise ReplyError("the model stopped in the middle of a thought; raise max_tokens")
    if not calls and not speech.text:
        raise ReplyError(f"the model gave an empty reply (finish_reason {choice.get('finish_reason')!r:.40})")
    return Answer(message | {"tool_calls": calls}, speech.text, calls)


def _require_finished(reason: str) -> None:
    if _OUT_OF_TOKENS.search(reason):
        raise ReplyError(
            f"the reply was cut off (finish_reason {reason!r:.40}); raise max_tokens or the server's "
            "context size, or shorten the request"
        )
    if _STOPPED.search(reason):
        raise ReplyError(
            f"the server stopped the reply (finish_reason {reason!r:.40}); try again, or in other words"
        )


def _text_of(message: Message) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    return "".join(part[kind] for part in content if (kind := part["type"]) in ("text", "refusal"))


def _sendable(call: Message, place: int) -> Message:
    """The call, with what some servers leave out and all require."""
    arguments = call["function"].get("arguments") or "{}"
    function = call["function"] | {
        "name": str(call["function"]["name"]),
        "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
    }
    return call | {"id": call.get("id") or f"call_{place}", "type": "function", "function": function}


class Stream:
    """Joins chunks into the completion that they stand for, passing on its text as it comes."""

    def __init__(self, on_text: Callable[[str], object]) -> None:
        self.has_spoken = False
        self._on_text = on_text
        self._speech = Speech()
        self._message: Message = {}
        self._finish_reason = self._usage = None

    def add(self, chunk: Any) -> None:
        try:
            self._usage = chunk.get("usage") or self._usage
            for choice in chunk.get("choices") or ():
                if not choice.get("index"):
                    delta = choice.get("delta") or {}
                    self._finish_reason = choice.get("finish_reason") or self._finish_reason
                    _merge(self._message, delta)
                    self._say(self._speech.feed(_text_of(delta)))
        except (LookupError, TypeError, AttributeError):
            raise ModelError(f"the server's stream is not a chat completion: {chunk!r:.300}") from None

    def completion(self) -> Message:
        if not self._finish_reason:
            raise ConnectionError("the stream ended before the reply did")
        self._say(self._speech.feed("", last=True))
        for call in self._message.get("tool_calls") or ():
            call.pop("index", None)
        choice = {"message": self._message, "finish_reason": self._finish_reason}
        return {"choices": [choice], "usage": self._usage}

    def _say(self, text: str) -> None:
        if text:
            self.has_spoken = True
            self._on_text(text)


def _merge(whole: Message, delta: Message) -> None:
    for key, new in delta.items():
        old = whole.get(key)
        if key == "content" and old and new and isinstance(old, list) != isinstance(new, list):
            old, new = ([{"type": "text", "text": x}] if isinstance(x, str) else x for x in (old, new))
        if isinstance(new, list):
            whole[key] = old = old or []
            for item in new:
                if (begun := _continued(old, item)) is None:
                    old.append(item)
                else:
                    _merge(begun, item)
        elif isinstance(old, dict) and isinstance(new, dict):
            _merge(old, new)
        elif key in _IN_PIECES and isinstance(old, str) and isinstance(new, str):
            whole[key] = old + new
        elif new or old is None:
            whole[key] = new


def _continued(items: list[Message], piece: Any) -> Message | None:
    """The item that `piece` adds to. Gemini numbers no call, or gives each the number 0."""
    if not isinstance(piece, dict):
        return None
    index = piece.get("index")
    if index is None and not piece.get("id") and (piece.get("function") or {}).get("name"):
        return None
    for item in items[-1:] if index is None else reversed(items):
        same = all(piece[key] == item[key] for key in ("id", "type") if piece.get(key) and item.get(key))
        if same and index in (None, item.get("index")):
            return item
    return None
