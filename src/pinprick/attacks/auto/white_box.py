"""Projected gradient ascent on the model's own weights: what there is to find."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pinprick.attacks.auto.transfer import bounded, brief_of, first_direction
from pinprick.attacks.base import Target
from pinprick.attacks.donors import point_of
from pinprick.attacks.patterns import normalised
from pinprick.core.balls import signs
from pinprick.core.space import Array
from pinprick.goals.base import REFERENCE

FIRST_STEPS, STEPS = (2, 8), 24
"""Two short rounds settle most inputs. Each later one is a whole ascent from a fresh start."""
FIRST_RATE, LAST_RATE = 1.0, 0.04
"""Of the ball's radius. As in APGD, long steps explore and short ones converge."""
MOMENTUM = 0.4
CHANGED_WEIGHT = 5
"""At L0, an entry's slope once it is changed says far more of its worth than its slope before."""


def white_box(target: Target) -> Iterator[Array]:
    """Points, each the best of one round of ascent."""
    from pinprick.surrogates.objectives import objectives

    assert target.access.surrogates and target.access.surrogates.own
    network, space = target.access.surrogates.own, target.space

    def output(point: Array) -> Any:
        return network(space.to_row(point), space)

    clean = output(target.x)
    aims = objectives(clean, brief_of(target, target.x), [*map(output, _references(target))])
    objective, direction = next(aims), first_direction(target, target.ball, 0.1)
    # A margin that passes zero is usually a failure, so the first ascent to do so ends there.
    enough = 0 if any(target.aim[:2]) and objective(clean) < 0 else math.inf
    for steps in itertools.chain(FIRST_STEPS, itertools.repeat(STEPS)):
        direction, value = _ascend(target, objective, direction, steps, enough)
        yield _point(target, direction)
        if value > enough:
            enough = math.inf
        elif steps == STEPS:
            objective = next(aims)
            if not target.worst_case:  # A map or a signal gains more from going on.
                direction = bounded(0.5 * target.noise(), target.ball)


def _ascend(
    target: Target, objective: Any, direction: Array, steps: int, enough: float
) -> tuple[Array, float]:
    """The best direction, and the highest value that was measured."""
    assert target.access.surrogates and target.access.surrogates.own
    network, space, ball = target.access.surrogates.own, target.space, target.ball
    best, highest, momentum = direction, -math.inf, np.zeros_like(direction)
    for step in range(steps):
        point = _point(target, direction)
        value, found = network.gradient(space.to_row(point), space, objective)
        if value > highest:
            best, highest = direction, value
        if value > enough:
            return direction, value
        gradient = space.to_point(found) - space.to_point(np.zeros_like(found))
        if ball.norm == "l0":
            gradient *= np.where(point == target.x, 1, CHANGED_WEIGHT)
        momentum = MOMENTUM * momentum + normalised(gradient.astype(np.float32))
        rate = LAST_RATE + (FIRST_RATE - LAST_RATE) * (1 - step / steps) ** 2
        uphill = signs(momentum, momentum) if ball.norm == "linf" else normalised(momentum)
        direction = bounded(direction + rate * uphill, ball)
    # The last step has not been measured. It is trusted if the ascent was still gaining.
    return direction if value == highest else best, highest


def _point(target: Target, direction: Array) -> Array:
    ball = target.ball
    if ball.norm == "l0":
        return ball.fill(direction)
    entries = direction.size if ball.norm == "l2" else 1
    return ball.project(direction * (ball.radius / math.sqrt(entries)))


def _references(target: Target) -> Iterator[Array]:
    donors, space = target.access.donors, target.space
    if donors and REFERENCE in target.aim.toward:
        for name in donors.of_class((REFERENCE,)):
            yield point_of(donors.pool[name].picture, target.x.shape, space)
