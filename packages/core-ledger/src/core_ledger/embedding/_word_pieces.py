"""Putting a model's tokens back together as words."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from core_ledger._text.english import STOP_WORDS

_CONTINUES = "##"
_OPENS = ("▁", "Ġ")
_REMEMBERED = 65_536
# Letters and digits, with the vowel signs and dots that some scripts write inside words; or an emoji.
_WORD = re.compile("(?:[^\\W_]|[\u0900-\u0963\u0966-\u0eff\u30fb])+|[\u2600-\u27bf\U0001f300-\U0001faff]")
# Thai, Lao, Myanmar, Khmer, kana and Han, which put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_PLAIN_LETTERS = str.maketrans("đðı", "ddi") | dict.fromkeys(range(0x300, 0x370))


class Word(NamedTuple):
    text: str
    start: int
    stop: int
    """Its tokens are those from `start` up to `stop`."""


class WordPieces:
    """WordPiece marks the tokens that continue a word; SentencePiece and BPE mark those that open one."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._marks_openings = any(tokenizer.token_to_id(f"{mark}a") is not None for mark in _OPENS)
        self._piece = lru_cache(_REMEMBERED)(self._read_piece)
        self._content = lru_cache(_REMEMBERED)(self._read_content)

    def content_words(self, ids: Sequence[int]) -> list[Word]:
        """The words of a text's tokens, less stop words, punctuation and the model's special tokens."""
        pieces = [self._piece(token) for token in ids]
        starts = [
            position
            for position, (continues, _) in enumerate(pieces)
            if not (position and continues and pieces[position - 1][1])
        ]
        spans = zip(starts, [*starts[1:], len(ids)], strict=False)
        return [Word(text, a, b) for a, b in spans if (text := self._content(tuple(ids[a:b])))]

    def _read_piece(self, token: int) -> tuple[bool, bool]:
        """Whether a token can continue a word, and whether a word can go on after it."""
        piece, text = self._tokenizer.id_to_token(token) or "", self._tokenizer.decode([token])
        if self._marks_openings and _UNSPACED.search(piece):  # Otherwise a whole clause would be one word.
            return False, False
        # A token that holds part of a character decodes to U+FFFD.
        is_letters = any(character.isalnum() or character == "\ufffd" for character in text)
        continues = not piece.startswith(_OPENS) if self._marks_openings else piece.startswith(_CONTINUES)
        return continues and is_letters, is_letters or piece in _OPENS

    def _read_content(self, ids: tuple[int, ...]) -> str:
        text: str = self._tokenizer.decode(list(ids)).strip()
        return text if _has_content(text) else ""


def _has_content(word: str) -> bool:
    """Whether a word gets a vector. Stored vectors depend on this, so it must not follow the search terms."""
    folded = unicodedata.normalize("NFKD", word).casefold().translate(_PLAIN_LETTERS)
    return not STOP_WORDS.issuperset(_WORD.findall(folded))
