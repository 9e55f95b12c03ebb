"""CGBA: estimate the boundary's normal, then search the half circle on its side."""

import itertools
import math

from pinprick.attacks.base import Search, Target, attack
from pinprick.attacks.published.boundary import PRECISION, arc, bisect, clipped, noisy_start, normal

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
)
def cgba(target: Target) -> Search:
    boundary = yield from noisy_start(target, 0.02, 2.0)
    for round_number in itertools.count(1):
        probes = int(FIRST_PROBES * math.sqrt(round_number))
        circle = arc(target, boundary, (yield from normal(target, boundary, probes, FREQUENCIES)))
        fooling, angle = 0.0, math.pi / 4
        for _ in range(MOST_WIDENINGS):
            if not (yield circle(angle)).fooled:
                break
            fooling, angle = angle, (angle + math.pi / 2) / 2
        boundary = clipped(target, circle((yield from bisect(circle, angle, fooling, PRECISION))))
