"""One namespace's child chunks, their parents and their metadata."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_lanes.protocols.memory import Event
from core_lanes_systems.memory._hybrid.versions import Versions
from core_lanes_systems.memory._packing import Excerpt
from core_lanes_systems.memory._text import day_of
from core_ledger.embedding import Vectors
from core_ledger.pipeline import embedded_text, mentioned_periods, passages, related_terms, terms, traits_of

Rows = NDArray[np.intp]
Values = NDArray[np.float32]

# The larger chunks that stand around each child: how many children before it, and how many after.
WINDOWS = {"child": (0, 0), "with_previous": (1, 0), "with_next": (0, 1), "window": (2, 2), "wide": (5, 5)}
LEVELS = (*WINDOWS, "turn", "session")
_SHORTEST_ROOT = 4
_LEAST_LIKENESS = 0.5
UNDATED = np.iinfo(np.int64).min


class Level(NamedTuple):
    """Chunks of one size. Each is the children from `first` up to `stop`."""

    first: Rows
    stop: Rows
    of_child: Rows
    """For each child, the chunk whose rank it inherits."""
    relative_length: Values
    vector_norm: Values

    def total(self, running: Values) -> Values:
        """Sums per chunk, given `running_total` of values per child."""
        return running[..., self.stop] - running[..., self.first]

    def greatest(self, values: Values) -> Values:
        """Maxima per chunk, given rows of values per child."""
        bounds = np.stack([self.first, self.stop], axis=1).ravel()
        return np.maximum.reduceat(np.pad(values, ((0, 0), (0, 1))), bounds, axis=1)[:, ::2]


def running_total(values: Values) -> Values:
    running = np.zeros((*values.shape[:-1], values.shape[-1] + 1), dtype=np.float32)
    np.cumsum(values, axis=-1, out=running[..., 1:])
    return running


def instant(time: str) -> int:
    """Microseconds since 1970; a time with no zone is UTC."""
    moment = datetime.fromisoformat(time)
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1e6)


def child_texts(events: Iterable[Event]) -> list[str]:
    """What the embedder is shown: the same texts as for the ledger."""
    return [embedded_text(e.speaker, e.text[start:end]) for e in events for start, end in passages(e.text)]


class Corpus:
    def __init__(self) -> None:
        self.children: list[Excerpt] = []
        self.terms: list[Counter[str]] = []
        self.postings: defaultdict[str, dict[int, int]] = defaultdict(dict)
        self.by_speaker: defaultdict[str, list[int]] = defaultdict(list)
        self.by_source: defaultdict[str, list[int]] = defaultdict(list)
        self.mentions: list[tuple[int, int, int]] = []
        """Times that a child speaks of: its row, their start and their end."""
        self.versions = Versions()
        self.levels: dict[str, Level] = {}
        self.vectors: Vectors = np.empty((0, 0), dtype=np.float32)
        self.word_signs: list[bytes] = []
        """Each child's word vectors, where late interaction is used."""
        self.times = np.empty(0, dtype=np.int64)
        self.tokens: Values = np.empty(0, dtype=np.float32)
        self.traits = np.empty(0, dtype=np.int64)
        """What kind of utterance each child is, as the ledger reads it."""
        self._events = 0
        self._vocabulary: list[str] = []
        self._sessions: list[object] = []

    def __len__(self) -> int:
        return len(self.children)

    def extend(self, events: Sequence[Event], vectors: Vectors, word_signs: Sequence[bytes] = ()) -> None:
        """Add events, with the vectors of their `child_texts`."""
        self.word_signs += word_signs
        times: list[int] = []
        for event in events:
            time = instant(event.occurred_at) if event.occurred_at else UNDATED
            self.versions.add(self._events, event, time)
            for start, end in passages(event.text):
                self._add_child(event, start, end, time)
                times.append(time)
            self._events += 1
        if times:
            self.vectors = np.concatenate([self.vectors, vectors]) if len(self.vectors) else vectors
            self.times = np.append(self.times, times)
            self.traits = np.append(self.traits, [traits_of(c.text) for c in self.children[-len(times) :]])
            self.tokens = np.array([len(c.label + c.text) / 4 + 1 for c in self.children], dtype=np.float32)
            self._vocabulary = sorted(self.postings)
            self._lay_out()

    def idf(self, term: str) -> float:
        holders = len(self.postings.get(term, ()))
        return math.log(1 + (len(self) - holders + 0.5) / (holders + 0.5))

    def frequencies(self, wanted: Sequence[str]) -> Values:
        """One row per term, one column per child."""
        counts = np.zeros((len(wanted), len(self)), dtype=np.float32)
        for row, term in zip(counts, wanted, strict=True):
            if posting := self.postings.get(term):
                row[list(posting)] = list(posting.values())
        return counts

    def related(self, wanted: Sequence[str]) -> Values:
        """Like `frequencies`: 1 where a child has another form of the term, or a word that the ledger's
        thesaurus relates to it.
        """
        found = np.zeros((len(wanted), len(self)), dtype=np.float32)
        for row, term in zip(found, wanted, strict=True):
            alike = (other for other, likeness in related_terms(term).items() if likeness >= _LEAST_LIKENESS)
            for other in {*alike, *self._forms(term)}.difference(wanted):
                if posting := self.postings.get(other):
                    row[list(posting)] = 1
        return found

    def _forms(self, term: str) -> list[str]:
        if len(term) < _SHORTEST_ROOT or not term.isalpha():
            return []
        first, stop = (bisect_left(self._vocabulary, bound) for bound in (term, f"{term}\U0010ffff"))
        return [
            *(term[:length] for length in range(_SHORTEST_ROOT, len(term))),
            *self._vocabulary[first:stop],
        ]

    def _add_child(self, event: Event, start: int, end: int, time: int) -> None:
        row, text, day = len(self), event.text[start:end], day_of(event.occurred_at)
        self.children.append(Excerpt(self._events, start, text, event.source_id, event.speaker, day))
        self.terms.append(Counter(terms(text)))
        for term, count in self.terms[row].items():
            self.postings[term][row] = count
        self.by_speaker[event.speaker or ""].append(row)
        self.by_source[event.source_id].append(row)
        if time != UNDATED:
            self.mentions += [(row, *period) for period in mentioned_periods(text, time)]
        # With no session, a day is one; with no date either, an event stands alone.
        self._sessions.append(event.session or day or self._events)

    def _lay_out(self) -> None:
        rows = np.arange(len(self))
        turns, sessions = _runs([child.sequence for child in self.children]), _runs(self._sessions)
        session_first, session_stop = sessions[0][sessions[2]], sessions[1][sessions[2]]
        bounds = {
            name: (np.maximum(rows - before, session_first), np.minimum(rows + after + 1, session_stop), rows)
            for name, (before, after) in WINDOWS.items()
        } | {"turn": turns, "session": sessions}
        lengths = running_total(np.array([held.total() + 1 for held in self.terms], dtype=np.float32))
        # A larger chunk's vector is the mean of its children's, so no text is ever truncated.
        sums = np.concatenate([np.zeros_like(self.vectors[:1]), np.cumsum(self.vectors, axis=0)])
        for name, (first, stop, of_child) in bounds.items():
            length, norm = lengths[stop] - lengths[first], np.linalg.norm(sums[stop] - sums[first], axis=1)
            self.levels[name] = Level(first, stop, of_child, length / length.mean(), np.maximum(norm, 1e-6))


def _runs(keys: Sequence[object]) -> tuple[Rows, Rows, Rows]:
    """Where each run of equal keys starts and stops, and the run of each key."""
    starts = np.array([row == 0 or key != keys[row - 1] for row, key in enumerate(keys)])
    first = np.flatnonzero(starts)
    return first, np.append(first[1:], len(keys)), np.cumsum(starts) - 1
