"""A sketch of the model: a tiny network fitted to the user's own small pictures, without torch.

It has one layer of filters, which are patches of the pictures themselves, and a linear head (Coates
et al. 2011). It classifies poorly, but its gradients point much the way a real network's do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from pinprick.attacks.patterns import normalised, resized
from pinprick.core.labels import Label, plain
from pinprick.core.space import Array, Space
from pinprick.surrogates.briefs import Example

SIDE, CELLS = 32, 4
"""Pictures are sketched at this size, and filters' responses are averaged on so coarse a grid."""
SMALLEST, LARGEST = 20, 64
"""In a larger picture a model looks at detail that the sketch cannot see."""
FEWEST_EXAMPLES = 30
RIDGE = 8.0
"""Against the features' mean square. A looser fit classifies better, and carries over worse."""


class Grain(NamedTuple):
    patch: int
    filters: int
    softening: float
    """Patches are whitened down to this variance. Less brings out finer detail."""


GRAINS = {"coarse": Grain(5, 48, 0.3), "fine": Grain(3, 32, 0.005)}
"""A hardened network follows the first, and an ordinary one the second."""


def suits(space: Space) -> bool:
    return len(space.extent) == 2 and SMALLEST <= min(space.extent) <= max(space.extent) <= LARGEST


class Sketch:
    def __init__(self, examples: Sequence[Example], grain: Grain) -> None:
        self.patch, self.channels = grain.patch, examples[0].picture.shape[2]
        pictures = [self._framed(example.picture) for example in examples]
        keys = [set(map(plain, example.classes)) for example in examples]
        self.classes = sorted(set().union(*keys))
        self.filters = _filters([self._patches(picture) for picture in pictures[:100]], grain)
        places = SIDE - self.patch + 1
        along = np.eye(CELLS, dtype=np.float32)[np.arange(places) * CELLS // places]
        self.pooling = np.kron(along, along).T / places**2
        both = (side for picture in pictures for side in (picture, picture[:, ::-1]))
        features = np.array([self._features(self._responses(picture)) for picture in both])
        wanted = np.array([[key in own for key in self.classes] for own in keys], np.float32)
        self.mean = features.mean(axis=0)
        self.weights = _ridge(
            features - self.mean, (wanted - wanted.mean(axis=0)).repeat(2, axis=0)
        )

    def directions(
        self, picture: Array, away: Sequence[Label], toward: Sequence[Label], most: int
    ) -> list[Array]:
        """One toward each class that it knows and that would be a failure, the nearest first."""
        responses = self._responses(self._framed(picture))
        scores = (self._features(responses) - self.mean) @ self.weights
        own, wanted = (
            [self.classes.index(key) for key in map(plain, labels) if key in self.classes]
            for labels in (away, toward)
        )
        others = wanted if toward else [n for n in range(len(scores)) if n not in own]
        leaving = self.weights[:, own].sum(axis=1)
        return [
            normalised(
                resized(self._gradient(responses, self.weights[:, n] - leaving), picture.shape)
            )
            for n in sorted(others, key=lambda n: -scores[n])[:most]
        ]

    def _framed(self, picture: Array) -> Array:
        return (resized(picture, (SIDE, SIDE, self.channels)) / 255 - 0.5).astype(np.float32)

    def _patches(self, picture: Array) -> Array:
        windows = sliding_window_view(picture, (self.patch, self.patch, self.channels))
        return windows.reshape(-1, self.patch**2 * self.channels)

    def _responses(self, picture: Array) -> Array:
        return np.asarray(self._patches(picture) @ self.filters)

    def _features(self, responses: Array) -> Array:
        return np.stack([self.pooling @ responses, self.pooling @ np.abs(responses)]).ravel()

    def _gradient(self, responses: Array, weights: Array) -> Array:
        linear, rectified = self.pooling.T @ weights.reshape(2, CELLS**2, -1)
        places = SIDE - self.patch + 1
        patches = (linear + np.sign(responses) * rectified) @ self.filters.T
        patches = patches.reshape(places, places, self.patch, self.patch, self.channels)
        gradient = np.zeros((SIDE, SIDE, self.channels), np.float32)
        for down, across in np.ndindex(self.patch, self.patch):
            gradient[down : down + places, across : across + places] += patches[:, :, down, across]
        return gradient


def fit(examples: Sequence[Example], grain: str) -> Sketch | None:
    if len(examples) < FEWEST_EXAMPLES or len({example.classes for example in examples}) < 2:
        return None
    with threadpool_limits(1):  # The last bits of a sum would otherwise depend on the cores.
        return Sketch(examples, GRAINS[grain])


def _filters(patches: list[Array], grain: Grain) -> Array:
    """Whitened patches, each of which is applied to whitened patches."""
    sample = np.concatenate(patches)[::7]
    sample = sample - sample.mean(axis=0)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    whitening = axes / np.sqrt(variances + grain.softening) @ axes.T
    chosen = np.random.default_rng(0).choice(sample, grain.filters) @ whitening
    return np.asarray(whitening @ (chosen.T / (np.linalg.norm(chosen, axis=1) + 1e-9)))


def _ridge(features: Array, wanted: Array) -> Array:
    gram = features.T @ features
    penalty = RIDGE * np.trace(gram) / len(features) + 1e-12
    return np.linalg.solve(
        gram + penalty * np.eye(len(gram), dtype=gram.dtype), features.T @ wanted
    )
