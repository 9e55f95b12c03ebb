"""Budgets, batching, confirmation and scheduling. Nothing here trusts an attack or a model."""
