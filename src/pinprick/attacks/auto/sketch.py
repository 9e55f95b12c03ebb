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
from pinprick.core.balls import signs
from pinprick.core.labels import Label, plain
from pinprick.core.space import Array, Space
from pinprick.numerics.ridge import ridge
from pinprick.surrogates.briefs import Example, one_hot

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
    """Its pictures are flat planes, in which each entry of a patch lies at a fixed offset. That
    makes patches of long runs, which copy quickly. Those that wrap around an edge are not pooled.
    """

    def __init__(self, examples: Sequence[Example], grain: Grain) -> None:
        self.channels = examples[0].picture.shape[2]
        self.offsets = [
            (channel * SIDE + down) * SIDE + across
            for down, across, channel in np.ndindex(grain.patch, grain.patch, self.channels)
        ]
        fitting = SIDE - grain.patch + 1
        self.places = (fitting - 1) * SIDE + fitting
        along = np.zeros((SIDE, CELLS), np.float32)
        along[np.arange(fitting), np.arange(fitting) * CELLS // fitting] = 1 / fitting
        self.pooling = np.kron(along, along)[: self.places]
        pictures = [self._framed(example.picture) for example in examples]
        whole = np.flatnonzero(self.pooling.any(axis=1))
        self.filters = _filters([self._patches(p).T[whole[::7]] for p in pictures[:100]], grain)
        both = (side for picture in pictures for side in (picture, picture[:, :, ::-1]))
        features = np.array([self._features(self._responses(picture)) for picture in both])
        self.classes, wanted = one_hot([example.classes for example in examples], np.float32)
        self.mean = features.mean(axis=0)
        self.weights = ridge(
            features - self.mean, (wanted - wanted.mean(axis=0)).repeat(2, axis=0), RIDGE
        )

    def directions(
        self, picture: Array, away: Sequence[Label], toward: Sequence[Label], most: int
    ) -> list[Array]:
        """One toward each class that it knows and that would be a failure, the nearest first."""
        responses = self._responses(self._framed(picture))
        scores = (self._features(responses) - self.mean) @ self.weights
        own, rivals = own_and_rivals(self.classes, scores, away, toward)
        leaving, sides = self.weights[:, own].sum(axis=1), signs(responses, responses)
        return [
            normalised(resized(self._gradient(sides, self.weights[:, n] - leaving), picture.shape))
            for n in rivals[:most]
        ]

    def _framed(self, picture: Array) -> Array:
        planes = resized(picture, (SIDE, SIDE, self.channels)).transpose(2, 0, 1)
        return planes.astype(np.float32, order="C") / 255 - 0.5

    def _patches(self, planes: Array) -> Array:
        """One column a patch."""
        return np.asarray(sliding_window_view(planes.ravel(), self.places)[self.offsets])

    def _responses(self, planes: Array) -> Array:
        return np.asarray(self.filters.T @ self._patches(planes))

    def _features(self, responses: Array) -> Array:
        return np.concatenate([responses @ self.pooling, np.abs(responses) @ self.pooling], None)

    def _gradient(self, sides: Array, weights: Array) -> Array:
        """`sides` are the signs of the responses."""
        linear, rectified = (part @ self.pooling.T for part in weights.reshape(2, -1, CELLS**2))
        rectified *= sides
        rectified += linear
        gradient = np.zeros(self.channels * SIDE**2, np.float32)
        for offset, run in zip(self.offsets, self.filters @ rectified, strict=True):
            gradient[offset : offset + self.places] += run
        return np.ascontiguousarray(gradient.reshape(-1, SIDE, SIDE).transpose(1, 2, 0))


def fit(examples: Sequence[Example], grain: str) -> Sketch | None:
    if len(examples) < FEWEST_EXAMPLES or len({example.classes for example in examples}) < 2:
        return None
    with threadpool_limits(1):  # The last bits of a sum would otherwise depend on the cores.
        return Sketch(examples, GRAINS[grain])


def own_and_rivals(
    classes: list[str], scores: Array, away: Sequence[Label], toward: Sequence[Label]
) -> tuple[list[int], list[int]]:
    """The indices of the input's own classes, and of those that would be a failure, best first."""
    own, wanted = (
        [classes.index(key) for key in map(plain, labels) if key in classes]
        for labels in (away, toward)
    )
    rivals = wanted if toward else [n for n in range(len(scores)) if n not in own]
    return own, sorted(rivals, key=lambda n: -scores[n])


def _filters(patches: list[Array], grain: Grain) -> Array:
    """Whitened patches, each of which is applied to whitened patches."""
    sample = np.concatenate(patches)
    sample = sample - sample.mean(axis=0)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    whitening = axes / np.sqrt(variances + grain.softening) @ axes.T
    chosen = np.random.default_rng(0).choice(sample, grain.filters) @ whitening
    return np.asarray(whitening @ (chosen.T / (np.linalg.norm(chosen, axis=1) + 1e-9)))
