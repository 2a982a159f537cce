"""The text index, a projection of the evidence: passages and the keys of their terms, stored in blocks."""
