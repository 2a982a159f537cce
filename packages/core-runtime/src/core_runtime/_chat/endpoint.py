"""One server, through the `openai` package: a deadline, retries, no redirects and only the user's key."""

import asyncio
import json
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from core_runtime._chat.answers import Message, Stream
from core_runtime._checks import require_int
from core_runtime._errors import InputError, ResponderError

if TYPE_CHECKING:
    import openai

_PATH = "/chat/completions"
_MAX_ANSWER_BYTES = 64 << 20
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-length", "content-type", "user-agent"}
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|too long|input token count", re.IGNORECASE)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|not permitted|unknown|unrecognized|deprecated|only 1 is allowed", re.IGNORECASE
)


class TooLongError(ResponderError):
    """The request does not fit the model's window."""


def _renamed_limit(body: Message) -> Message:
    return {"max_completion_tokens" if key == "max_tokens" else key: value for key, value in body.items()}


def _with_blank_thoughts(body: Message) -> Message:
    """Earlier turns' thoughts are not kept, and DeepSeek wants the field on every reply."""
    blank = {"reasoning_content": " "}
    return body | {"messages": [blank | m if m["role"] == "assistant" else m for m in body["messages"]]}


def _without(field: str) -> Callable[[Message], Message]:
    return lambda body: {key: value for key, value in body.items() if key != field}


def _remedy_for(refusal: str) -> Callable[[Message], Message] | None:
    """No one request suits every server: Ollama ignores the name of the limit that OpenAI insists on."""
    if "reasoning_content" in refusal and re.search("passed back|missing", refusal, re.IGNORECASE):
        return _with_blank_thoughts
    if _UNSUPPORTED.search(refusal):
        if "max_tokens" in refusal:
            return _renamed_limit
        return next((_without(name) for name in ("temperature", "stream_options") if name in refusal), None)
    return None


class Endpoint:
    def __init__(self, base_url: str, api_key: str | None, timeout: float, retries: int) -> None:
        self._base, self._query = _split_address(base_url)
        self._shown = self._base + _PATH
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}")
        self._timeout = timeout
        self._retries = require_int("retries", retries, 0)
        self._key = (api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("the API key holds a line break or a character that is not ASCII; copy it again")
        self._remedies: list[Callable[[Message], Message]] = []
        """What this server has asked for so far."""

    def client(self) -> "openai.AsyncOpenAI":
        """For one `complete`. Making it takes time, so it is done off the event loop."""
        import openai

        hooks = {"request": [self._set_headers]}
        return openai.AsyncOpenAI(
            api_key="unused",
            base_url=self._base,
            default_query=self._query,
            timeout=None,
            max_retries=0,
            # A redirect would carry the key and the conversation to an address that the user never gave.
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False, event_hooks=hooks),
        )

    async def complete(
        self, client: "openai.AsyncOpenAI", body: Message, on_text: Callable[[str], object] | None
    ) -> Any:
        """The completion as plain JSON, streamed if there is an `on_text`."""
        import openai

        # A model may have written half of a surrogate pair, which the package cannot send back.
        body = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        body |= {"stream": bool(on_text)}
        body |= {"stream_options": {"include_usage": True}} if on_text else {}
        for remedy in self._remedies:
            body = remedy(body)
        attempts = 0
        async with client:
            while True:
                pause, stream = _FIRST_PAUSE * 2 ** min(attempts, 10), Stream(on_text) if on_text else None
                try:
                    async with asyncio.timeout(self._timeout):  # The package's starts again with every byte.
                        return await self._post(client, body, stream)
                except openai.APIStatusError as error:
                    if changed := self._remedied(body, error):
                        body = changed
                        continue
                    fault = self._passing_fault(error)
                    asked = error.response.headers.get("Retry-After", "")
                    pause = float(asked) if asked.isdecimal() else pause
                except (TimeoutError, ConnectionError, openai.APIConnectionError) as error:
                    cause = "timed out" if isinstance(error, TimeoutError) else error.__cause__ or error
                    fault = f"gave no whole answer ({cause})"
                except openai.APIError as error:  # An error in the middle of a stream.
                    raise ResponderError(f"{self._shown} broke off: {self._quoted(error.body)}") from None
                attempts += 1
                if attempts > self._retries or (stream and stream.has_spoken):
                    raise ResponderError(
                        f"{self._shown} {fault}; tried {attempts} time(s). Check the server and the timeout."
                    )
                await asyncio.sleep(min(pause, _LONGEST_PAUSE))

    async def _post(self, client: "openai.AsyncOpenAI", body: Message, stream: Stream | None) -> Any:
        import openai

        # Plain JSON both ways: the typed methods know only OpenAI's own fields.
        chunks = await client.post(
            _PATH, cast_to=object, body=body, stream=True, stream_cls=openai.AsyncStream[object]
        )
        async with chunks:
            try:
                completion = await self._read(chunks, stream)
            except (ValueError, RecursionError):
                raise ResponderError(f"{self._shown} did not answer in JSON. Check the address.") from None
            except (ResponderError, openai.APIError):
                raise
            except Exception as error:  # Of the HTTP library that this version of the package uses.
                raise ConnectionError(str(error) or type(error).__name__) from None
        if isinstance(completion, dict) and completion.get("error"):
            raise ResponderError(f"{self._shown} answered with an error: {self._quoted(completion['error'])}")
        return completion

    async def _read(self, chunks: "openai.AsyncStream[object]", stream: Stream | None) -> Any:
        def check_size() -> None:
            if max(len(data), chunks.response.num_bytes_downloaded) > _MAX_ANSWER_BYTES:
                raise ResponderError(f"{self._shown} sent over {_MAX_ANSWER_BYTES:,} bytes; set max_tokens")

        data = bytearray()
        if stream and "event-stream" in chunks.response.headers.get("Content-Type", ""):
            async for chunk in chunks:
                check_size()
                stream.add(chunk)
            return stream.completion()
        async for piece in chunks.response.aiter_bytes():
            data += piece
            check_size()
        return json.loads(data)

    def _remedied(self, body: Message, error: "openai.APIStatusError") -> Message | None:
        remedy = _remedy_for(str(error.body)) if error.status_code in (400, 422) else None
        if remedy is None or remedy(body) == body:
            return None
        self._remedies.append(remedy)
        return remedy(body)

    def _passing_fault(self, error: "openai.APIStatusError") -> str:
        """Describes a fault that is worth another try, and raises any other."""
        fault = f"answered {error.status_code}: {self._quoted(error.body)}"
        if "insufficient_quota" in str(error.body):
            raise ResponderError(f"{self._shown} {fault}. Credit has run out (insufficient_quota).") from None
        if error.status_code == 413 or (error.status_code == 400 and _TOO_LONG.search(str(error.body))):
            raise TooLongError(f"{self._shown} {fault}. Shorten the input, or lower the budget.") from None
        if error.status_code not in (408, 429) and error.status_code < 500:
            raise ResponderError(f"{self._shown} {fault}. Check the address, model and key.") from None
        return fault

    def _quoted(self, said: object) -> str:
        text = str(said.get("message") or said) if isinstance(said, dict) else str(said or "")
        return f"{text.replace(self._key, '[key]') if self._key else text!r:.500}"

    async def _set_headers(self, request: Any) -> None:
        """The package adds keys, account ids and headers from the environment, which are for OpenAI alone."""
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"


def _split_address(base_url: str) -> tuple[str, dict[str, str]]:
    """The address before /chat/completions, and its query."""
    try:
        url = urlsplit(base_url.strip())
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username
    except (ValueError, AttributeError):
        usable = False
    if not usable or not url.geturl().isascii():
        raise InputError(
            "base_url must be an http or https address without a user name, such as http://HOST/v1"
        )
    base = url._replace(path=url.path.rstrip("/").removesuffix(_PATH), query="", fragment="")
    return base.geturl(), dict(parse_qsl(url.query, keep_blank_values=True))
