"""What makes a passage likely to be evidence, whatever its subject."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.ids import Scores
from core_ledger._ranking.portable import log
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall.state import Product, RecallState
from core_ledger._text import english
from core_ledger._text.traits import Trait

_TRAITS = {
    "asks": Trait.ASKS,
    "ends_asking": Trait.ENDS_ASKING,
    "first_person": Trait.FIRST_PERSON,
    "own_past": Trait.OWN_PAST,
    "time": Trait.TIME,
    "number": Trait.NUMBER,
    "name": Trait.NAME,
    "change": Trait.CHANGE,
    "of_oneself": Trait.OF_ONESELF,
    "tells": Trait.TELLS,
    "tells_own": Trait.TELLS_OWN,
    "tells_past": Trait.TELLS_PAST,
    "tells_time": Trait.TELLS_TIME,
    "lasting": Trait.LASTING,
    "reacts": Trait.REACTS,
}
_WANTS = {
    trait: re.compile(rf"\b(?:{forms})\b", re.IGNORECASE)
    for trait, forms in (
        ("time", english.ASKS_WHEN),
        ("number", english.ASKS_NUMBER),
        ("name", english.ASKS_NAME),
        ("own_past", english.ASKS_EVENT),
    )
}
_TYPICAL_TERMS = 12
_ONLY_ASKS = -0.6


@dataclass(frozen=True, slots=True)
class Style:
    """Favours news over small talk, statements over questions, and the kind of answer that is asked for."""

    name: str = "style"
    gives = frozenset({Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        wanted = [trait for trait, form in _WANTS.items() if form.search(state.question.text)]
        traits = state.view.passages.traits
        state.scorers[self.name] = lambda ids: _ONLY_ASKS * (traits[ids] & Trait.ONLY_ASKS != 0)
        state.features.append(partial(_features, wanted))


def _features(wanted: list[str], best: Shortlist) -> dict[str, Scores]:
    ids, bags = best.ids, best.bags
    features = {f"style.{name}": best.has(trait) for name, trait in _TRAITS.items()}
    features |= {f"style.wanted_{name}": features[f"style.{name}"] for name in wanted}
    rarity = bags.idf / log(best.view.size + 100)
    first_said = np.full(len(bags.distinct), ids.max())
    np.minimum.at(first_said, bags.places, ids[bags.owners])
    is_news = first_said[bags.places] == ids[bags.owners]
    return features | {
        "style.news": np.bincount(bags.owners, is_news * rarity, len(ids)) / (bags.sizes + 2) * 2,
        "style.rare_words": np.bincount(bags.owners, rarity, len(ids)) / (bags.sizes + 2),
        "style.very_rare_words": np.bincount(bags.owners, np.square(rarity * rarity), len(ids))
        / (bags.sizes + 2)
        * 2,
        "style.substance": bags.sizes / (bags.sizes + _TYPICAL_TERMS),
        "style.opens_session": (best.before[0] < 0) * 1.0,
        "style.early": (best.before[1] < 0) * 1.0,
        "style.ends_session": (best.after[0] < 0) * 1.0,
    }
