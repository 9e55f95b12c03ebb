"""Steps that the published boundary attacks share."""

import math
from collections.abc import Callable

import numpy as np

from pinprick.attacks.base import Steps, Target
from pinprick.attacks.patterns import low_frequencies
from pinprick.attacks.starts import donor_that_fools
from pinprick.core.balls import length
from pinprick.core.space import Array

PROBE_SIZE = 0.006
"""Of the range, for each entry. The authors' probes of 2e-4 would round away on an 8-bit grid."""
PRECISION = 0.003
"""How closely the boundary is located, as a share of the distance to it."""


def unit(vector: Array) -> Array:
    return vector * (1 / (length(vector) or 1))


def dot(first: Array, second: Array) -> float:
    return float(np.einsum("i,i", first.ravel(), second.ravel()))


def clipped(target: Target, point: Array) -> Array:
    return np.clip(point, target.space.low, target.space.high)


def bisect(
    path: Callable[[float], Array], safe: float, fooling: float, precision: float
) -> Steps[float]:
    """The fooling end of a bracket on `path`, once that is narrower than `precision`."""
    while abs(fooling - safe) > precision:
        middle = (safe + fooling) / 2
        if (yield path(middle)).fooled:
            fooling = middle
        else:
            safe = middle
    return fooling


def approach(target: Target, fooling: Array, precision: float = PRECISION) -> Steps[Array]:
    """The boundary point between the input and a point that fools."""
    change = fooling - target.x
    share = yield from bisect(lambda t: target.x + t * change, 0.0, 1.0, precision)
    return np.asarray(target.x + share * change)


def noisy_start(target: Target, size: float, growth: float) -> Steps[Array]:
    """A boundary point toward a donor of the chosen class, or the first noise that fools."""
    if (donor := (yield from donor_that_fools(target))) is not None:
        return (yield from approach(target, donor))
    while True:
        point = clipped(target, target.x + size * target.space.span * target.noise())
        if (yield point).fooled:
            return (yield from approach(target, point))
        size = min(size * growth, 2.0)


def normal(target: Target, boundary: Array, probes: int, share: float) -> Steps[Array]:
    """The sum of probes around a boundary point, signed by their answers: it points outward."""
    size = PROBE_SIZE * target.space.span * math.sqrt(boundary.size)
    signed, plain, balance = np.zeros_like(boundary), np.zeros_like(boundary), 0
    for _ in range(probes):
        probe = low_frequencies(boundary.shape, share, target.rng)
        side = 1 if (yield boundary + size * probe).fooled else -1
        signed += side * probe
        plain += probe
        balance += side
    # When most answers fall on one side, only the departures from it say anything.
    return signed if abs(balance) == probes else signed - balance / probes * plain


def arc(target: Target, boundary: Array, sideways: Array) -> Callable[[float], Array]:
    """The circle whose diameter joins the input to `boundary`. Angles but 0 lie nearer."""
    change = boundary - target.x
    radial = unit(change)
    across = unit(sideways - dot(sideways, radial) * radial) * length(change)
    return lambda a: target.x + math.cos(a) ** 2 * change + math.cos(a) * math.sin(a) * across
