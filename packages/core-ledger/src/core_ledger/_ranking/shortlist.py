"""The passages on which fusion takes a closer look."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core_ledger._index.ids import Ids, Scores
from core_ledger._index.view import View
from core_ledger._ranking.bags import Bags
from core_ledger._ranking.match import first_equal
from core_ledger._ranking.portable import exp

REACH = 12
"""How many passages on each side count as near."""

_SHARPNESS = 1.2


@dataclass(frozen=True)
class Shortlist:
    """The passages with the best first-stage scores, best first."""

    view: View
    ids: Ids
    scores: Scores

    @cached_property
    def share(self) -> Scores:
        """By their scores, each one's chance of being the passage that is wanted."""
        odds = exp(_SHARPNESS * (self.scores - self.scores.max()))
        odds /= odds.sum()
        return odds

    @cached_property
    def before(self) -> Ids:
        return self.view.walk("previous", self.ids, REACH)

    @cached_property
    def after(self) -> Ids:
        return self.view.walk("following", self.ids, REACH)

    @cached_property
    def bags(self) -> Bags:
        return Bags(self.view, self.ids)

    def has(self, trait: int) -> Scores:
        found: Scores = (self._traits & trait != 0) * 1.0
        return found

    @cached_property
    def _traits(self) -> Ids:
        return self.view.passages.traits[self.ids]

    def share_of_fellows(self, groups: Ids) -> Scores:
        """For each passage, the `share` of the others in its group."""
        places = first_equal(groups)
        fellows: Scores = np.maximum(np.bincount(places, self.share)[places] - self.share, 0)
        return fellows
