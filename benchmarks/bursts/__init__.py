"""Rewrites conversations as bursts of short messages."""
