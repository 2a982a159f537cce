"""Following relations from one entity to the next."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from core_ledger._recall.claims import TELLING, ClaimSearch, Path
from core_ledger._recall.speakers import is_a_crowd
from core_ledger._recall.state import Product, RecallState
from core_ledger._recall.statements import Statements
from core_ledger._text import english
from core_ledger._text.names import capitalised_runs

_SCORE = 12.0
_CHAINS_SHOWN = 4
_LONGEST_NESTED_QUESTION = 12


@dataclass(frozen=True, slots=True)
class Links:
    """Hops from name to name, by claims or else by text, while each hop accounts for more of the question."""

    max_hops: int = 4
    width: int = 6
    """How many paths are carried from one hop to the next."""
    name: str = "links"
    uses = frozenset({Product.PATHS, Product.TERMS})
    gives = frozenset({Product.PATHS, Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        if state.paths:
            state.paths += self._by_claims(state)
        elif (match := state.match("terms")) and (name := _nested_name(state)):
            statements = Statements(state, match, name)
            first = list(statements.extend(statements.start, self.name))
            longer = self._walk(first, statements.extend)
            # A chain counts only if it accounts for more than any one statement does.
            least = max((path.score for path in first), default=0) + TELLING / 2
            chains = sorted((path for path in longer if path.score >= least), key=lambda path: -path.score)
            rows = [[row for step in path.steps for row in step.rows] for path in chains[:_CHAINS_SHOWN]]
            state.add_row_signal(
                self.name, {r: _SCORE - n / 2 for n, own in reversed(list(enumerate(rows))) for r in own}
            )

    def _walk(self, frontier: list[Path], extend: Callable[[Path, str], Iterable[Path]]) -> list[Path]:
        found: list[Path] = []
        for _ in range(self.max_hops - 1):
            open_ended = (path for path in frontier if path.ends and not path.is_complete)
            best = sorted(open_ended, key=lambda path: -path.score)[: self.width]
            frontier = [longer for path in best for longer in extend(path, self.name)]
            found += frontier
        return found

    def _by_claims(self, state: RecallState) -> list[Path]:
        claims, words = state.claims, state.question.words
        if "who" in words and not words.isdisjoint(english.SHARING_WORDS):
            return [peers for path in claims.best_paths(state.paths) if (peers := self._peers(claims, path))]
        frontier = [path for path in state.paths if path.steps]
        is_nested = len({word.phrase for word in claims.words}) > 1 or any(
            word.possessed for word in claims.words
        )
        if is_nested and not any(path.is_complete for path in frontier):
            # A word that nothing explains may name a relation, as in "where does Ana's sweetheart live".
            starts = (path for path in state.paths if not path.steps)
            frontier = [path for start in starts for path in claims.extend(start, self.name, guess=True)]
        return self._walk(
            [p for p in frontier if any(map(claims.knowledge.predicates_of, p.ends))], claims.extend
        )

    def _peers(self, claims: ClaimSearch, path: Path) -> Path | None:
        """Back along the last step, to the others who have the same value."""
        last = path.steps[-1]
        step = claims.step(path, last.predicate, reverse=True)
        if last.reverse or not step.found.answers:
            return None
        return replace(path, fit=(1.0,) * len(path.fit), steps=(*path.steps, step), stage=self.name)


def _nested_name(state: RecallState) -> str | None:
    """The name that a short question starts from, unless it is about the asker or a main speaker."""
    question = state.question
    written = [token.written for token in question.tokens]
    if (
        any(speaker.participant for speaker in question.speakers)
        or not question.words.isdisjoint(english.FIRST_PERSON)
        or sum(len(token.terms) for token in question.tokens) > _LONGEST_NESTED_QUESTION
        or not ("s" in question.words or is_a_crowd(state.view))
    ):
        return None
    runs = [speaker.positions for speaker in question.speakers] or [
        r for r in capitalised_runs(written) if r.start
    ]
    return " ".join(written[runs[-1].start : runs[-1].stop]) if runs else None
