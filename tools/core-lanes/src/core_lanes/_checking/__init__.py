"""What differs between two runs, and whether it is a regression."""
