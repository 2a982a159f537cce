"""Errors, times and the public records."""
