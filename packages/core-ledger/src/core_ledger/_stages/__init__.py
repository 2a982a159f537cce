"""One file a stage. No stage imports another."""
