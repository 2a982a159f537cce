"""The text index, a projection of the evidence: passage records in blocks, and their terms in FTS5."""
