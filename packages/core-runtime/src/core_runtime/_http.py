"""JSON over HTTP for the chat responder: a deadline, retries, and no redirects."""

import json
import math
import time
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from core_runtime._checks import require_int
from core_runtime._errors import InputError, ResponderError

_PATH = "/chat/completions"
_MAX_ANSWER_BYTES = 16 << 20
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would carry the key and the conversation to an address that the user never gave."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


class Endpoint:
    def __init__(self, base_url: str, api_key: str | None, timeout: float, retries: int) -> None:
        self._url = _completions_url(base_url)
        self._shown = self._url.partition("?")[0]
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}")
        self._timeout = timeout
        self._retries = require_int("retries", retries, 0)
        self._headers = {"Content-Type": "application/json", "User-Agent": "core-runtime"}
        self._key = (api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("the API key holds a line break or a character that is not ASCII; copy it again")
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"
        self._opener = build_opener(_NoRedirects)

    def post(self, body: object) -> Any:
        request = Request(self._url, json.dumps(body).encode(), self._headers)
        for attempt in range(self._retries + 1):
            pause = _FIRST_PAUSE * 2 ** min(attempt, 10)
            deadline = time.monotonic() + self._timeout
            try:
                with self._opener.open(request, timeout=self._timeout) as response:
                    return self._read(response, deadline)
            except HTTPError as error:
                fault = self._describe(error)
                if error.code not in (408, 429) and error.code < 500:
                    raise ResponderError(
                        f"{self._shown} {fault}. Check the address, model and key."
                    ) from None
                asked = error.headers.get("Retry-After", "")
                pause = float(asked) if asked.isdecimal() else pause
            except (OSError, HTTPException) as error:
                fault = f"gave no answer ({getattr(error, 'reason', error)})"
            if attempt < self._retries:
                time.sleep(min(pause, _LONGEST_PAUSE))
        raise ResponderError(
            f"{self._shown} {fault}; tried {self._retries + 1} time(s). Check the server and the timeout."
        )

    def _read(self, response: HTTPResponse, deadline: float) -> Any:
        data = bytearray()
        while chunk := response.read1(1 << 16):
            data += chunk
            if len(data) > _MAX_ANSWER_BYTES:
                raise ResponderError(f"{self._shown} sent over {_MAX_ANSWER_BYTES:,} bytes; set max_tokens")
            if time.monotonic() > deadline:  # The socket's own time-out starts again with every byte.
                raise TimeoutError("timed out")
        if response.length:
            raise ConnectionError("the connection closed mid-answer")
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            raise ResponderError(f"{self._shown} did not answer in JSON: {bytes(data[:200])!r}") from None

    def _describe(self, error: HTTPError) -> str:
        try:
            with error:
                detail = error.read(4096).decode(errors="replace")
        except (OSError, HTTPException):
            detail = ""
        detail = detail.replace(self._key, "[key]") if self._key else detail
        return f"answered {error.code}: {detail!r:.300}"


def _completions_url(base_url: str) -> str:
    try:
        url = urlsplit(base_url.strip())
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username
    except (ValueError, AttributeError):
        usable = False
    if not usable or not url.geturl().isascii():
        raise InputError(
            "base_url must be an http or https address without a user name, such as http://HOST/v1"
        )
    return url._replace(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH, fragment="").geturl()
