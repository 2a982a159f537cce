"""The messages of a turn's requests, and what gives way when they would pass their bound."""

import json
from bisect import bisect_left
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

from core_ledger.llm.chat import Answer, Message
from core_runtime._bounder import STORED_NAME, ToolResult
from core_runtime._dialogue import ToolCall
from core_runtime._errors import ResponderError
from core_runtime._prompt import Prompt

_RECENT_CHARACTERS = 2000
"""An earlier message, or an earlier call's arguments, is cut to this; the ledger has the whole message."""
_LEAST_ARGUMENTS = 200
_ADDED_LATER = 400
"""Room for the fields that the endpoint adds."""
_INTERRUPTED = (
    "An earlier attempt at this turn was interrupted after these tool calls. Do not repeat one that ran. "
    "Check, or ask, before you repeat one that may have run."
)


@dataclass(frozen=True, eq=False)
class _Result:
    """A result's forms, each no longer than the last."""

    whole: str
    preview: str
    least: str

    def shown(self, given_up: Container["_Step"]) -> str:
        if (self, "preview") in given_up:
            return self.least
        return self.preview if (self, "whole") in given_up else self.whole


_Step = tuple[_Result | int, str]
"""A form of a result, or an earlier turn, that a request can do without."""


class Transcript:
    """Earlier turns' calls are told as text: a server would want its own signatures on real ones."""

    def __init__(self, prompt: Prompt, instructions: str, bound: int) -> None:
        self._prompt = prompt
        self._instructions = instructions
        self._bound = self._aim = bound
        self._last_size: int | None = None
        """Of the last request, if it could have been smaller."""
        self._has_stored_result = False
        self._earlier = {
            exchange.turn: [self._told(call) for call in exchange.tool_calls] for exchange in prompt.dialogue
        }
        self._interrupted = [self._told(call) for call in prompt.interrupted_calls]
        self._handed = [self._told(ToolCall(result.tool, "", result)) for result in prompt.tool_results]
        self._rounds: list[tuple[Answer, list[_Result]]] = []

    def add_round(self, answer: Answer, results: Iterable[ToolResult]) -> None:
        self._rounds.append((answer, [self._forms(result) for result in results]))

    def request(self, body: Callable[[bool], Message]) -> Message:
        """The fullest request that fits. `body(previews)` gives its other fields."""
        steps, always = self._steps()

        def after(count: int) -> Message:
            given_up = {*always, *steps[:count]}
            previews = self._has_stored_result or any(
                isinstance(what, _Result) and what.preview != what.whole for what, _ in given_up
            )
            return body(previews) | {"messages": self._messages(given_up)}

        def fits(count: int) -> bool:
            return _size(after(count)) <= self._aim

        count = 0 if fits(0) else bisect_left(range(len(steps) + 1), True, lo=1, key=fits)
        request = after(count)
        self._last_size = _size(request) if count < len(steps) else None
        if _size(request) > self._bound:
            raise ResponderError(
                f"the request needs {_size(request):,} characters even without tool results and earlier "
                f"turns; raise max_request_characters ({self._bound:,}), or pass long input as a tool result"
            )
        return request

    def shrink(self) -> bool:
        """Aim at half the last request from now on. False if it could not be smaller."""
        if self._last_size:
            self._aim = self._last_size // 2
        return self._last_size is not None

    def _steps(self) -> tuple[list[_Step], list[_Step]]:
        """What to give up, in order; and what is never shown: a whole result from before the last turn."""
        earlier = [result for results in self._earlier.values() for result in results]
        last_turn = next(reversed(self._earlier.values()), [])
        own = [*self._interrupted, *self._handed, *(r for _, results in self._rounds for r in results)]
        steps: list[_Step] = [
            *((result, "whole") for result in [*last_turn, *own[:-1]]),
            *((result, "preview") for result in earlier),
            *((result, "whole") for result in own[-1:]),
            *((turn, "turn") for turn in self._earlier),
            *((result, "preview") for result in own),
            *((result, "least") for result in [*self._handed, *self._interrupted]),
        ]
        return steps, [(result, "whole") for result in earlier[: len(earlier) - len(last_turn)]]

    def _messages(self, given_up: Container[_Step]) -> list[Message]:
        prompt = self._prompt

        def user(results: list[str], speaker: str, text: str) -> Message:
            # The capsule names its speakers, so the model must know which of them "I" is.
            said = text if speaker == "user" else f"{speaker}: {text}"
            return {"role": "user", "content": "\n\n".join([*results, said])}

        def shown(results: list[_Result]) -> list[str]:
            kept = [result.shown(given_up) for result in results if (result, "least") not in given_up]
            lost = len(results) - len(kept)
            return [f"[{lost} tool calls are left out for lack of room.]", *kept] if lost else kept

        memory = prompt.capsule.text or "(none)"
        system = f"{self._instructions}\n\nThe time is {prompt.at}.\n\nMemory:\n{memory}"
        messages = [{"role": "system", "content": system}]
        for exchange in prompt.dialogue:
            if (exchange.turn, "turn") not in given_up:
                text, reply = exchange.text, exchange.reply or "[removed]"
                results = shown(self._earlier[exchange.turn])
                messages.append(user(results, exchange.speaker, text[:_RECENT_CHARACTERS]))
                messages.append({"role": "assistant", "content": reply[:_RECENT_CHARACTERS]})
        warning = [_INTERRUPTED] if self._interrupted else []
        told = [*shown(self._handed), *warning, *shown(self._interrupted)]
        messages.append(user(told, prompt.speaker, prompt.text))
        for answer, outputs in self._rounds:
            messages.append(answer.message)
            for call, output in zip(answer.calls, shown(outputs), strict=True):
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
        return messages

    def _forms(self, result: ToolResult) -> _Result:
        self._has_stored_result |= result.path is not None
        preview = self._prompt.tools.preview(result)
        name = STORED_NAME.search(preview) if result.path or preview != result.text else None
        least = f"[Left out for lack of room{f'; stored at {name[0]}' if name else ''}.]"
        return _Result(result.text, preview, min(preview, least, key=len))

    def _told(self, call: ToolCall) -> _Result:
        def named(most: int) -> str:
            arguments = call.arguments[:most] + ("..." if len(call.arguments) > most else "")
            return f"tool {json.dumps(call.tool)}" + (f", called with {arguments}," if arguments else "")

        if call.result is None:
            full, least = (
                f"The {named(most)} may have run: it began, and its result is unknown."
                for most in (_RECENT_CHARACTERS, _LEAST_ARGUMENTS)
            )
            return _Result(full, full, least)
        forms = self._forms(call.result)
        full, least = (
            f"The {named(most)} ran. Its result:\n" for most in (_RECENT_CHARACTERS, _LEAST_ARGUMENTS)
        )
        return _Result(full + forms.whole, full + forms.preview, least + forms.least)


def _size(request: Message) -> int:
    return len(json.dumps(request, ensure_ascii=False)) + _ADDED_LATER
