"""Learning the model's slope from its answers, for small pictures on which it is nearly linear.

The slope says how far each entry of a change, measured in radii, takes the model toward failure,
which comes at 1. The belief about it is Gaussian. It starts from the sketch's direction, with the
sketch's spectrum as its uncertainty, and each answer narrows it, as in a Kalman filter.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage, special

from pinprick.attacks.base import Search, Target
from pinprick.attacks.climb import loss_of
from pinprick.attacks.patterns import normalised, spotlight
from pinprick.core.space import Array

UNKNOWN = 1.7
"""How much of the slope the first direction misses, against what it has right."""
DOUBT = 0.3
"""The same for its length, and for each other direction that the sketch knows."""
NOISE = 0.05
"""How far the model is from linear, as a share of the way to failure."""
MEMORY = 200
"""After so many answers the belief opens up again, since the slope has changed along the way."""
LABEL_VENTURE, SCORE_VENTURE, LEAST_VENTURE = 1.0, 0.7, 0.3
"""How far a question strays from the best direction. One that does not stray teaches nothing."""
BEST_EVERY = 6
"""Every so often the best direction is tried as it is."""
WORTH_A_TRY = 1.25
"""If that is expected to fool at this scale, it is tried inside the ball."""


class Belief:
    def __init__(self, target: Target, mean: Array, known: Sequence[Array]) -> None:
        self.target, self.mean = target, mean
        self.size = math.sqrt(np.mean(mean**2))
        power = np.mean([fft.dctn(direction, norm="ortho") ** 2 for direction in known], axis=0)
        self.spectrum = normalised(np.sqrt(ndimage.gaussian_filter(power, (1.5, 1.5, 0))))
        self.window = normalised(spotlight(mean.shape, 0.9))  # The subject is mostly central.
        self.doubts = DOUBT * np.array([mean, *(self.size * direction for direction in known)])
        self.learned = np.zeros((MEMORY, *mean.shape), np.float32)
        """The covariance is the first one, less the outer products of these."""
        self.count = 0

    def direction(self, venture: float) -> Array:
        stray = self._coloured(self.target.noise()) if venture else self.mean
        return normalised(self.mean) + np.float32(venture) * normalised(stray)

    def progress(self, change: Array) -> float:
        return float(np.einsum("ijk,ijk", self.mean, change))

    def measure(self, change: Array, progress: float) -> None:
        reach, spread = self._reach(change)
        self._update(reach / spread, (progress - self.progress(change)) / spread, 1)

    def compare(self, change: Array, fooled: bool) -> None:
        """The Gaussian nearest to what is left once the wrong side is cut off."""
        (reach, spread), side = self._reach(change), 1 if fooled else -1
        lead = side * (self.progress(change) - 1) / spread
        surprise = math.exp(-(lead**2) / 2 - special.log_ndtr(lead)) / math.sqrt(2 * math.pi)
        self._update(reach / spread, side * surprise, max(0, surprise * (surprise + lead)))

    def _update(self, axis: Array, shift: float, certainty: float) -> None:
        self.mean = self.mean + shift * axis
        self.learned[self.count] = axis * math.sqrt(certainty)
        self.count = (self.count + 1) % MEMORY

    def _reach(self, change: Array) -> tuple[Array, float]:
        """The covariance times a change, and the standard deviation of that change's progress."""
        whitened = self.spectrum * fft.dctn(self.window * change, norm="ortho")
        reach = (UNKNOWN * self.size) ** 2 * self._coloured(whitened)
        reach += _along(self.doubts, change) - _along(self.learned[: self.count], change)
        return reach, math.sqrt(max(0, np.einsum("ijk,ijk", reach, change)) + NOISE**2)

    def _coloured(self, white: Array) -> Array:
        return np.asarray(self.window * fft.idctn(self.spectrum * white, norm="ortho"))


def follow_labels(target: Target, start: Array, scale: float, known: Sequence[Array]) -> Search:
    """Ask where the belief puts the boundary, so that each answer is worth a whole bit."""
    belief = Belief(target, _slope(target, start, 1 / scale), known)
    for attempt in itertools.count(1):
        is_best = attempt % BEST_EVERY == 0
        direction = belief.direction(0 if is_best else LABEL_VENTURE)
        scale = 1 / max(belief.progress(_change(target, target.ball.fill(direction))), 0.02)
        point = target.ball.fill(direction, 1 if scale < (WORTH_A_TRY if is_best else 1) else scale)
        belief.compare(_change(target, point), (yield point).fooled)


def follow_scores(target: Target, start: Array, loss: float, known: Sequence[Array]) -> Search:
    margin = loss_of(target.clean) or 1
    belief = Belief(target, _slope(target, start, max(0.05, 1 - loss / margin)), known)
    for attempt in itertools.count(1):
        venture = SCORE_VENTURE * max(LEAST_VENTURE, 1 - attempt / (3 * MEMORY))
        point = target.ball.fill(belief.direction(venture if attempt % BEST_EVERY else 0))
        belief.measure(_change(target, point), 1 - loss_of((yield point)) / margin)


def _slope(target: Target, direction: Array, progress: float) -> Array:
    """Along the direction, and so steep that the ball's edge there makes this much progress."""
    reached = np.einsum("ijk,ijk", direction, _change(target, target.ball.fill(direction)))
    return direction * np.float32(progress / (reached or 1))


def _change(target: Target, point: Array) -> Array:
    return np.asarray((point - target.x) / target.ball.radius, np.float32)


def _along(axes: Array, change: Array) -> Array:
    return np.asarray(np.einsum("n,nijk->ijk", np.einsum("nijk,ijk->n", axes, change), axes))
