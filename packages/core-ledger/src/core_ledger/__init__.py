"""Evidence and temporal claims on SQLite, compiled into token-budgeted capsules."""
