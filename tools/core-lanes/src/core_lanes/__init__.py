"""Finds evaluation lanes, runs them, and merges their scorecards."""
