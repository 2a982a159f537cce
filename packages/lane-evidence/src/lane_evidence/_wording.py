"""A split's names, vocabulary and templates, read from `splits/`.

A statement serves both persons: `{S}` is "I" or a name, `{P}` "my" or a possessive, `{O}` "me" or a
name, `[live|lives]` the two verb forms and `{v}` the value. A question has `{s}` for its subject.
Each template gives one sentence, which starts with a capital and has no inner full stop.
"""

import functools
import re
import tomllib
from importlib import resources
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict

Split = Literal["development", "development-2", "development-3", "development-4", "test"]
DEVELOPMENT_SPLITS: tuple[Split, ...] = tuple(split for split in get_args(Split) if split != "test")
Words = Annotated[tuple[str, ...], BeforeValidator(str.split)]
Values = Annotated[tuple[str, ...], BeforeValidator(lambda text: text.split(", "))]

_VERB_FORMS = re.compile(r"\[(.*?)\|(.*?)\]")
_FUNCTION_WORDS = re.compile(
    r"\{\w\}|\b(?:a|an|the|am|is|are|was|do|does|did|has|have|can|in|on|at|to|of|for|from|with|by|as|and"
    r"|that|it|s|what|which|who|whom|where|when|how)\b",
    re.IGNORECASE,
)
_STEM_LETTERS = 4


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Predicate(_Table):
    kind: Literal["changing", "fixed", "many"]
    about: Literal["people", "firms"] = "people"
    pool: str
    """Where its values come from: a key of `Wording.pools`, or "people"."""
    wordings: tuple[tuple[str, str], ...]
    """Statements, each with a question that shares a word with it."""
    far: tuple[str, ...]
    """Questions that share no word with any of the statements."""
    aside: str
    """Touches on the topic and states no value."""
    roles: tuple[str, ...] = ()
    """Names for the value by way of the subject, such as "{s}'s manager"."""
    changes: tuple[str, ...] = ()
    past: str = ""
    past_questions: tuple[str, ...] = ()
    anchor: str = ""
    """Names the change to a value, such as "the move to {v}"."""
    during: str = ""

    @property
    def statements(self) -> list[str]:
        return [statement for statement, _ in self.wordings]

    @property
    def questions(self) -> list[str]:
        return [question for _, question in self.wordings]

    def paraphrases(self, statement: str) -> list[str]:
        """The questions that share no content word with `statement`."""
        return [ask for ask in (*self.questions, *self.far) if not stems(ask) & stems(statement)]


class Wording(_Table):
    first_names: Words
    last_names: Words
    strangers: tuple[str, ...]
    """Full names, no part of which occurs in a stream."""
    openers: tuple[str, ...]
    closers: tuple[str, ...]
    replies: tuple[str, ...]
    chatter: tuple[str, ...]
    unseen: tuple[str, ...]
    """Questions about predicates that no stream holds."""
    times: dict[str, tuple[str, ...]]
    pools: dict[str, Values]
    predicates: dict[str, Predicate]


@functools.cache
def load_wording(split: Split) -> Wording:
    text = resources.files(__package__).joinpath("splits", f"{split}.toml").read_text(encoding="utf-8")
    return Wording.model_validate(tomllib.loads(text))


def state(template: str, subject: str, value: str = "", *, first_person: bool = False) -> str:
    """Fill in a statement."""
    forms = ("I", "my", "me") if first_person else (subject, f"{subject}'s", subject)
    text = _conjugated(template, first_person).format(S=forms[0], P=forms[1], O=forms[2], v=value)
    return text[0].upper() + text[1:]


@functools.cache
def _conjugated(template: str, first_person: bool) -> str:
    return _VERB_FORMS.sub(r"\1" if first_person else r"\2", template)


def stems(template: str) -> set[str]:
    """The first letters of each content word."""
    words = re.findall(r"[a-z]+", _FUNCTION_WORDS.sub(" ", template).lower())
    return {word[:_STEM_LETTERS] for word in words}
