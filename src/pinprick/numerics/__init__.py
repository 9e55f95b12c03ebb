"""Numerical methods that know nothing of models or runs."""
