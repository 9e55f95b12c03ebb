"""Where in a picture an answer has suffered: on a coarse grid of cells, or object by object."""

import math
from abc import ABC, abstractmethod

import numpy as np
import scipy

from pinprick.attacks.base import Target
from pinprick.core.boxes import areas
from pinprick.core.space import Array
from pinprick.goals.base import Answer

CELLS = 2700
"""About how many cells a picture is divided into."""
REACH = 2.5
"""How many cells away a pattern is taken to act."""
MARGIN = 0.05
"""A pattern takes a place only if it leads there by this share of the mean damage."""
NEAREST, FURTHEST = 1, 5
"""How many cells beyond a class its surroundings go."""
SMALL_FIRST = 0.1
"""A box counts as this share of its side further away, so a small one keeps a place in a large."""
SPREAD, SIZE_SPREAD = 0.25, 0.3
"""How far a part of a box strays from its centre, in sides, and from its usual size."""


class Gauge(ABC):
    """Measures damage in each of a picture's places."""

    def __init__(self, target: Target) -> None:
        self.shape = target.x.shape[:2]
        self.cell = max(1, round(math.sqrt(math.prod(self.shape) / CELLS)))

    @abstractmethod
    def damage(self, answer: Answer) -> Array:
        """0 at the least."""

    @abstractmethod
    def leads(self, damage: Array, rival: Array, loss: float) -> Array:
        """The places where `damage` is worse."""

    def is_total(self, damage: Array) -> bool:
        """Whether nothing is left to break."""
        return False

    def cells(self, places: Array) -> Array:
        return places

    def pixels(self, cells: Array) -> Array:
        return cells.repeat(self.cell, 0).repeat(self.cell, 1)[: self.shape[0], : self.shape[1]]

    def patched(self, ground: Array, patch: Array, cells: Array) -> Array:
        result = ground.copy()
        rows, columns = (np.flatnonzero(cells.any(axis)) for axis in (1, 0))
        if len(rows):
            top, left, bottom, right = rows[0], columns[0], rows[-1] + 1, columns[-1] + 1
            part = np.s_[top * self.cell : bottom * self.cell, left * self.cell : right * self.cell]
            height, width, channels = result[part].shape
            # A mask with the channels folded into its rows is far quicker than a broadcast one.
            chosen = (
                cells[top:bottom, left:right].repeat(self.cell * channels, 1).repeat(self.cell, 0)
            )
            chosen = chosen[:height, : width * channels].reshape(height, width, channels)
            np.copyto(result[part], patch[part], where=chosen)
        return result


class MapGauge(Gauge):
    """For a segmenter, each cell is a place."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        assert target.clean.labels is not None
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
            scipy.ndimage.gaussian_filter(maps.reshape(2, *self.coarse.shape), (0, REACH, REACH))
        )

    def leads(self, damage: Array, rival: Array, loss: float) -> Array:
        """The loss is the overlap that is left, and the less there is, the less a gain counts."""
        ours, theirs = (lost + loss * gained for lost, gained in (damage, rival))
        return np.asarray(ours > theirs + MARGIN * theirs.mean())

    def some_class(self, rng: np.random.Generator) -> tuple[int, Array]:
        """One of the classes in view, more often a small one, and the cells in and around it."""
        labels = np.unique(self.coarse).astype(np.intp)
        odds = np.sqrt(self.worth[labels], dtype=float)
        label = int(rng.choice(labels, p=odds / odds.sum()))
        distances = scipy.ndimage.distance_transform_edt(self.coarse != label)
        return label, distances <= rng.uniform(NEAREST, FURTHEST)


class ObjectGauge(Gauge):
    """For a detector, each object is a place, and owns the cells that are nearest to its box."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        assert target.clean.objects is not None
        corners = target.clean.objects.corners
        self.centres, self.sides = (
            (corners[:, :2] + corners[:, 2:]) / 2,
            corners[:, 2:] - corners[:, :2],
        )
        self.middles = [np.arange(0, n, self.cell) + self.cell / 2 for n in self.shape[::-1]]
        grid = np.dstack(np.meshgrid(*self.middles))
        beyond = np.abs(grid[:, :, None] - self.centres) - self.sides / 2
        gaps = np.linalg.norm(beyond.clip(0), axis=3)
        self.owners = (gaps + SMALL_FIRST * np.sqrt(areas(corners))).argmin(axis=2)
        self.gaps = gaps.min(axis=2) / self.cell
        """How many cells from the nearest box each cell is."""

    def damage(self, answer: Answer) -> Array:
        """1 for an object that has given way."""
        assert answer.objects is not None
        return 1 - answer.objects.strengths

    def leads(self, damage: Array, rival: Array, loss: float) -> Array:
        return np.asarray(damage > rival)

    def is_total(self, damage: Array) -> bool:
        return bool((damage == 1).all())

    def cells(self, places: Array) -> Array:
        return np.asarray(places[self.owners])

    def parts(self, share: float, rng: np.random.Generator) -> Array:
        """The cells of one rectangle in each box, about `share` as wide and as high as the box."""
        centres = self.centres + rng.normal(0, SPREAD, self.sides.shape) * self.sides
        sides = share * rng.lognormal(0, SIZE_SPREAD, (len(centres), 1)) * self.sides
        reach = np.maximum(sides / 2, self.cell)
        across, down = (
            np.abs(middles[:, None] - centres[:, axis]) <= reach[:, axis]
            for axis, middles in enumerate(self.middles)
        )
        rows, columns = np.indices(self.owners.shape, sparse=True)
        return np.asarray(down[rows, self.owners] & across[columns, self.owners])
