"""Measures what a large tool result costs the context."""
