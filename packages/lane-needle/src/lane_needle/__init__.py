"""Measures whether a vector store finds one planted vector among many."""
