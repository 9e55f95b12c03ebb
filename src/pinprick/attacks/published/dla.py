"""DLA: the best of many random stripe patterns, then negated band by band."""

import itertools
from collections.abc import Iterator

import numpy as np

from pinprick.attacks.base import Search, Target, attack
from pinprick.attacks.climb import best_of, climb
from pinprick.core.space import Array


@attack(about="Refines random stripes", origin="Chen et al. 2024", norms=["linf"], needs_loss=True)
def dla(target: Target) -> Search:
    height, width, channels = target.x.shape

    def render(stripes: Array) -> Array:
        return target.ball.fill(np.broadcast_to(stripes, target.x.shape))

    shapes = itertools.cycle([(height, 1, channels), (1, width, channels)])
    trials = (target.coins(*next(shapes)) for _ in range(max(1, target.budget // 5)))
    best, loss = yield from best_of(trials, render)
    bands = _bands(best.size // channels)

    def negate_band(stripes: Array) -> Array:
        lines = stripes.reshape(-1, channels).copy()
        lines[next(bands)] *= -1
        return lines.reshape(stripes.shape)

    yield from climb(best, loss, negate_band, render)


def _bands(lines: int) -> Iterator[slice]:
    """1, 2, 4, ... bands down to single lines, and then again."""
    for level in itertools.cycle(range((lines - 1).bit_length() + 1)):
        size = -(-lines // 2**level)
        yield from (slice(start, start + size) for start in range(0, lines, size))
