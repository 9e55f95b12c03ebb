"""Ridge regression."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def ridge(features: NDArray[Any], wanted: NDArray[Any], strength: float) -> NDArray[Any]:
    """Solved among the examples or among the features, whichever are fewer.

    `strength` is against an example's mean squared length.
    """
    few = len(features) < features.shape[1]
    gram = features @ features.T if few else features.T @ features
    gram.flat[:: len(gram) + 1] += strength * np.trace(gram) / len(features) + 1e-12
    if few:
        return np.asarray(features.T @ np.linalg.solve(gram, wanted))
    return np.linalg.solve(gram, features.T @ wanted)
