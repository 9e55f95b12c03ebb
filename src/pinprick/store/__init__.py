"""The run folder. run.db is the source of truth, and everything else derives from it."""
