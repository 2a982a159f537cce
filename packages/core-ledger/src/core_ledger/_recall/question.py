"""A query, parsed once: its times, its words, and the speakers that it names in one namespace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core_ledger._claims.keys import spelt_out
from core_ledger._index.terms import speaker_words
from core_ledger._index.view import View
from core_ledger._recall import speakers
from core_ledger._recall.request import Request
from core_ledger._recall.speakers import PARTICIPANT_SHARE, Speakers
from core_ledger._text import english
from core_ledger._text.analysis import language_term
from core_ledger._text.calendar import Period, from_wall_clock, to_wall_clock
from core_ledger._text.foreign_dates import with_english_dates
from core_ledger._text.forms import UNKNOWN, sought_forms, unless_guessed, whole_numbers
from core_ledger._text.languages import ENGLISH, LATIN, is_function_word, latin_language, script_languages
from core_ledger._text.related import is_english
from core_ledger._text.traits import FIRST_PERSON
from core_ledger._text.when import Reading, read_query
from core_ledger._text.words import fold, stem, terms, terms_of, tokens

_READ_FOR_TIMES = 2000
_MOST_TOKENS = 400
_MOST_NAMES = 8
_FOREIGN_SHARE = 0.005
_SHORTEST_NICKNAME = 3
_LANGUAGE_TERMS = list(map(language_term, LATIN))
_KNOWING, _RESUMING = frozenset(terms(english.KNOWING)), frozenset(terms(english.RESUMING))
_CONVERSATIONS = frozenset(terms(english.CONVERSATIONS))
_RECOUNTING = _CONVERSATIONS.union(_KNOWING, _RESUMING, terms(english.RECOUNTING))


class Token(NamedTuple):
    written: str
    word: str
    """Folded."""
    terms: tuple[str, ...]
    """None for a function word, and several for a name such as parseInvoice."""
    in_anchor: bool
    """It is of the clause that gives the time by another event."""
    forms: tuple[str, ...] = ()
    """Other index terms that count as it."""


class Speaker(NamedTuple):
    positions: range
    """Of the tokens that name them."""
    who: Speakers
    participant: bool
    """They speak so much of the namespace that their name is no use as a search word."""


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    """The query without its dates."""
    time: Reading
    """Its periods are on the asker's wall clock."""
    period: Period | None
    """The instants of the dates that it names, unless it asks about the present."""
    language: str
    other_languages: tuple[str, ...]
    """Those in Latin letters, besides English, in which its words are searched for."""
    tokens: tuple[Token, ...]
    words: frozenset[str]
    speakers: tuple[Speaker, ...]
    is_of_the_past: bool
    """Nothing that happened later can change its answer."""

    @classmethod
    def parse(cls, request: Request, view: View) -> "Question":
        query = request.query
        head, scripts = query[:_READ_FOR_TIMES], script_languages(query)
        lower = set(map(str.lower, tokens(head)))
        language = latin_language(lower, head)
        # Any namespace has a few passages that only look foreign.
        counts = view.frequencies(_LANGUAGE_TERMS)
        held = [LATIN[i] for i in np.flatnonzero(counts > _FOREIGN_SHARE * view.size).tolist()]
        others = tuple(dict.fromkeys(held if language == ENGLISH else [language, *held]))
        # Without a function word, a short question does not show its language.
        in_english = language == ENGLISH and not english.STOP_WORDS.isdisjoint(lower)
        head = with_english_dates(head, [*scripts, *(() if in_english else others)])
        time = read_query(head, to_wall_clock(request.now, request.zone))
        for start, end in time.words:
            head = f"{head[:start]}{' ' * (end - start)}{head[end:]}"
        period = None
        if time.period and time.intent != "current":
            period = Period(*(from_wall_clock(edge, request.zone) for edge in time.period))
        text = head + query[_READ_FOR_TIMES:]
        if scripts and 2 * sum(map(str.isascii, lower)) < len(lower):
            language = scripts[0]
        found = _tokens(text, time, language)
        named = tuple(_speakers(view, found))[:_MOST_NAMES]
        words = frozenset(token.word for token in found)
        is_over = time.intent == "historical" and (period is None or period.end <= request.now)
        is_past = is_over or (time.intent != "current" and not words.isdisjoint(english.PAST_AUXILIARIES))
        return cls(" ".join(text.split()), time, period, language, others, found, words, named, is_past)

    def name_of(self, speaker: Speaker) -> str:
        return " ".join(self.tokens[position].written for position in speaker.positions)

    def spellings(self, token: Token) -> list[tuple[str, ...]]:
        """For each of a token's terms, the index terms that count as it: the question's own first."""
        if len(token.terms) != 1:
            return [(term, *token.forms) for term in token.terms]
        found = [*token.terms, *token.forms]
        if self.other_languages:
            found += (stem(token.written, language) for language in (ENGLISH, *self.other_languages))
        return [tuple(filter(None, dict.fromkeys(found)))]

    @property
    def is_personal(self) -> bool:
        """It is about the asker, or a speaker whom it names."""
        return bool(self.speakers) or not FIRST_PERSON.isdisjoint(
            each.written.lower() for each in self.tokens
        )

    @property
    def is_about_a_conversation(self) -> bool:
        """It asks for the last one, and names no topic."""
        asked = {term for token in self.tokens for term in token.terms}
        return not (self.period or self.speakers or asked.isdisjoint(_CONVERSATIONS)) and asked <= _RECOUNTING

    @property
    def is_about_the_memory(self) -> bool:
        """It has no word to search for, or asks what is known or where things stand."""
        asked = {term for token in self.tokens for term in token.terms}
        if self.period or self.speakers:
            return False
        if "we" in self.words or "our" in self.words:
            return asked <= _KNOWING | _RESUMING
        return not asked or (asked <= _KNOWING and not self.words.isdisjoint(english.SECOND_PERSON))


def _tokens(text: str, time: Reading, language: str) -> tuple[Token, ...]:
    start, end = time.anchor.span if time.anchor else (0, 0)
    pieces = ((text[:start], False), (text[start:end], True), (text[end:], False))
    written = [(token, inside) for piece, inside in pieces for token in tokens(spelt_out(piece))]
    if len(written) > _MOST_TOKENS:
        written = written[: _MOST_TOKENS // 2] + written[-_MOST_TOKENS // 2 :]
    latin = language if language in LATIN else ENGLISH
    shouted = text.isupper() or text.istitle()
    shown = unless_guessed(latin, {token.lower() for token, _ in written})
    numbers = [(tokens(number), spelt) for number, spelt in whole_numbers(text[:_READ_FOR_TIMES]) if spelt]
    found = []
    for token, inside in written:
        word = fold(token)
        own = () if is_function_word(token.lower(), language) else tuple(terms_of([token], latin))
        # A capital inside a sentence makes a name of a stop word: Will, IT.
        if not own and word in english.STOP_WORDS and token[1:] and _is_name(token, text, shouted):
            own = (word,)
        forms = sought_forms(token, latin if shown == UNKNOWN and is_english(stem(token)) else shown)
        # A number that is written whole meets each of its groups.
        forms += tuple(term for groups, spelt in numbers if token in groups for term in spelt)
        found.append(Token(token, word, own, inside, forms))
    found += (Token(spelt[0], spelt[0], (spelt[0],), False, tuple(spelt[1:])) for _, spelt in numbers)
    return tuple(found)


def _is_name(token: str, text: str, shouted: bool) -> bool:
    if text.strip(" ?") == token:
        return token[0].isupper() and token.lower() not in english.ASKING_WORDS
    place = text.find(f" {token}")
    return token[0].isupper() and not shouted and place > 0 and text[place - 1].isalnum()


def _speakers(view: View, found: Sequence[Token]) -> Iterator[Speaker]:
    """The longest runs of words that all stand in one speaker's name."""
    position = 0
    while position < len(found):
        token, end = found[position], position + 1
        if token.terms and token.word[1:] and (labels := speakers.with_word(view, token.word)):
            while end < len(found) and (shared := labels & speakers.with_word(view, found[end].word)):
                labels, end = shared, end + 1
            who = Speakers.of(view, labels)
            if _means_the_speaker(_name(view, who), found[position:end]):
                yield Speaker(range(position, end), who, who.passages > PARTICIPANT_SHARE * view.size)
        elif position and token.written.istitle() and token.terms and len(token.word) >= _SHORTEST_NICKNAME:
            who = Speakers.of(view, speakers.with_opening(view, token.word))  # Sam, for Samira
            if who.passages > PARTICIPANT_SHARE * view.size and not _is_role(_name(view, who)):
                yield Speaker(range(position, end), who, participant=True)
        position = end


def _name(view: View, who: Speakers) -> list[str]:
    """The words of the most talkative one's name; none if the recall may show nothing that they said."""
    (said,) = view.postings(who.labels[:1] or [""])
    return speaker_words(view.event(view.event_id(int(said[-1]))).speaker) if len(said) else []


def _is_role(name: list[str]) -> bool:
    return set(name) <= english.ASSISTANTS | english.USERS


def _means_the_speaker(name: list[str], run: Sequence[Token]) -> bool:
    """The word "project" does not name the Project Manager, though "Project" and "project manager" do."""
    return not _is_role(name) and (
        run[0].written[0].isupper() or 2 * len(run) > sum(len(word) > 1 for word in name)
    )
