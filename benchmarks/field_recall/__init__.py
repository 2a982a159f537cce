"""Whether recall by field deserves a place in the capsule."""
