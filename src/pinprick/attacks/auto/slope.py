"""Learning the model's slope from its answers, for inputs of few entries.

The slope says how far each entry of a change, measured in radii, takes the model toward failure,
which comes at 1. The belief about it is Gaussian. It starts from the sketch's direction, with the
sketch's spectrum as its uncertainty, and each answer narrows it, as in a Kalman filter.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from pinprick.attacks.auto import sketch
from pinprick.attacks.base import Search, Target
from pinprick.attacks.climb import loss_of
from pinprick.attacks.patterns import cosines, normalised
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
WINDOW = 0.9
"""The width of the Gaussian window on the slope, since the subject is mostly central."""
SMOOTHING = 1.5
"""The sketch's spectrum is blurred over this many frequencies, as it comes from few directions."""
FLAT_SPECTRUM = 1.8
"""Other inputs than pictures have few entries, so the belief can afford more doubt of each."""
LARGEST_SURPRISE = 30.0
"""In standard deviations. Beyond this, the chance of an answer is too small for a float."""


class Belief:
    """Its vectors are flat: on arrays this small, each further axis costs more than the sums."""

    def __init__(self, target: Target, mean: Array, known: Sequence[Array]) -> None:
        self.target = target
        self.mean: Array = mean.astype(np.float32).ravel()
        size = math.sqrt(np.mean(mean**2))
        self.spectrum, self.to_waves, self.from_waves = _prior(target, known)
        self.variances = (UNKNOWN * size * self.spectrum) ** 2
        self.axes = np.empty((1 + len(known) + MEMORY, mean.size), np.float32)
        """The covariance is the spectrum's, plus the outer products of the first few of these,
        less those of the rest, which come from answers."""
        self.doubts = self.count = 1 + len(known)
        self.axes[0] = DOUBT * self.mean
        self.axes[1 : self.doubts] = DOUBT * size * np.reshape(known, (len(known), -1))

    def direction(self, venture: float) -> Array:
        """Only its proportions mean anything, not its length."""
        if not venture:
            return self.mean.reshape(self.target.x.shape)
        # Each entry sums many waves, so it is Gaussian even though their strengths are not.
        strengths = self.target.rng.random(self.mean.size, np.float32) - 0.5
        stray = _each_axis(self.from_waves, self.spectrum * strengths)
        stray *= venture * math.sqrt(_dot(self.mean, self.mean) / (_dot(stray, stray) or 1))
        return np.asarray(self.mean + stray).reshape(self.target.x.shape)

    def progress(self, change: Array) -> float:
        return _dot(self.mean, change)

    def measure(self, change: Array, progress: float) -> None:
        reach, spread = self._reach(change)
        self._update(reach, (progress - self.progress(change)) / spread**2, 1 / spread)

    def compare(self, change: Array, fooled: bool) -> None:
        """The Gaussian nearest to what is left once the wrong side is cut off."""
        (reach, spread), side = self._reach(change), 1 if fooled else -1
        lead = max(-LARGEST_SURPRISE, side * (self.progress(change) - 1) / spread)
        density = math.exp(-(lead**2) / 2) / math.sqrt(2 * math.pi)
        surprise = density / (math.erfc(-lead / math.sqrt(2)) / 2)
        certainty = max(0, surprise * (surprise + lead))
        self._update(reach, side * surprise / spread, math.sqrt(certainty) / spread)

    def _update(self, reach: Array, shift: float, narrowing: float) -> None:
        self.mean = self.mean + shift * reach
        np.multiply(reach, narrowing, out=self.axes[self.count])
        self.count = self.count + 1 if self.count + 1 < len(self.axes) else self.doubts

    def _reach(self, change: Array) -> tuple[Array, float]:
        """The covariance times a change, and the standard deviation of that change's progress."""
        reach = _each_axis(self.from_waves, self.variances * _each_axis(self.to_waves, change))
        axes = self.axes[: self.count]
        # Matrix products of this size would use threads, and so round by the number of cores.
        shares = np.vecdot(axes, change)
        shares[self.doubts :] *= -1
        reach += np.einsum("n,ni->i", shares, axes)
        return reach, math.sqrt(max(0, _dot(reach, change)) + NOISE**2)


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


def _prior(target: Target, known: Sequence[Array]) -> tuple[Array, list[Array], list[Array]]:
    """How unsure the belief is of each wave, and the transforms to the waves and back."""
    if not sketch.suits(target.space):  # Only pictures have a spectrum. Here each entry is a wave.
        return np.full(target.x.size, FLAT_SPECTRUM, np.float32), [], []
    plain, blurs, to_waves, from_waves = _transforms(target.x.shape)
    power = np.mean([_each_axis(plain, direction) ** 2 for direction in known], axis=0)
    return normalised(np.sqrt(_each_axis(blurs, power))), to_waves, from_waves


def _slope(target: Target, direction: Array, progress: float) -> Array:
    """Along the direction, and so steep that the ball's edge there makes this much progress."""
    reached = _dot(direction, _change(target, target.ball.fill(direction)))
    return direction * np.float32(progress / (reached or 1))


def _change(target: Target, point: Array) -> Array:
    change = np.subtract(point, target.x, dtype=np.float32).ravel()
    change *= 1 / target.ball.radius
    return np.asarray(change)


def _dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second))


def _each_axis(matrices: Sequence[Array], field: Array) -> Array:
    """A flat field, with one matrix applied along each of its axes."""
    for matrix in matrices:  # Each product moves the first axis to the end.
        field = field.reshape(len(matrix), -1).T @ matrix
    return field.ravel()


@functools.cache
def _transforms(shape: tuple[int, ...]) -> list[list[Array]]:
    """For `_each_axis`: the cosine transform, a blur, the windowed transform and its transpose."""
    plain = [cosines(n).T for n in shape]
    places = [np.arange(n) for n in shape[:2]]
    blurs = [np.exp(-0.5 * (np.subtract.outer(p, p) / SMOOTHING) ** 2) for p in places]
    blurs = [*(blur / blur.sum(axis=0) for blur in blurs), np.eye(shape[2])]
    windows = [np.exp(-0.5 * (((p + 0.5) * 2 / len(p) - 1) / WINDOW) ** 2) for p in places]
    windows = [*map(normalised, windows), np.ones(shape[2])]
    windowed = [window[:, None] * waves for window, waves in zip(windows, plain, strict=True)]
    return [
        [np.ascontiguousarray(matrix, np.float32) for matrix in matrices]
        for matrices in (plain, blurs, windowed, [matrix.T for matrix in windowed])
    ]
