"""Errors, digests, files and secrets."""
