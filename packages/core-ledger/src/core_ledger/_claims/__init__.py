"""Claims, entities and episodes: what the evidence says, and when it was true."""

from core_ledger._base.claim import Claim, decode_claims, encode_claims
from core_ledger._claims.associations import drop_associations, export_associations, move_associations
from core_ledger._claims.extraction import Extractor, extract_claims
from core_ledger._claims.index import clear_claims, index_claims, unindex_claims, verify_claims
from core_ledger._claims.records import ClaimRecord, Entity, Episode

__all__ = [
    "Claim",
    "ClaimRecord",
    "Entity",
    "Episode",
    "Extractor",
    "clear_claims",
    "decode_claims",
    "drop_associations",
    "encode_claims",
    "export_associations",
    "extract_claims",
    "index_claims",
    "move_associations",
    "unindex_claims",
    "verify_claims",
]
