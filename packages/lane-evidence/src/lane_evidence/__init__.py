"""Measures evidence per token on memory that streams in and changes."""
