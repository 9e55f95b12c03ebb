"""The control: random directions that fill the ball. An attack must beat it to be of any use."""

import numpy as np

from pinprick.attacks.base import Search, Target, attack
from pinprick.core.balls import L0Ball
from pinprick.core.space import Array


@attack(about="Fills the ball at random", origin="the control")
def noise(target: Target) -> Search:
    ball = target.ball
    while True:
        if isinstance(ball, L0Ball):
            yield _scattered(target, ball)
        else:
            uniform = np.frombuffer(target.rng.bytes(target.x.size), np.int8) + np.float32(0.5)
            yield ball.fill(uniform.reshape(target.x.shape))


def _scattered(target: Target, ball: L0Ball) -> Array:
    """Random entries, each moved to the further end of the range."""
    space, groups = target.space, target.x.reshape(-1, ball.group).copy()
    chosen = target.rng.choice(len(groups), min(len(groups), int(ball.radius)), replace=False)
    groups[chosen] = np.where(groups[chosen] > space.low + space.span / 2, space.low, space.high)
    return groups.reshape(target.x.shape)
