"""A client for an OpenAI-compatible chat endpoint."""

import os
import time
from typing import TYPE_CHECKING, NamedTuple, Self

from pydantic import BaseModel, Field, ValidationError

from core_lanes import UsageError
from lane_conversations._formats.fields import Text
from lane_conversations._settings import Endpoint

if TYPE_CHECKING:
    import httpx

RETRY_WAITS = (1.0, 4.0, 15.0)

_LONGEST_WAIT = 120
_TRY_AGAIN = frozenset({408, 429, 500, 502, 503, 504})
# The endpoint turned down this one prompt, as too long, say. Any other failure would meet every prompt.
_PROMPT_REFUSED = frozenset({400, 413, 422})


class PromptRefusedError(UsageError):
    """The endpoint works, but gave no reply to this prompt."""


class Reply(NamedTuple):
    text: str
    prompt_tokens: int | None
    completion_tokens: int | None


class _Message(BaseModel):
    content: Text | None = None


class _Choice(BaseModel):
    message: _Message


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Chat:
    """`role` is "reader" or "judge": it names the setting in errors, and the variable that holds the key."""

    def __init__(self, endpoint: Endpoint, role: str) -> None:
        import httpx  # Slow to import, and most runs have no reader.

        self._endpoint, self._role = endpoint, role
        self._key_variable = f"CORE_LANES_{role.upper()}_KEY"
        url = httpx.URL(str(endpoint.url))
        base = url.path.rstrip("/").removesuffix("/chat/completions")
        self._url = url.copy_with(path=f"{base}/chat/completions")
        self._name = f"the {role} at {url.scheme}://{url.netloc.decode()}{base}"  # Without any password.
        self._key = os.environ.get(self._key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{self._key_variable} holds characters that no API key has; set it again")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._client = httpx.Client(headers=headers, timeout=endpoint.timeout)

    def ask(self, prompt: str, *, max_tokens: int) -> Reply:
        body = {
            "model": self._endpoint.model,
            "messages": [{"role": "user", "content": prompt}],
            "temperature": 0,
            "max_tokens": max_tokens,
            **self._endpoint.body,
        }
        response = self._post({key: value for key, value in body.items() if value is not None})
        if not response.is_success:
            raise self._failure(response)
        try:
            completion = _Completion.model_validate(response.json())
        except (ValueError, ValidationError) as error:
            raise UsageError(
                f"{self._name} did not reply with a chat completion; check {self._role}.url"
            ) from error
        text, usage = completion.choices[0].message.content, completion.usage or _Usage()
        if not text or text.isspace():
            raise PromptRefusedError(
                f"{self._name} gave no text; for a reasoning model, raise {self._role}.body.max_tokens"
            )
        return Reply(text.strip(), usage.prompt_tokens, usage.completion_tokens)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def _post(self, body: object) -> "httpx.Response":
        import httpx

        for wait in RETRY_WAITS:
            try:
                response = self._client.post(self._url, json=body)
            except httpx.ConnectError:
                break  # Nothing is listening, and waiting seldom changes that.
            except httpx.HTTPError:
                time.sleep(wait)
                continue
            if response.status_code not in _TRY_AGAIN:
                return response
            asked = response.headers.get("Retry-After", "")
            time.sleep(min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else wait)
        try:
            return self._client.post(self._url, json=body)
        except httpx.HTTPError as error:
            raise UsageError(
                f"cannot reach {self._name}: {str(error) or type(error).__name__}. Start it, or check "
                f"{self._role}.url and {self._role}.timeout; --resume keeps the finished cases."
            ) from error

    def _failure(self, response: "httpx.Response") -> UsageError:
        said = " ".join((response.text.replace(self._key, "...") if self._key else response.text).split())
        message = f"{self._name} answered {response.status_code}: {said[:200]}"
        if response.status_code in _PROMPT_REFUSED:
            return PromptRefusedError(message)
        if response.status_code in (401, 403):
            return UsageError(f"{message}. Put its API key in {self._key_variable}.")
        return UsageError(f"{message}. Check {self._role}.url (it often ends in /v1) and {self._role}.model.")
