"""The public functions, which wire the other layers together."""
