"""What a scale of numbers shows about where they turn positive."""

import numpy as np

from pinprick.core.space import Array
from pinprick.readings.base import UnclearOutputError, are_probabilities

ROUNDING = 0.02
"""Probabilities that a server has rounded, or computed in half precision, add up this closely."""


def threshold_for(values: Array, stated: float | None, subject: str) -> tuple[float, bool]:
    """The threshold, and whether it rests on the values being probabilities."""
    if stated is not None:
        return stated, False
    if are_probabilities(values):
        return 0.5, True
    if values.min() < 0:
        return 0.0, False
    raise UnclearOutputError(
        f"the model's {subject} holds {values.min():g} to {values.max():g}, which is no sign of "
        "probabilities or of logits. Say where it turns positive with --threshold."
    )


def adds_up_to_one(values: Array, axis: int | None = -1) -> bool:
    total = values.sum(axis, dtype=float)
    return are_probabilities(values) and np.allclose(total, 1, rtol=0, atol=ROUNDING)
