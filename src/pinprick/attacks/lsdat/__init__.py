"""LSDAT: low-rank and sparse decomposition for decision-based attacks."""
