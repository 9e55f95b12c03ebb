"""Sparse-RS: random search that moves a shrinking share of the changed pixels."""

import bisect

import numpy as np

from pinprick.attacks.base import Search, Target, attack
from pinprick.attacks.climb import best_of, climb
from pinprick.core.balls import L0Ball
from pinprick.core.space import Array

STEPS = (50, 200, 500, 1000, 2000, 4000, 6000, 8000)
DIVISORS = (2, 4, 5, 6, 8, 10, 12, 15, 20)
FIRST_SHARE, TARGETED_FIRST_SHARE = 0.3, 0.1
"""The authors' schedule, for 10,000 queries."""


@attack(about="Moves random pixels", origin="Croce et al. 2022", norms=["l0"], needs_scores=True)
def sparse_rs(target: Target, *, horizon: int = 10_000) -> Search:
    """`horizon` is the budget that the schedule is spread over."""
    ball, channels = target.ball, target.x.shape[2]
    assert isinstance(ball, L0Ball)
    # Whole pixels, as published, unless the ball is too small to hold one.
    group = channels if ball.radius * ball.group >= channels else 1
    places = target.x.size // group
    count = min(places, int(ball.radius) * ball.group // group)
    share = TARGETED_FIRST_SHARE if target.aim.toward else FIRST_SHARE

    def painted(corners: Array, added: int) -> Array:
        free = np.flatnonzero(corners[:, 0] == 0)
        corners[target.rng.choice(free, added, replace=False)] = target.coins(added, group)
        return corners

    def mutate(corners: Array) -> Array:
        stage = bisect.bisect_left(STEPS, target.spent * 10_000 // max(horizon, target.budget))
        moved, corners = max(1, int(share / DIVISORS[stage] * count)), corners.copy()
        corners[target.rng.choice(np.flatnonzero(corners[:, 0]), moved, replace=False)] = 0
        return painted(corners, moved)

    def render(corners: Array) -> Array:
        return np.asarray(
            target.x + corners.reshape(target.x.shape) * np.float32(2 * target.space.span)
        )

    start, loss = yield from best_of([painted(np.zeros((places, group), np.int8), count)], render)
    yield from climb(start, loss, mutate, render)
