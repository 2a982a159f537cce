"""Reads from a question the time that it asks about."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from core_ledger._text.calendar import DAWN_OF_TIME, END_OF_TIME, Period
from core_ledger._text.dates import Phrase, find_phrases

Intent = Literal["current", "historical", "open"]
Relation = Literal["before", "after", "during"]


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b", re.IGNORECASE)


_CURRENT = _any_of(
    "now|nowadays|currently|current|presently|at present|these days|at the moment|today|still|latest|newest"
    "|most recent(?:ly)?|any ?more|up.to.date"
)
_HISTORICAL = _any_of(
    r"used to|did(?:n.t)? \w+(?: \w+)? use to|previous(?:ly)?|former(?:ly)?|original(?:ly)?|initial(?:ly)?"
    "|earlier|earliest|ever|history|in the past|back then|at the time|at first|over time|over the years"
    "|so far|prior|before|ex|no longer"
)
_PAST_TENSE = _any_of(r"did|was|were|had|when|first|ha(?:s|ve) .{1,60}(?:ed|been)|how long|order")
_PRESENT_TENSE = _any_of(r"is|are|am|does|do|(?:what|who|where)['’]s|who [a-z]+s")
_ANCHOR = re.compile(
    r"\b(?:(?P<before>before|prior to|until|till|ahead of|preceding|preceded)"
    r"|(?P<after>after|since|following)"
    r"|(?P<during>while|whilst|during|at the (?:same )?time(?: of| as| that| when)?|when"
    r"(?!\s+(?:did|was|were|am|is|are|do|does|will|has|have|had|can|must|should)\b)))\s+(?P<clause>[^,;?!]*\w)",
    re.IGNORECASE,
)
_BOUND = re.compile(
    r"\b(?:(?P<before>before|prior to)|(?P<until>until|till|up to)|(?P<after>after)|(?P<since>since))\s+$",
    re.IGNORECASE,
)
# "to", "bis", "至" or a dash.
_RANGE_JOIN = re.compile(r"\s*\S{1,7}\s*(?:in\s+)?")


class Anchor(NamedTuple):
    """A time given by another event, as in "before the move to Porto"."""

    relation: Relation
    span: tuple[int, int]
    """Where the query describes that event."""


@dataclass(frozen=True, slots=True)
class Reading:
    intent: Intent = "open"
    """"current" asks what holds now, "historical" what held once; "open" does not say."""
    period: Period | None = None
    """The dates named in the query."""
    bound: str | None = None
    """"before", "until", "after" or "since", when such a word leads into the period."""
    anchor: Anchor | None = None
    words: tuple[tuple[int, int], ...] = ()
    """The spans that name the period; they are not search words."""

    @property
    def window(self) -> Period | None:
        """The time asked about: the period, or all that lies on the named side of it."""
        if self.period is None or self.bound is None:
            return self.period
        start, end = self.period
        return {
            "before": Period(DAWN_OF_TIME, start),
            "until": Period(DAWN_OF_TIME, end),
            "after": Period(end, END_OF_TIME),
            "since": Period(start, END_OF_TIME),
        }[self.bound]


def _covering(query: str, phrases: list[Phrase]) -> Period:
    periods = [phrase.period for phrase in phrases]
    if len(phrases) == 2 and _RANGE_JOIN.fullmatch(query, phrases[0].span[1], phrases[1].span[0]):
        # In "from March to May 2021" the year of the end also dates the start.
        start, end = phrases[0].span
        if not re.search(r"\d{4}|last|this|next|ago|day", query[start:end], re.IGNORECASE):
            again = find_phrases(f"in {query[start:end]}", periods[1].end - 1)
            periods[:1] = [phrase.period for phrase in again]
    return Period(min(period.start for period in periods), max(period.end for period in periods))


def _anchor(query: str, phrases: list[Phrase]) -> Anchor | None:
    match = _ANCHOR.search(query)
    if match is None or any(0 <= phrase.span[0] - match.start("clause") <= 4 for phrase in phrases):
        return None
    relation: Relation = "before" if match["before"] else "after" if match["after"] else "during"
    return Anchor(relation, match.span("clause"))


def _intent(query: str, dated: bool) -> Intent:
    if dated or _HISTORICAL.search(query):
        return "historical"
    if _CURRENT.search(query) or (_PRESENT_TENSE.search(query) and not _PAST_TENSE.search(query)):
        return "current"
    return "open"


def read_query(query: str, now: int) -> Reading:
    phrases = find_phrases(query, now)
    anchor = _anchor(query, phrases)
    if not phrases:
        # "Where does Ana live now, after the move?" is about the present.
        present = _CURRENT.search(query) or (_PRESENT_TENSE.search(query) and not _PAST_TENSE.search(query))
        if anchor and anchor.relation != "before" and present:
            anchor = None
        return Reading(_intent(query, anchor is not None), anchor=anchor)
    period = _covering(query, phrases)
    lead = _BOUND.search(query, 0, phrases[0].span[0])
    bound = lead.lastgroup if lead and len(phrases) == 1 else None
    about_now = period.start <= now < period.end and not bound and not _PAST_TENSE.search(query)
    intent = _intent(query, dated=not (about_now and _CURRENT.search(query)))
    return Reading(intent, period, bound, anchor, tuple(phrase.span for phrase in phrases))
