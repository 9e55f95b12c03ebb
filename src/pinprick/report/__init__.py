"""Showing runs to people. Everything here derives from the store."""
