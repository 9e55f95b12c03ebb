"""Candidates from the gradients of local networks, in the hope that they carry over."""

from collections.abc import Iterator

import numpy as np

from pinprick.attacks.base import Target
from pinprick.attacks.patterns import normalised
from pinprick.core.space import Array

STEPS_A_QUERY = 4
MOMENTUM = 0.7
RATE = 0.5


def transfer(target: Target) -> Iterator[Array]:
    """Directions from momentum ascent on every surrogate at once, each a few steps on."""
    assert target.access.surrogates is not None
    ball, space, guides = target.ball, target.space, target.access.surrogates.guides
    clean = (target.x - space.low) / space.span
    # A surrogate is pushed off its own answer, so its classes need not be the target's.
    answers = [guide.answer(clean) if not target.worst_case else None for guide in guides]
    direction = 0.3 * target.noise()
    momentum = np.zeros_like(direction)
    while True:
        for _ in range(STEPS_A_QUERY):
            point = (ball.fill(direction) - space.low) / space.span
            gradient = sum(
                normalised(guide.gradient(point, clean, answer, target.rng))
                for guide, answer in zip(guides, answers, strict=True)
            )
            momentum = MOMENTUM * momentum + gradient
            direction = direction + RATE * normalised(momentum)
            if ball.norm == "linf":
                direction = direction.clip(-1, 1)
            else:
                direction /= max(1.0, float(direction.std()))
        yield direction
