"""SurFree: walk along circles toward the input, in random low-frequency planes."""

import math
from collections import deque

import numpy as np
import scipy

from pinprick.attacks.base import Search, Target, attack
from pinprick.attacks.published.boundary import arc, bisect, clipped, dot, noisy_start, unit
from pinprick.core.space import Array

DECAY, REMEMBERED = 0.98, 10
COSINE_PRECISION = 0.01
"""All three are the authors' defaults."""


@attack(
    about="Walks circles toward the input",
    origin="Maho et al. 2021",
    norms=["l2"],
    worst_case=False,
    shrinks=True,
    uses_donors=True,
    donors_if="targeted",
)
def surfree(target: Target, *, weighted: bool = True) -> Search:
    """`weighted` favours the frequencies that are strong in the input."""
    height, width, _ = target.x.shape
    weights = (np.add.outer(np.arange(height) / height, np.arange(width) / width) < 1)[..., None]
    spectrum = scipy.fft.dctn(target.x / target.space.span, axes=(0, 1), norm="ortho")
    weights = weights * (np.tanh(spectrum) if weighted and spectrum.any() else np.float32(1))
    boundary = yield from noisy_start(target, 0.5, 1.05)
    recent: deque[Array] = deque(maxlen=min(REMEMBERED, target.x.size // 2))
    widest = math.radians(30)
    while True:
        steps = target.rng.integers(-1, 2, target.x.shape, dtype=np.int8)
        direction = scipy.fft.idctn(weights * steps, axes=(0, 1), norm="ortho")
        for earlier in recent:
            direction -= dot(direction, earlier) * earlier
        recent.append(unit(direction))
        circle = arc(target, boundary, direction)
        for step in (widest, -widest):
            if (yield circle(step)).fooled:
                break
        else:
            widest *= DECAY
            continue
        angle = step
        while abs(angle + step) < math.pi / 2 and (yield circle(angle + step)).fooled:
            angle += step
        beyond = math.copysign(min(abs(angle + step), math.pi / 2), step)
        precision = COSINE_PRECISION / math.sin(abs(angle + beyond) / 2)
        angle = yield from bisect(circle, beyond, angle, precision)
        boundary, widest = clipped(target, circle(angle)), min(widest / DECAY, math.pi / 3)
