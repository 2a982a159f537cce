"""Whether the claims that were found answer the question."""

from core_ledger._base.capsule import Support
from core_ledger._reasoning.affinity import (
    IN_NAME,
    RELATED_WORD,
    SAME_NOUN,
    TELLING,
    holds_a_number,
    names_an_aspect,
)
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.mentions import Mention
from core_ledger._reasoning.paths import Path, Walker
from core_ledger._reasoning.question import Word
from core_ledger._text.words import stem

_AGE = stem("age")
_MORE_THAN_A_HINT = 0.45


def judge_claims(inquiry: Inquiry) -> Support | None:
    """None when the question is not about anything that claims know."""
    if inquiry.paths is None or not inquiry.mentions:
        return None
    if any(token.word == "why" for token in inquiry.tokens):
        return None  # a claim holds no reasons
    paths = inquiry.best_paths()
    verdicts = {
        _judge_path(inquiry.walker, next((path for path in paths if path.start == start), Path(start)))
        for start in inquiry.starts
    }
    if inquiry.links and not inquiry.anchors_alone:
        # The question names both ends of a claim, as in "when did Ana move to Porto".
        asks_more = any(
            word.required and inquiry.walker.is_attribute(word) for word in inquiry.walker.asking.words
        )
        return "partial" if asks_more and "none" in verdicts else "supported"
    if verdicts == {"supported"}:
        return "supported"
    if not any(start.is_subject or start.first in inquiry.subject_places for start in inquiry.starts):
        return None
    return "none" if verdicts == {"none"} else "partial"


def _judge_path(walker: Walker, path: Path) -> Support:
    words = walker.asking.words
    fit = dict(zip(words, path.fit or [0.0] * len(words), strict=True))
    telling = [word for word in words if word.term not in lexicon().framing]
    met = {word: fit[word] for word in telling if fit[word] >= TELLING}
    answers = path.steps[-1].found.answers if path.steps else []
    if not telling:
        return "supported" if answers else "partial"
    if not met or (max(met.values()) < _MORE_THAN_A_HINT and len(met) < len(telling)):
        return "none" if _is_ruled_out(walker, path.start, telling) else "partial"
    unmet = [word for word in telling if word not in met and word.required and walker.is_attribute(word)]
    missing = [word for word in unmet if not names_an_aspect(word.term, path.steps[-1].predicate)]
    if missing and _echoes_a_statement(telling, met, missing):
        return "partial"
    if _asks_for_what_the_path_lacks(walker, path, met, missing):
        return "none"
    if missing:
        sure = [word for word in missing if word.possessed or not lexicon().is_vague(word.term)]
        return "none" if sure and _is_about_something_else(met, sure) else "partial"
    if walker.asking.form == "number" and answers and not any(holds_a_number(fact.value) for fact in answers):
        return "none" if max(met.values()) < SAME_NOUN else "partial"
    return "supported" if answers and walker.is_convincing(path) else "partial"


def _is_ruled_out(walker: Walker, start: Mention, words: list[Word]) -> bool:
    """No word names a predicate of the entity. Is something else meant, or is the wording just unfamiliar?

    A plain question names its attribute. A roundabout one has vague words, or words that no list knows.
    """
    known, asking, affinities = lexicon(), walker.asking, walker.affinities
    predicates = walker.knowledge.predicates_of(start.name)
    if any(word.term == _AGE for word in words) and any(map(affinities.is_date_of_birth, predicates)):
        return False  # the one follows from the other
    if asking.is_plain or any(word.required and known.is_plain_attribute(word.term) for word in words):
        return True
    if asking.form in ("number", "count") and not any(map(affinities.has_numbers, predicates)):
        return True
    if asking.form == "yes or no" and all(
        affinities.is_foreign(w.term, p) for w in words for p in predicates
    ):
        return True
    exact = [word for word in words if not known.is_vague(word.term)]
    if any(walker.names_a_predicate(word, TELLING if word in exact else IN_NAME) for word in words):
        return True
    is_understood = bool(exact) and all(known.knows(word.term) for word in exact)
    if is_understood and any(known.is_plain_attribute(word.term) for word in exact):
        return True
    if asking.kind != "amount" and not all(map(affinities.concepts, predicates)):
        return False  # nothing is known of the other words for this predicate
    if asking.kind and not any(affinities.of_kind(asking.kind, predicate) for predicate in predicates):
        return True
    return is_understood


def _echoes_a_statement(telling: list[Word], met: dict[Word, float], missing: list[Word]) -> bool:
    """Whether all but the noun asked for are the predicate's own words, so that the noun describes its value.

    So it is in "at which venues has Ana given a talk", but not where the words go with that noun anyway, as
    in "which instrument does Ana play".
    """
    known = lexicon()
    if any(word.possessed for word in missing) or any(w not in met and not w.required for w in telling):
        return False
    meant = {concept for word in missing for concept in known.concepts(word.term)}
    verbs = [word for word, fit in met.items() if fit >= RELATED_WORD and not word.required]
    return any(meant.isdisjoint(known.concepts(word.term)) for word in verbs)


def _asks_for_what_the_path_lacks(
    walker: Walker, path: Path, met: dict[Word, float], missing: list[Word]
) -> bool:
    """Whether the thing asked for is plainly another attribute, and the words that were met only qualify it.

    The colour of Ana's hair is no help with "what colour is Ana's kitchen".
    """
    last, owned = path.steps[-1], {word.phrase for word in met if word.possessed}
    if owned and walker.leads_to_someone(last):
        return False  # the text may tell the rest about them
    if any(fit >= SAME_NOUN and not word.required for word, fit in met.items()):
        # In "which bank does Ana work for", the verb names the predicate and the noun describes its value.
        missing = [word for word in missing if word.possessed]
    return any(
        lexicon().is_plain_attribute(word.term) and walker.affinities.is_foreign(word.term, last.predicate)
        for word in missing
        if not owned or word.phrase in owned
    )


def _is_about_something_else(met: dict[Word, float], missing: list[Word]) -> bool:
    """Whether the words that a path accounts for were meant for the attribute that it lacks.

    In "what instrument does Ana play" and "where does Ana's sister live", Ana's sport and home are no help.
    """
    known = lexicon()
    meant = {
        concept for word in missing for concept in known.concepts(word.term) if word.term in concept.nouns
    }
    through_someone = any(word.possessed for word in missing) and any(concept.is_person for concept in meant)
    if through_someone and not any(word.possessed for word in met):
        return True
    own = [fit for word, fit in met.items() if word.required or meant.isdisjoint(known.concepts(word.term))]
    return sum(own) < SAME_NOUN and not any(word.required for word in met)
