"""Square attack: random search that repaints one square at a time."""

import bisect
import math

import numpy as np

from pinprick.attacks.base import Search, Target, attack
from pinprick.attacks.climb import best_of, climb
from pinprick.attacks.published.boundary import unit
from pinprick.core.balls import length
from pinprick.core.space import Array

HALVINGS = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)
"""The authors' schedule, for 10,000 queries."""
AREAS, TARGETED_AREAS = {"linf": 0.05, "l2": 0.1}, {"linf": 0.01, "l2": 0.02}
"""The authors' first squares, as shares of the picture."""


@attack(
    about="Repaints random squares",
    origin="Andriushchenko et al. 2020",
    norms=["linf", "l2"],
    needs_scores=True,
)
def square(target: Target, *, horizon: int = 10_000) -> Search:
    """`horizon` is the budget that the schedule is spread over. Shorter ones did worse."""
    height, width, channels = target.x.shape
    linf = target.ball.norm == "linf"
    first_area = (TARGETED_AREAS if target.aim.toward else AREAS)[target.ball.norm]

    def window(side: int) -> tuple[slice, slice]:
        top, left = (int(target.rng.integers(n - min(side, n) + 1)) for n in (height, width))
        return slice(top, top + side), slice(left, left + side)

    def mutate(change: Array) -> Array:
        halvings = bisect.bisect_left(
            HALVINGS, target.spent * 10_000 // max(horizon, target.budget)
        )
        area = first_area / 2**halvings * height * width
        side = max(1, round(math.sqrt(area)), round(area / min(height, width)))
        change, filled, emptied = change.copy(), window(side), window(side)
        if linf:
            change[filled] = target.coins(channels)
            return change
        shape = unit(change[filled]) + unit(_bump(target, *change[filled].shape[:2]))
        before = length(change)
        change[filled] = change[emptied] = 0
        change[filled] = unit(shape) * math.sqrt(max(0.0, before**2 - length(change) ** 2))
        return change

    if linf:
        start = np.repeat(target.coins(1, width, channels), height, axis=0)
    else:
        rows, columns = (np.array_split(np.arange(n), min(5, n)) for n in (height, width))
        start = np.vstack(
            [np.hstack([_bump(target, len(r), len(c)) for c in columns]) for r in rows]
        )
    start, loss = yield from best_of([start], target.ball.fill)
    yield from climb(start, loss, mutate, target.ball.fill)


def _bump(target: Target, height: int, width: int) -> Array:
    """Two peaks of opposite sign, side by side, with a random sign for each channel."""
    if turned := target.rng.random() < 0.5:
        height, width = width, height
    halves = []
    for sign, rows in ((1, (height + 1) // 2), (-1, height // 2)):
        rings = np.maximum.outer(
            np.abs(np.arange(rows) - rows // 2), np.abs(np.arange(width) - width // 2)
        )
        heights = np.cumsum(1 / np.arange(max(rows, width) // 2 + 1, 0, -1) ** 2)[::-1]
        halves.append(sign * heights[rings])
    plane = np.vstack(halves).astype(np.float32)
    return np.asarray((plane.T if turned else plane)[..., None] * target.coins(target.x.shape[2]))
