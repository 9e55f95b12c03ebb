"""Whether two outputs are the same answer, allowing for the rounding of different batches."""

import numpy as np

from pinprick.space import Array

KEPT_VALUES = 4096
TOLERANCE = 0.01


def sketch(output: Array) -> Array:
    """Enough of an output to know it again."""
    return np.array(output.ravel()[:: -(-output.size // KEPT_VALUES) or 1])


def alike(first: Array, second: Array) -> bool:
    first, second = sketch(first), sketch(second)
    if first.shape != second.shape or first.dtype.kind != second.dtype.kind:
        return False
    if first.dtype.names:
        return alike(np.sort(first["score"]), np.sort(second["score"])) and bool(
            first["label"][first["score"].argmax()] == second["label"][second["score"].argmax()]
        )
    if first.dtype.kind != "f":
        return bool(np.mean(first != second) <= TOLERANCE / 10)
    scale = np.abs(first).max(where=np.isfinite(first), initial=1e-3)
    return np.allclose(first, second, rtol=0, atol=TOLERANCE * scale, equal_nan=True)
