"""Where in a picture a segmenter's answer has suffered, on a coarse grid of cells."""

import math

import numpy as np
from scipy import ndimage

from pinprick.attacks.base import Target
from pinprick.core.space import Array
from pinprick.goals.base import Answer

CELLS = 2700
"""About how many places damage is measured in."""
REACH = 2.5
"""How many cells away a pattern is taken to act."""
MARGIN = 0.05
"""A pattern takes a place only if it leads there by this share of the mean damage."""
NEAREST, FURTHEST = 1, 5
"""How many cells beyond a class its surroundings go."""


class Gauge:
    def __init__(self, target: Target) -> None:
        assert target.clean.labels is not None
        self.shape = target.x.shape[:2]
        self.cell = max(1, round(math.sqrt(math.prod(self.shape) / CELLS)))
        self.clean = target.clean.labels.reshape(self.shape)
        self.coarse = self.clean[:: self.cell, :: self.cell]
        sizes = np.bincount(self.clean.ravel()) + self.clean.size / 100
        # A pixel of a small class is worth more, whether it is lost or gained.
        self.worth = np.append(1 / sizes, 100 / self.clean.size).astype(np.float32)

    def damage(self, answer: Answer) -> Array:
        """Two maps: of pixels lost from their class, and of pixels gained by another."""
        assert answer.labels is not None
        labels = answer.labels.reshape(self.shape)
        changed = np.flatnonzero(labels != self.clean)
        rows, columns = np.divmod(changed, self.shape[1])
        cells = rows // self.cell * self.coarse.shape[1] + columns // self.cell
        worths = (
            self.worth.take(side.take(changed).astype(np.intp), mode="clip")
            for side in (self.clean, labels)
        )
        maps = np.array([np.bincount(cells, worth, self.coarse.size) for worth in worths], float)
        return np.asarray(
            ndimage.gaussian_filter(maps.reshape(2, *self.coarse.shape), (0, REACH, REACH))
        )

    @staticmethod
    def leads(damage: Array, rival: Array, overlap: float) -> Array:
        """The cells where `damage` is worse. The less overlap is left, the less a gain counts."""
        ours, theirs = (lost + overlap * gained for lost, gained in (damage, rival))
        return np.asarray(ours > theirs + MARGIN * theirs.mean())

    def some_class(self, rng: np.random.Generator) -> tuple[int, Array]:
        """One of the classes in view, more often a small one, and the cells in and around it."""
        labels = np.unique(self.coarse).astype(np.intp)
        odds = np.sqrt(self.worth[labels], dtype=float)
        label = int(rng.choice(labels, p=odds / odds.sum()))
        distances = ndimage.distance_transform_edt(self.coarse != label)
        return label, distances <= rng.uniform(NEAREST, FURTHEST)

    def patched(self, ground: Array, patch: Array, cells: Array) -> Array:
        chosen = cells.repeat(self.cell, 0).repeat(self.cell, 1)
        return np.where(chosen[: self.shape[0], : self.shape[1], None], patch, ground)
