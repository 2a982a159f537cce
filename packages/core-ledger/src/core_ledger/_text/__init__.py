"""Words, sentences, names and dates: pure functions, with what depends on a language kept as data."""
