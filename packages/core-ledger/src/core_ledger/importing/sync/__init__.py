"""Messages to changes: what each is to the ledger, and writing it."""
