"""A sketch of a model of records or short arrays: a kernel regression on the user's own data."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pinprick.attacks.auto.sketch import own_and_rivals
from pinprick.attacks.patterns import normalised
from pinprick.core.labels import Label
from pinprick.core.space import Array, Space
from pinprick.surrogates.briefs import Example, one_hot

FEWEST_EXAMPLES, MOST_EXAMPLES = 10, 1000
MOST_ENTRIES = 4096
"""In a longer input, the same entry seldom means the same thing from one example to the next."""


class Kernel(NamedTuple):
    width: float
    """Squared, against an example's mean squared distance from the data's centre."""
    ridge: float


GRAINS = {"coarse": Kernel(16, 0.25), "fine": Kernel(0.5, 4)}
"""The first is nearly linear, and the second follows the nearby examples."""


def suits(space: Space) -> bool:
    is_media = space.kind == "audio" or (space.kind == "image" and space.is_picture)
    return not is_media and math.prod(space.shape) <= MOST_ENTRIES


class KernelSketch:
    def __init__(self, examples: Sequence[Example], kernel: Kernel, by_column: bool) -> None:
        """A table's columns are each in their own units, so are scaled `by_column`."""
        rows = np.array([example.picture.ravel() for example in examples], float)
        self.centre, variances = rows.mean(axis=0), rows.var(axis=0)
        spreads = np.sqrt(variances if by_column else variances + variances.mean())
        self.units = np.where(spreads > 0, spreads, np.inf) * np.sqrt(kernel.width * len(spreads))
        self.places = (rows - self.centre) / self.units
        self.classes, wanted = one_hot([example.classes for example in examples], float)
        self.shares = wanted.mean(axis=0)
        squares = np.vecdot(self.places, self.places)
        gram = np.exp(self.places @ self.places.T - np.add.outer(squares, squares) / 2)
        gram.flat[:: len(gram) + 1] += kernel.ridge
        self.weights = np.linalg.solve(gram, wanted - self.shares)

    def directions(
        self, row: Array, away: Sequence[Label], toward: Sequence[Label], most: int
    ) -> list[Array]:
        """One toward each class that it knows and that would be a failure, the nearest first."""
        if row.size != self.centre.size:
            return []
        offsets = self.places - (row.ravel() - self.centre) / self.units
        pulls = np.exp(-np.vecdot(offsets, offsets) / 2)[:, None] * self.weights
        scores = pulls.sum(axis=0) + self.shares
        own, rivals = own_and_rivals(self.classes, scores, away, toward)
        leaving = pulls[:, own].sum(axis=1)
        slopes = (np.einsum("n,nd", pulls[:, n] - leaving, offsets) for n in rivals[:most])
        return [normalised(one / self.units).reshape(row.shape) for one in slopes if one.any()]


def fit(examples: Sequence[Example], grain: str, by_column: bool = False) -> KernelSketch | None:
    alike = [one for one in examples if one.picture.shape == examples[0].picture.shape]
    if len(alike) < FEWEST_EXAMPLES or len({example.classes for example in alike}) < 2:
        return None
    with threadpool_limits(1):  # The last bits of a sum would otherwise depend on the cores.
        return KernelSketch(alike[:MOST_EXAMPLES], GRAINS[grain], by_column)
