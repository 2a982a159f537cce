"""Measures how a vector store's recall latency grows with its size."""
