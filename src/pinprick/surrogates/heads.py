"""The user's classes as a surrogate sees them: by its own last layer, or by a fitted one."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from pinprick.core.errors import InputError
from pinprick.core.labels import Classes, ClassNames, Label, plain
from pinprick.core.space import Array
from pinprick.numerics.ridge import ridge
from pinprick.surrogates.briefs import one_hot
from pinprick.surrogates.networks import Activations, Depth

LEAST_AGREEMENT = 0.3
"""A network that names so many of the examples rightly has the user's classes, in their order."""
RIDGE = 2.0
"""Against the features' mean square. Less fits the examples better, and carries over worse."""
SHARPNESS = 8.0
"""Makes a fitted head's scores, which are about 0 or 1, as far apart as logits."""


class Head(Protocol):
    depth: Depth
    count: int

    def index(self, label: Label) -> int | None: ...

    def scores(self, seen: Activations) -> Array: ...

    def pullback(self, slopes: Array) -> Activations:
        """From slopes along the scores to slopes along the network's activations."""


class OwnHead:
    depth: Depth = "logits"

    def __init__(self, names: ClassNames | None, count: int) -> None:
        self.classes, self.count = Classes(names, count), count

    def index(self, label: Label) -> int | None:
        with contextlib.suppress(InputError):
            return int(self.classes.find(label))
        return None

    def scores(self, seen: Activations) -> Array:
        return np.asarray(seen.logits)

    def pullback(self, slopes: Array) -> Activations:
        return Activations(logits=slopes)

    def fits(self, seen: Iterable[Activations], labels: Sequence[tuple[Label, ...]]) -> bool:
        """It takes no more from `seen` than it needs."""
        hits = []
        for one, own in zip(seen, labels, strict=True):
            if (answer := int(self.scores(one).argmax())) in map(self.index, own):
                hits.append(answer)
            # A network that always gives one answer agrees with a class by accident.
            varied = len(set(hits)) > 1 or len(set(labels)) == 1
            if varied and len(hits) >= LEAST_AGREEMENT * len(labels):
                return True
        return False


class FittedHead:
    """Ridge regression from the last features to the classes."""

    depth: Depth = "features"

    def __init__(self, features: Array, labels: Sequence[tuple[Label, ...]]) -> None:
        classes, wanted = one_hot(labels, np.float32)
        self.indices = {key: index for index, key in enumerate(classes)}
        self.count, self.mean = len(self.indices), features.mean(0)
        with threadpool_limits(1):  # The last bits of a sum would otherwise depend on the cores.
            self.weights = SHARPNESS * ridge(features - self.mean, wanted - wanted.mean(0), RIDGE).T

    def index(self, label: Label) -> int | None:
        return self.indices.get(plain(label))

    def scores(self, seen: Activations) -> Array:
        return np.asarray(np.vecdot(self.weights, seen.features - self.mean))

    def pullback(self, slopes: Array) -> Activations:
        return Activations(features=np.vecdot(self.weights.T, slopes))
