"""Fits the weights of the ledger's text signals."""
