"""A crash-safe, replayable turn loop that bounds tool output."""
