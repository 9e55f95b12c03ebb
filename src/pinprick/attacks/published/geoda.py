"""GeoDA: take the boundary for a plane, and keep improving the estimate of its normal."""

import itertools
from collections.abc import Iterator

import numpy as np

from pinprick.attacks.base import Search, Steps, Target, attack
from pinprick.attacks.published.boundary import approach, clipped, dot, noisy_start, normal, unit
from pinprick.core.balls import length, signs
from pinprick.core.space import Array

FREQUENCIES = 1 / 3
SEARCH_QUERIES, FIRST_PROBES = 25, 50
GROWTH = 0.6 ** (-2 / 3)
"""All three are the authors' defaults."""


@attack(
    about="Estimates the boundary's normal",
    origin="Rahmati et al. 2020",
    worst_case=False,
    shrinks=True,
    uses_donors=True,
    donors_if="targeted",
)
def geoda(target: Target) -> Search:
    boundary = yield from noisy_start(target, 0.02, 2.0)
    total = np.zeros_like(target.x)
    for probes in _schedule(target):
        total += yield from normal(target, boundary, probes, FREQUENCIES)
        yield target.ball.fill(total)
        if target.ball.norm == "l0":
            yield from _sparse(target, boundary, total)
        direction = signs(total, total) if target.ball.norm == "linf" else total
        boundary = yield from _cross(target, unit(direction), boundary)


def _schedule(target: Target) -> Iterator[int]:
    """Rounds grow geometrically, and the last takes all that its search does not need."""
    for index in itertools.count():
        probes, left = (
            int(FIRST_PROBES * GROWTH**index),
            target.budget - target.spent - SEARCH_QUERIES,
        )
        yield probes if left > probes * (1 + GROWTH) + SEARCH_QUERIES else max(left, 4)


def _cross(target: Target, direction: Array, previous: Array) -> Steps[Array]:
    """The boundary point along a direction from the input, or else the previous one."""
    distance = length(previous - target.x)
    for stretch in (1, 1.5, 2.5, 4, 8):
        point = clipped(target, target.x + stretch * distance * direction)
        if (yield point).fooled:
            return (yield from approach(target, point))
    return previous


def _sparse(target: Target, boundary: Array, normal: Array) -> Search:
    """The fewest entries that cross the plane, pushing the plane back until they fool."""
    order = np.argsort(-np.abs(normal), axis=None)
    ends = np.where(normal.take(order) > 0, target.space.high, target.space.low)
    progress = np.cumsum((ends - target.x.take(order)) * normal.take(order))
    needed = abs(dot(boundary - target.x, normal))
    for push in 1.4 ** np.arange(-2, 6):
        count = np.searchsorted(progress, push * needed) + 1
        point = target.x.copy()
        point.put(order[:count], ends[:count])
        if count > target.ball.radius and not target.minimize:
            return
        if (yield point).fooled:
            return
