"""The scorecard's format."""
