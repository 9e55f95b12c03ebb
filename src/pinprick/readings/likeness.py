"""Whether two outputs are the same answer, allowing for the rounding of different batches."""

import numpy as np

from pinprick.core.space import Array

KEPT_VALUES = 4096
TOLERANCE = 0.01
"""Of the largest value. Half precision in another batch moves outputs by less than this."""


def sketch(values: Array) -> Array:
    """Enough of an output to know it again."""
    return np.array(values.ravel()[:: -(-values.size // KEPT_VALUES) or 1])


def alike(first: Array, second: Array) -> bool:
    first, second = sketch(first), sketch(second)
    kinds = {"f" if side.dtype.kind in "uifb" else side.dtype.kind for side in (first, second)}
    if first.shape != second.shape or len(kinds) > 1:
        return False
    if not first.size:
        return True
    if first.dtype.names:
        tops = {side["label"][side["score"].argmax()] for side in (first, second)}
        return len(tops) == 1 and alike(np.sort(first["score"]), np.sort(second["score"]))
    if first.dtype.kind != "f":
        return bool(np.mean(first != second) <= TOLERANCE / 10)
    scale = np.abs(first).max(where=np.isfinite(first), initial=1e-3)
    return np.allclose(first, second, rtol=0, atol=TOLERANCE * scale, equal_nan=True)
