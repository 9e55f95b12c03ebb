"""Random views of a picture. What works through many of them carries over to other networks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WIDEST_ZOOM, USUAL_TURN = 1.45, 0.15
"""A factor either way, and radians. Milder views carried over less to transformers."""


class View(NamedTuple):
    """An affine map from the view to the picture, in which each axis runs from -1 to 1."""

    matrix: tuple[tuple[float, ...], tuple[float, ...]] = ((1, 0, 0), (0, 1, 0))

    @classmethod
    def draw(
        cls, rng: np.random.Generator, share: float = 1.0, vigour: float = 1.0, mirrors: bool = True
    ) -> View:
        """About `share` of the picture's width, zoomed, turned, shifted and perhaps mirrored."""
        width = share * WIDEST_ZOOM ** (vigour * rng.uniform(-1, 1))
        angle, mirror = (
            vigour * rng.normal(0, USUAL_TURN),
            int(rng.choice((-1, 1))) if mirrors else 1,
        )
        across, down = rng.uniform(-1, 1, 2) * max(1 - width, 0.1 * min(1, 2.5 * vigour))
        cos, sin = width * math.cos(angle), width * math.sin(angle)
        return cls(((cos * mirror, -sin, across), (sin * mirror, cos, down)))

    def in_pixels(self, view_size: Sequence[int], picture_size: Sequence[int]) -> list[float]:
        """The matrix's six entries, for pixels counted from the top left corner."""
        (height, width), half = view_size, np.divide(picture_size[::-1], 2)[:, None]
        matrix = np.array(self.matrix) @ [[2 / width, 0, -1], [0, 2 / height, -1], [0, 0, 1]]
        return [*(half * (matrix + np.array([0, 0, 1]))).flat]

    def inverse(self) -> View:
        first, second, _ = np.linalg.inv([*self.matrix, (0, 0, 1)]).tolist()
        return View((tuple(first), tuple(second)))
