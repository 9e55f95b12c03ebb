"""The control: random directions that fill the ball. An attack must beat it to be of any use."""

import numpy as np

from pinprick.attacks.base import Search, Target
from pinprick.norms import L0Ball
from pinprick.space import Array


def noise(target: Target) -> Search:
    ball = target.ball
    while True:
        yield ball.fill(_scattered(target, ball) if isinstance(ball, L0Ball) else target.coins())


def _scattered(target: Target, ball: L0Ball) -> Array:
    """Random entries, each pointing to the further end of the range."""
    direction = np.zeros((target.x.size // ball.group, ball.group), np.float32)
    chosen = target.rng.choice(len(direction), min(len(direction), int(ball.radius)), replace=False)
    upper = target.x.reshape(direction.shape)[chosen] > target.space.low + target.space.span / 2
    direction[chosen] = np.where(upper, -1, 1)
    return direction.reshape(target.x.shape)
