"""Exact vector recall, and the algebra of Cl(4,1)."""
