"""Claims, entities and episodes: what the evidence says, and when it was true."""

from core_ledger._base.claim import Claim
from core_ledger._claims.added import drop_attached
from core_ledger._claims.associations import export_associations, move_associations
from core_ledger._claims.borrowing import Loans
from core_ledger._claims.extraction import Extractor
from core_ledger._claims.index import changing, clear_claims, index_claims, verify_claims
from core_ledger._claims.records import ClaimRecord, Entity, Episode

__all__ = [
    "Claim",
    "ClaimRecord",
    "Entity",
    "Episode",
    "Extractor",
    "Loans",
    "changing",
    "clear_claims",
    "drop_attached",
    "export_associations",
    "index_claims",
    "move_associations",
    "verify_claims",
]
