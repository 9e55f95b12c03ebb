"""Attacks: one file for each method. `catalogue` lists them."""
