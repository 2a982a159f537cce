"""Other words for a word: `related_words.txt`, and the attribute lexicon that claims are matched by."""

from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from core_ledger._reasoning.lexicon import lexicon
from core_ledger._text.words import terms


class Related(NamedTuple):
    """Stems that may stand for a stem, from the closest to the loosest."""

    synonyms: frozenset[str]
    kinds: frozenset[str]
    loose: frozenset[str]


@cache
def _tables() -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    synonyms: defaultdict[str, set[str]] = defaultdict(set)
    kinds: defaultdict[str, set[str]] = defaultdict(set)
    for line in Path(__file__).with_name("related_words.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            heads, _, members = map(terms, line.partition(">"))
            for head in heads:
                (kinds if members else synonyms)[head].update(members or heads)
    return dict(synonyms), dict(kinds)


@lru_cache(maxsize=4096)
def related(term: str, word_list: bool = True, attributes: bool = True) -> Related:
    synonyms, kinds = (table.get(term, set()) for table in (_tables() if word_list else ({}, {})))
    concepts = lexicon().concepts(term) if attributes else ()
    values = {value for concept in concepts if term in concept.nouns for value in concept.values}
    loose = {word for concept in concepts for word in concept.nouns | concept.related}
    groups = (synonyms, kinds | values, loose)
    return Related(
        *(frozenset(word for word in group if word != term and "_" not in word) for group in groups)
    )


def related_terms(term: str) -> frozenset[str]:
    """The stems that the lexical stage accepts for a stem: its near-synonyms, and things of its kind."""
    return related(term).synonyms | related(term).kinds
