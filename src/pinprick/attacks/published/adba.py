"""ADBA-md: negate blocks of signs, comparing two choices without finding their radii."""

from typing import NamedTuple

import numpy as np

from pinprick.attacks.base import Search, Steps, Target, attack
from pinprick.core.space import Array

MOST_ROUNDS = 8
"""The authors' limit on a tie."""


class Density(NamedTuple):
    """How likely a flip is to shrink the radius by a share u: scale / (u + shift)^power + floor."""

    scale: float
    shift: float
    power: float
    floor: float

    def median(self, low: float, high: float, radius: float) -> float:
        radii = np.linspace(low, high, 65)
        density = self.scale / (1 - radii / radius + self.shift) ** self.power + self.floor
        mass = np.cumsum(np.maximum(density[1:] + density[:-1], 1e-9))
        return float(np.interp(mass[-1] / 2, mass, radii[1:]))


@attack(
    about="Flips blocks of signs",
    origin="Wang et al. 2025",
    norms=["linf"],
    worst_case=False,
    shrinks=True,
)
def adba(target: Target) -> Search:
    pattern, cuts = np.ones(target.x.size, np.int8), np.arange(target.x.size + 1)
    yield from flip_blocks(
        target, pattern, target.space.span, cuts, Density(0.03133, 0.13404, 3.06597, 0.16756)
    )


def along(target: Target, pattern: Array, radius: float) -> Array:
    """Patterns are flat and channel first, as in the authors' code."""
    height, width, channels = target.x.shape
    point = (
        pattern.reshape(channels, height, width)
        .transpose(1, 2, 0)
        .astype(target.x.dtype, order="C")
    )
    return np.asarray(point * radius + target.x)


def flip_blocks(
    target: Target, pattern: Array, radius: float, cuts: Array, density: Density
) -> Search:
    """Walk a binary tree over the pieces between `cuts`, level by level, over and over."""
    pieces, halves = len(cuts) - 1, 2
    while True:
        for first in range(0, halves, 2):
            edges = cuts[np.arange(first, first + 3) * pieces // halves]
            pair = [pattern.copy(), pattern.copy()]
            for index, choice in enumerate(pair):
                choice[edges[index] : edges[index + 1]] *= -1
            pattern, radius = (yield from _compare(target, pair, radius, density)) or (
                pattern,
                radius,
            )
        halves = halves * 2 if halves < pieces else 2


def _compare(
    target: Target, pair: list[Array], radius: float, density: Density
) -> Steps[tuple[Array, float] | None]:
    low, high, trial = 0.0, radius, radius
    for round_number in range(MOST_ROUNDS + 1):
        fooling = []
        for choice in pair:
            if (yield along(target, choice, trial)).fooled:
                fooling.append(choice)
        if len(fooling) == 1:
            return fooling[0], trial
        if not fooling and round_number == 0:
            return None
        low, high = (low, trial) if fooling else (trial, high)
        trial = density.median(low, high, radius)
        if not target.minimize and trial < target.ball.radius < high:
            trial = target.ball.radius  # Nothing smaller is asked for.
    return pair[0], high
