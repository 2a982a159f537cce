"""Tunes the hybrid RAG baseline."""
