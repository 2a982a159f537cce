"""Measures evidence recall on real conversations under a token budget."""
