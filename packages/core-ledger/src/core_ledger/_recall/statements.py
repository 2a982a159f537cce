"""Steps from name to name through plain text, for a namespace that has no claims to follow."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core_ledger._claims.timing import Selection
from core_ledger._ranking.match import Match
from core_ledger._recall import speakers
from core_ledger._recall.claims import TELLING, Path, Step
from core_ledger._recall.state import RecallState
from core_ledger._text import english
from core_ledger._text.names import proper_names
from core_ledger._text.passages import sentences
from core_ledger._text.related import stand_ins
from core_ledger._text.words import terms, words

_PASSAGES_READ = 10
_STATEMENTS_FOLLOWED = 3


class _Statement(NamedTuple):
    row: int
    fit: tuple[float, ...]
    names: tuple[str, ...]
    reverse: bool
    """The known name comes after the other, as it does where the other is the subject."""


class Statements:
    """A sentence that names someone, or in which they say "I", leads to the other names in it."""

    def __init__(self, state: RecallState, match: Match, start: str) -> None:
        self._view, self._match = state.view, match
        asked = [term for token in state.question.tokens for term in token.terms if term not in terms(start)]
        self._wanted = list(map(stand_ins, asked))
        self._read: dict[str, list[_Statement]] = {}
        self.start = Path(start, (0.0,) * len(asked))

    def extend(self, path: Path, stage: str) -> Iterator[Path]:
        """Through the statements that account for most of what is left, the latest first among equals."""
        passed = {row for step in path.steps for row in step.rows}
        longer = []
        for found in (found for end in path.ends for found in self._about(end) if found.row not in passed):
            fit = tuple(map(max, path.fit, found.fit))
            # The first relation may be put in other words, so any other name may start a chain.
            if sum(fit) - sum(path.fit) >= TELLING or (found.names and not path.steps):
                step = Step("", found.reverse, Selection([], []), found.names, (found.row,))
                longer.append(Path(path.start, fit, (*path.steps, step), stage))
        longer.sort(key=lambda each: (-round(each.score, 1), -each.steps[-1].rows[0]))
        yield from longer[:_STATEMENTS_FOLLOWED] if path.steps else longer

    def _about(self, name: str) -> list[_Statement]:
        if name not in self._read:
            rows = speakers.about(self._view, name)
            rows = rows[np.lexsort((-rows, -self._match.score(rows).round(2)))[:_PASSAGES_READ]]
            texts = zip(rows.tolist(), self._view.texts(rows), strict=True)
            self._read[name] = [found for row, text in texts for found in self._statements(name, row, text)]
        return self._read[name]

    def _statements(self, name: str, row: int, text: str) -> Iterator[_Statement]:
        speaker = self._view.event(self._view.event_id(row)).speaker or ""
        for sentence in (text[start:end] for start, end in sentences(text)):
            place, is_own = sentence.find(name), not english.FIRST_PERSON.isdisjoint(words(sentence))
            if sentence.endswith("?") or (place < 0 and not (is_own and name in speaker)):
                continue
            names = [other for other in proper_names(sentence) if name not in other]
            reverse = place >= 0 and (is_own or any(0 <= sentence.find(other) < place for other in names))
            held = set(terms(sentence))
            fit = (max(map(wanted.__getitem__, held & wanted.keys()), default=0.0) for wanted in self._wanted)
            yield _Statement(row, tuple(fit), tuple(names[:2] or ([speaker] if reverse else [])), reverse)
