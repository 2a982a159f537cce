"""Takes a model's inline thoughts out of its text, whole or as it streams."""

import re

_OPEN, _CLOSE = {"<think>", "<thought>"}, {"</think>", "</thought>"}
_MARK = re.compile(r"(`+|</?think>|</?thought>)")
_UNFINISHED_MARK = re.compile(r"(?:`{1,16}|</?[a-z]{0,7})\Z")
_LONGEST_MARK = 16


class Speech:
    """What a model says aloud. A tag inside Markdown code is text like any other."""

    def __init__(self) -> None:
        self._said: list[str] = []
        self._held = ""
        self._thought: list[str] = []
        """The thought under way, from its tag on."""
        self._fence = ""
        """The backticks that opened the code under way."""

    @property
    def text(self) -> str:
        return "".join(self._said)

    @property
    def stopped_in_thought(self) -> bool:
        return bool(self._thought)

    def feed(self, piece: str, *, last: bool = False) -> str:
        """The new text that can be shown."""
        ready, self._held = self._held + piece, ""
        if not last and (mark := _UNFINISHED_MARK.search(ready, max(0, len(ready) - _LONGEST_MARK))):
            ready, self._held = ready[: mark.start()], mark[0]
        start = len(self._said)
        for token in filter(None, _MARK.split(ready)):
            self._take(token)
            start = min(start, len(self._said))
        if last and self._said:  # A tag that follows words and is never closed was only mentioned.
            self._said += self._thought
            self._thought = []
        return "".join(self._said[start:])

    def _take(self, token: str) -> None:
        if self._thought:
            self._thought.append(token)
            if token in _CLOSE:
                self._thought = []
        elif token in _OPEN and not self._fence:
            self._thought = [token]
        elif token in _CLOSE and not self._fence:
            self._said = []  # The server's template had opened the thought.
        else:
            if token.startswith("`"):
                self._fence = "" if token == self._fence else self._fence or token
            if token := token if self._said else token.lstrip():
                self._said.append(token)
