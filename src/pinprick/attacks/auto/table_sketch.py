"""A sketch of a model of records: a kernel regression, fitted to the user's own table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pinprick.core.labels import Label, plain
from pinprick.core.space import Array
from pinprick.surrogates.briefs import Example

FEWEST_EXAMPLES, MOST_EXAMPLES = 10, 1000


class Kernel(NamedTuple):
    width: float
    """Squared, against a record's mean squared distance from the table's centre."""
    ridge: float


KERNELS = (Kernel(16, 0.25), Kernel(0.5, 4))
"""The first is nearly linear, and the second follows the nearby records."""


class TableSketch:
    def __init__(self, examples: Sequence[Example], kernel: Kernel) -> None:
        records = np.array([example.picture.ravel() for example in examples], float)
        self.centre, spreads = records.mean(axis=0), records.std(axis=0)
        self.units = np.where(spreads > 0, spreads, np.inf) * np.sqrt(kernel.width * len(spreads))
        self.records = (records - self.centre) / self.units
        keys = [set(map(plain, example.classes)) for example in examples]
        self.classes = sorted(set().union(*keys))
        wanted = np.array([[key in own for key in self.classes] for own in keys], float)
        self.shares = wanted.mean(axis=0)
        gram = np.array([self._likeness(record) for record in self.records])
        self.weights = np.linalg.solve(
            gram + kernel.ridge * np.eye(len(gram)), wanted - self.shares
        )

    def slopes(self, record: Array, away: Sequence[Label], toward: Sequence[Label]) -> list[Array]:
        """For each column, toward each class that would be a failure, the nearest class first."""
        place = (record - self.centre) / self.units
        pulls = self._likeness(place)[:, None] * self.weights
        scores = pulls.sum(axis=0) + self.shares
        slopes = np.einsum("nc,nd->cd", pulls, self.records - place) / self.units
        own, wanted = (
            [self.classes.index(key) for key in map(plain, labels) if key in self.classes]
            for labels in (away, toward)
        )
        others = wanted if toward else [n for n in range(len(scores)) if n not in own]
        return [slopes[n] - slopes[own].sum(0) for n in sorted(others, key=lambda n: -scores[n])]

    def _likeness(self, place: Array) -> Array:
        return np.asarray(np.exp(-np.square(self.records - place).sum(axis=1) / 2))


def fit(examples: Sequence[Example], kernel: Kernel) -> TableSketch | None:
    if len(examples) < FEWEST_EXAMPLES or len({example.classes for example in examples}) < 2:
        return None
    with threadpool_limits(1):  # The last bits of a sum would otherwise depend on the cores.
        return TableSketch(examples[:MOST_EXAMPLES], kernel)
