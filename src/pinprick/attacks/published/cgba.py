"""CGBA: estimate the boundary's normal, then search the half circle on its side."""

import itertools
import math

from pinprick.attacks.base import Search, Steps, Target, attack
from pinprick.attacks.published.boundary import (
    PRECISION,
    approach,
    arc,
    bisect,
    clipped,
    dot,
    noisy_start,
    normal,
    unit,
)
from pinprick.core.space import Array

FIRST_PROBES, FREQUENCIES = 30, 0.25
"""The authors' defaults."""
MOST_WIDENINGS = 8
"""After these the angle is within a degree of a right one."""


@attack(
    about="Searches half circles along the normal",
    origin="Reza et al. 2023",
    norms=["l2"],
    worst_case=False,
    shrinks=True,
    uses_donors=True,
    donors_if="targeted",
)
def cgba(target: Target) -> Search:
    boundary = yield from noisy_start(target, 0.02, 2.0)
    for round_number in itertools.count(1):
        probes = int(FIRST_PROBES * math.sqrt(round_number))
        outward = yield from normal(target, boundary, probes, FREQUENCIES)
        step = _curved_step if target.aim.toward else _flat_step
        boundary = yield from step(target, boundary, outward)


def _flat_step(target: Target, boundary: Array, outward: Array) -> Steps[Array]:
    circle, fooling, angle = arc(target, boundary, outward), 0.0, math.pi / 4
    for _ in range(MOST_WIDENINGS):
        if not (yield circle(angle)).fooled:
            break
        fooling, angle = angle, (angle + math.pi / 2) / 2
    return clipped(target, circle((yield from bisect(circle, angle, fooling, PRECISION))))


def _curved_step(target: Target, boundary: Array, outward: Array) -> Steps[Array]:
    """CGBA-H, the authors' form for a chosen class, whose region is small and sharply curved."""
    circle = arc(target, boundary, outward)
    angle = math.acos(min(1, max(0, dot(unit(boundary - target.x), unit(outward)))))
    for halvings in range(1, MOST_WIDENINGS + 1):
        if (yield (point := clipped(target, circle(angle / 2**halvings)))).fooled:
            return (yield from approach(target, point))
    return boundary
