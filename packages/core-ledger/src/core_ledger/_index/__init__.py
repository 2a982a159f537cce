"""Projections of the evidence that find passages: FTS5 postings, a term dictionary, columns and vectors."""
