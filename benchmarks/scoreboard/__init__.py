"""Evidence recall on each development set, with that set left out of the fit."""
