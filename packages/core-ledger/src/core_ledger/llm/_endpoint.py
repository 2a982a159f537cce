"""One server, through the `openai` package: a deadline, retries, no redirects and only the user's key."""

import asyncio
import json
import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from core_ledger._base.errors import InvalidInputError
from core_ledger.llm._answers import Message, Stream
from core_ledger.llm._errors import ModelError, ReplyError, TooLongError
from core_ledger.llm._limits import TOO_LONG, checked_timeout

if TYPE_CHECKING:
    import openai

_PATH = "/chat/completions"
_MAX_ANSWER_BYTES = 64 << 20
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-length", "content-type", "user-agent"}
_UNSUPPORTED = re.compile(
    r"unsupported|not support|not permitted|unknown|unrecognized|deprecated|only 1 is allowed", re.IGNORECASE
)


class _RefusalError(Exception):
    """The server's error, whether its status said so or it came inside a 200."""

    def __init__(self, status: int, said: object, retry_after: str = "") -> None:
        self.status, self.said, self.retry_after = status, said, retry_after

    @classmethod
    def inside_an_answer(cls, said: object) -> "_RefusalError":
        """A gateway sends 200 before its provider fails, and gives the real status as the error's code."""
        code = str(said.get("code")) if isinstance(said, dict) else ""
        if re.fullmatch("[45][0-9][0-9]", code):
            return cls(int(code), said)
        return cls(400 if TOO_LONG.search(str(said)) else 200, said)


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
        self.address = self._base + _PATH
        self._timeout = checked_timeout(timeout)
        if type(retries) is not int or retries < 0:
            raise InvalidInputError(f"retries must be a whole number of at least 0, not {retries!r:.80}")
        self._retries = retries
        if not find_spec("openai"):
            raise ModelError(
                "a model's server needs the openai package: pip install 'core-lanes-ledger[llm]'"
            )
        self._key = (api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InvalidInputError(
                "the API key holds a line break or a character that is not ASCII; copy it again"
            )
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
                except _RefusalError as refusal:
                    if not (stream and stream.has_spoken) and (changed := self._remedied(body, refusal)):
                        body = changed
                        continue
                    fault = self._passing_fault(refusal)
                    pause = float(refusal.retry_after) if refusal.retry_after.isdecimal() else pause
                except (TimeoutError, ConnectionError, openai.APIConnectionError) as error:
                    cause = "timed out" if isinstance(error, TimeoutError) else error.__cause__ or error
                    fault = f"gave no whole answer ({cause})"
                attempts += 1
                if attempts > self._retries or (stream and stream.has_spoken):
                    raise ModelError(
                        f"{self.address} {fault}; tried {attempts} time(s). Check the server and the timeout."
                    )
                await asyncio.sleep(min(pause, _LONGEST_PAUSE))

    async def _post(self, client: "openai.AsyncOpenAI", body: Message, stream: Stream | None) -> Any:
        import openai

        try:
            # Plain JSON both ways: the typed methods know only OpenAI's own fields.
            chunks = await client.post(
                _PATH, cast_to=object, body=body, stream=True, stream_cls=openai.AsyncStream[object]
            )
        except openai.APIStatusError as error:
            retry_after = error.response.headers.get("Retry-After", "")
            raise _RefusalError(error.status_code, error.body, retry_after) from None
        async with chunks:
            try:
                completion = await self._read(chunks, stream)
            except (ValueError, RecursionError):
                raise ModelError(f"{self.address} did not answer in JSON. Check the address.") from None
            except (ModelError, openai.APIConnectionError):
                raise
            except openai.APIError as error:  # An error in the middle of a stream.
                raise _RefusalError.inside_an_answer(error.body) from None
            except Exception as error:  # Of the HTTP library that this version of the package uses.
                raise ConnectionError(str(error) or type(error).__name__) from None
        match completion:
            case {"error": said} if said:
                raise _RefusalError.inside_an_answer(said)
            case {"choices": [{"error": said}, *_]} if said:
                raise _RefusalError.inside_an_answer(said)
            case {"choices": _}:
                return completion
        raise ModelError(f"{self.address}'s answer is not a chat completion: {self._quoted(completion)}")

    async def _read(self, chunks: "openai.AsyncStream[object]", stream: Stream | None) -> Any:
        def check_size() -> None:
            if max(len(data), chunks.response.num_bytes_downloaded) > _MAX_ANSWER_BYTES:
                raise ReplyError(f"{self.address} sent over {_MAX_ANSWER_BYTES:,} bytes; set max_tokens")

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

    def _remedied(self, body: Message, refusal: _RefusalError) -> Message | None:
        remedy = _remedy_for(str(refusal.said)) if refusal.status in (400, 422) else None
        if remedy is None or remedy(body) == body:
            return None
        self._remedies.append(remedy)
        return remedy(body)

    def _passing_fault(self, refusal: _RefusalError) -> str:
        """Describes a fault that is worth another try, and raises any other."""
        status, said = refusal.status, str(refusal.said)
        fault = f"answered {'with an error' if status == 200 else status}: {self._quoted(refusal.said)}"
        if "insufficient_quota" in said:
            raise ModelError(f"{self.address} {fault}. Credit has run out (insufficient_quota).") from None
        if status == 413 or (status in (400, 422) and TOO_LONG.search(said)):
            raise TooLongError(f"{self.address} {fault}. Shorten the input, or lower the budget.") from None
        if status not in (200, 408, 429) and status < 500:
            raise ModelError(f"{self.address} {fault}. Check the address, model and key.") from None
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
        raise InvalidInputError(
            "base_url must be an http or https address without a user name, such as http://HOST/v1"
        )
    base = url._replace(path=url.path.rstrip("/").removesuffix(_PATH), query="", fragment="")
    return base.geturl(), dict(parse_qsl(url.query, keep_blank_values=True))
