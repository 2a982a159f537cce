"""One file a job. `Ledger` is the public face of these."""
