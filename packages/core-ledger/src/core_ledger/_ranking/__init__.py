"""The formulas that the stages share."""
