"""A model behind an OpenAI-compatible server."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from core_ledger._base.errors import InvalidInputError
from core_ledger.llm._answers import read_answer
from core_ledger.llm._endpoint import Endpoint
from core_ledger.llm._errors import ReplyError
from core_ledger.llm._limits import DEFAULT_TIMEOUT


class ServerModel:
    """Sends each prompt to `BASE_URL/chat/completions`. There is no default server, model or key.

    `timeout` bounds each request, in seconds. A time-out, a lost connection and a busy server are tried
    `retries` more times. `options` join each request's body, in which the temperature is otherwise 0.
    """

    def __init__(
        self,
        base_url: str,
        model: str,
        *,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        retries: int = 2,
    ) -> None:
        self._endpoint = Endpoint(base_url, api_key, timeout, retries)
        if not (isinstance(model, str) and model.strip()):
            raise InvalidInputError("a server needs the name of its model; give it with --model, or model=")
        self.name = model
        self._body = {"temperature": 0, **(options or {}), "model": model}

    def __call__(self, prompt: str, /) -> str:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:  # As in a notebook: this thread's loop cannot run until the call returns.
            with ThreadPoolExecutor(1) as other_thread:
                return other_thread.submit(self, prompt).result()
        body = self._body | {"messages": [{"role": "user", "content": prompt}]}
        answer = read_answer(asyncio.run(self._endpoint.complete(self._endpoint.client(), body, None)))
        if not answer.text:
            raise ReplyError("the model called a tool, and gave no text")
        return answer.text

    def __repr__(self) -> str:
        return f"ServerModel({self._endpoint.address!r}, {self.name!r})"
