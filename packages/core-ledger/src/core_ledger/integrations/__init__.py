"""The ledger in agent frameworks. Each module needs the extra of its own name."""
