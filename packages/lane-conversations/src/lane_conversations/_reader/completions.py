"""What a chat completion says, and whether the model finished saying it."""

import re

from pydantic import BaseModel, Field

from lane_conversations._formats.fields import Text

_THOUGHT_END = re.compile(r"</(?:think|thought)>")
_THOUGHT_START = re.compile(r"<(?:think|thought)>")


class _Part(BaseModel):
    type: str = "text"
    text: Text = ""


class _Message(BaseModel):
    content: Text | list[_Part] | None = None
    refusal: Text | None = None
    reasoning_content: object = None
    reasoning: object = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None

    @property
    def ending(self) -> str:
        return (self.choices[0].finish_reason or "").lower()

    @property
    def refusal(self) -> str | None:
        filtered = re.search("filter|safety|recitation", self.ending)
        return f"finish_reason {self.ending}" if filtered else self.choices[0].message.refusal

    @property
    def failed(self) -> bool:
        """Whether the server gave up, for a reason of its own."""
        return bool(re.search("error|abort|insufficient", self.ending))

    @property
    def text(self) -> str:
        """Without thoughts. A server's template may have opened one, so only its end is sure to show."""
        return _THOUGHT_END.split(self._content)[-1].strip()

    @property
    def is_cut_off(self) -> bool:
        return bool(re.search("length|max_tokens", self.ending) or _THOUGHT_START.search(self.text))

    @property
    def has_thought(self) -> bool:
        """Some servers hide thoughts altogether, and then their only sign is tokens spent on no text."""
        message, details = self.choices[0].message, self.usage and self.usage.completion_tokens_details
        tagged = _THOUGHT_START.search(self._content) or _THOUGHT_END.search(self._content)
        counted = details and details.reasoning_tokens
        return bool(message.reasoning_content or message.reasoning or tagged or counted or not self.text)

    @property
    def _content(self) -> str:
        content = self.choices[0].message.content or ""
        return content if isinstance(content, str) else "".join(p.text for p in content if p.type == "text")
