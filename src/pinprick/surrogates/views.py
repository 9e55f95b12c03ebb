"""Random views of a picture. What works through many of them carries over to other networks."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

WIDEST_ZOOM, USUAL_TURN = 1.45, 0.15
"""A factor either way, and radians. Milder views carried over less to transformers."""


class View(NamedTuple):
    """An affine map from the view to the picture, in which each axis runs from -1 to 1."""

    matrix: tuple[tuple[float, float, float], tuple[float, float, float]] = ((1, 0, 0), (0, 1, 0))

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

    def __call__(self, pictures: Any, size: tuple[int, ...], mode: str = "bilinear") -> Any:
        matrix = torch.tensor([self.matrix], dtype=pictures.dtype, device=pictures.device)
        grid = functional.affine_grid(matrix, (1, 1, *size), align_corners=False)
        grid = grid.expand(len(pictures), -1, -1, -1)
        return functional.grid_sample(pictures, grid, mode, "reflection", align_corners=False)
