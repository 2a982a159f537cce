"""The claims of the entities that the question names."""

from dataclasses import dataclass, replace

from core_ledger._recall.state import Product, RecallState


@dataclass(frozen=True, slots=True)
class Entities:
    """Finds names, aliases, first names and surnames, and their claims on what is asked."""

    by_time: bool = True
    """Whether it, and the stages after it, choose among revisions by their valid time; if not, all count."""
    name: str = "entities"
    gives = frozenset({Product.PATHS})

    def __call__(self, state: RecallState) -> None:
        claims = state.claims
        claims.by_time = self.by_time
        for mention in claims.starts:
            start = replace(claims.start(mention), stage=self.name)
            state.paths += [start, *claims.extend(start, self.name)]
