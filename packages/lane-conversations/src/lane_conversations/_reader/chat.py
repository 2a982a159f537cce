"""Asks an OpenAI-compatible chat endpoint, through the `openai` package."""

import json
import os
import re
import time
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from urllib.parse import urlsplit, urlunsplit

from core_lanes import UsageError
from lane_conversations._reader.completions import Completion, Usage
from lane_conversations._settings import Endpoint

if TYPE_CHECKING:
    import openai

RETRY_WAITS = (1.0, 4.0, 15.0)
ROOM_FOR_WORDS, ROOM_FOR_THOUGHTS = 256, 8192
"""Tokens added to the limit once a reply is cut off. A model that only rambles must not run for minutes."""

_LONGEST_WAIT = 120
_PATH = "/chat/completions"
_LIMITS = ("max_tokens", "max_completion_tokens")
_SENT_HEADERS = ("host", "accept", "accept-encoding", "content-length", "content-type", "user-agent")
_RESUME = "--resume keeps the finished cases."
_UNSUPPORTED = re.compile(r"unsupported|not support|deprecated|only 1 is allowed", re.IGNORECASE)
_LIMIT_REACHED = re.compile(r"output limit was reached", re.IGNORECASE)
# A lane may not import the ledger, so a test holds this list equal to the one in core_ledger.llm.
TOO_LONG = (
    r"context[ _](?:length|size|window)|maximum (?:model|prompt) length|model token limit|input token count"
    r"|(?:prompt|input|messages?|request)(?: is| are)? too (?:long|large)|string_above_max_length"
    r"|reduce the length"
)
# The only faults that belong to one prompt: it is too long, or a filter stopped it.
_PROMPT_REFUSED = re.compile(
    rf"{TOO_LONG}|content[ _](?:filter|policy|management|exists risk)|invalid_prompt|data_inspection_failed",
    re.IGNORECASE,
)


class PromptRefusedError(UsageError):
    """The endpoint works, but gave no whole reply to this prompt."""


class Reply(NamedTuple):
    text: str
    prompt_tokens: int | None
    completion_tokens: int | None


class Chat:
    """`role` is "reader" or "judge": it names the setting in errors, and the variable that holds the key.

    A request starts in the form that llama.cpp, vLLM and Ollama all honour, and changes as the server asks.
    """

    def __init__(self, endpoint: Endpoint, role: str) -> None:
        import openai  # Slow to import, and most runs have no reader.

        self._endpoint, self._role = endpoint, role
        self._key_variable = f"CORE_LANES_{role.upper()}_KEY"
        self._key = os.environ.get(self._key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{self._key_variable} holds characters that no API key has; set it again")
        url = urlsplit(str(endpoint.url))
        base = url.path.rstrip("/").removesuffix(_PATH)
        self._name = f"the {role} at {url.scheme}://{url.netloc.rpartition('@')[2]}{base}"  # No password.
        self._url = urlunsplit(url._replace(path=base + _PATH, fragment=""))
        self._has_password = bool(url.username or url.password)
        self._client = openai.OpenAI(
            api_key="unused",
            base_url=f"{url.scheme}://{url.netloc}",
            timeout=endpoint.timeout,
            max_retries=0,  # The package would also retry a lack of credit.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._own_headers_only]}
            ),
        )
        self._limit_is_set = any(name in endpoint.body for name in _LIMITS)
        self._limit_name = "max_tokens"
        self._room = 0
        self._takes_temperature = True

    @property
    def departures(self) -> list[str]:
        """How its requests have come to differ from the usual ones."""
        notes = [] if self._takes_temperature else [f"the {self._role} ran at its own temperature, not at 0"]
        if self._room:
            notes.append(f"the {self._role} had {self._room:,} more tokens than the task's limit for a reply")
        return notes

    def ask(self, prompt: str, *, max_tokens: int) -> Reply:
        """A whole reply. One that is cut off is asked for again with more room, and never returned."""
        import openai

        limited = True
        while True:
            body = self._body(prompt, max_tokens + self._room if limited else None)
            try:
                completion = self._parsed(self._post(body))
            except openai.APIStatusError as error:
                said = str(error.body) if error.status_code in (400, 422) else ""
                if self._adapt(body, said):
                    continue
                if limited and self._room and (_PROMPT_REFUSED.search(said) or self._limit_name in said):
                    limited = False  # The room may not fit the model's window, which is then the limit.
                    continue
                raise self._failure(error) from None
            if not completion.is_cut_off:
                break
            if not self._make_room(ROOM_FOR_THOUGHTS if completion.has_thought else ROOM_FOR_WORDS):
                raise self._cut_off()
        if not completion.text:
            raise PromptRefusedError(f"{self._name} gave no text")
        usage = completion.usage or Usage()
        return Reply(completion.text, usage.prompt_tokens, usage.completion_tokens)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def _body(self, prompt: str, limit: int | None) -> dict[str, Any]:
        body = {
            "model": self._endpoint.model,
            "messages": [{"role": "user", "content": prompt}],
            "temperature": 0,
            "max_tokens": None if self._limit_is_set else limit,
            **self._endpoint.body,
        }
        if not self._takes_temperature:
            del body["temperature"]
        names = {"max_tokens": self._limit_name}
        return {names.get(key, key): value for key, value in body.items() if value is not None}

    def _adapt(self, body: dict[str, Any], said: str) -> bool:
        """Whether the server's complaint has led to another request."""
        if _LIMIT_REACHED.search(said):
            if not self._make_room(ROOM_FOR_THOUGHTS):
                raise self._cut_off()
        elif _UNSUPPORTED.search(said) and "temperature" in body and "temperature" in said:
            self._takes_temperature = False
        elif _UNSUPPORTED.search(said) and "max_tokens" in body and "max_tokens" in said:
            self._limit_name = "max_completion_tokens"  # A reasoning model, whose thoughts count against it.
            self._make_room(ROOM_FOR_THOUGHTS)
        else:
            return False
        return True

    def _make_room(self, tokens: int) -> bool:
        if self._limit_is_set or tokens <= self._room:
            return False
        self._room = tokens
        return True

    def _post(self, body: object) -> bytes:
        import openai

        waits = iter(RETRY_WAITS)
        while True:
            wait = next(waits, None)
            try:
                return self._client.post(self._url, cast_to=bytes, body=body)
            except openai.APIStatusError as error:
                is_busy = error.status_code in (408, 429) or error.status_code >= 500
                if wait is None or not is_busy or "insufficient_quota" in str(error.body):
                    raise
                asked = error.response.headers.get("Retry-After", "")
                time.sleep(min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else wait)
            except openai.APIConnectionError as error:
                # When nothing is listening, waiting seldom changes that.
                if wait is None or type(error.__cause__).__name__ == "ConnectError":
                    raise UsageError(
                        f"cannot reach {self._name}: {str(error.__cause__ or '') or error}. Start it, or "
                        f"check {self._role}.url and {self._role}.timeout; {_RESUME}"
                    ) from None
                time.sleep(wait)

    def _parsed(self, data: bytes) -> Completion:
        answer = data[:4096].decode(errors="replace")
        try:
            completion = Completion.model_validate(json.loads(data))
        except (ValueError, RecursionError):
            raise UsageError(
                f"{self._name} did not reply with a chat completion: {self._quoted(answer)}. "
                f"Check {self._role}.url; {_RESUME}"
            ) from None
        if completion.failed:
            raise UsageError(f"{self._name} broke off: {self._quoted(answer)}. See its log; {_RESUME}")
        if completion.refusal:
            raise PromptRefusedError(f"{self._name} refused: {self._quoted(completion.refusal)}")
        return completion

    def _cut_off(self) -> PromptRefusedError:
        return PromptRefusedError(
            f"the reply of {self._name} was cut off; raise {self._role}.body.max_tokens"
        )

    def _failure(self, error: "openai.APIStatusError") -> UsageError:
        status, said = error.status_code, str(error.body)
        message = f"{self._name} answered {status}: {self._quoted(error.body)}"
        if "insufficient_quota" in said:
            return UsageError(f"{message}. Its credit has run out (insufficient_quota): add some; {_RESUME}")
        if status == 413 or (status in (400, 422) and _PROMPT_REFUSED.search(said)):
            return PromptRefusedError(message)
        if status in (401, 403):
            return UsageError(f"{message}. Put its API key in {self._key_variable}; {_RESUME}")
        if status == 404 or status < 400:
            return UsageError(
                f"{message}. Check {self._role}.url (it often ends in /v1) and {self._role}.model."
            )
        return UsageError(f"{message}. Once that is put right, {_RESUME}")

    def _quoted(self, said: object) -> str:
        text = str(said.get("message") or said) if isinstance(said, dict) else str(said or "")
        return " ".join((text.replace(self._key, "...") if self._key else text).split())[:500]

    def _own_headers_only(self, request: Any) -> None:
        """The package adds keys, account ids and headers from the environment, which are for OpenAI alone."""
        kept = {name: request.headers[name] for name in _SENT_HEADERS if name in request.headers}
        if self._has_password:
            kept["authorization"] = request.headers["authorization"]
        elif self._key:
            kept["authorization"] = f"Bearer {self._key}"
        request.headers.clear()
        request.headers.update(kept)
