"""Parallel rectangle flip attack: random search that flips rectangles inside a detector's boxes."""

import bisect
import math

import numpy as np

from pinprick.attacks.base import Search, Target, attack
from pinprick.attacks.climb import loss_of
from pinprick.core.space import Array

STAGES = (20, 100, 400, 1000, 2000)
"""The queries after which rectangles get half the area, and fewer are drawn at once."""


@attack(
    about="Flips rectangles inside a detector's boxes",
    origin="Liang et al. 2021",
    norms=["linf"],
    needs_loss=True,
    needs_pictures=True,
    needs_boxes=True,
)
def prfa(target: Target, *, area: float = 0.05, parallel: int = 4) -> Search:
    """At first, each box gets `parallel` rectangles a query, each with this `area` of the box.

    Only boxes that still stand get any, which is stronger than drawing among them all.
    """
    assert target.clean.objects is not None
    (height, width, channels), corners = target.x.shape, target.clean.objects.corners
    rng = target.rng

    def flip_inside(change: Array, box: Array, share: float) -> None:
        sides = box[2:] - box[:2]
        side = max(2, round(math.sqrt(share * sides.prod())))
        left, top = np.rint(box[:2] + rng.random(2) * sides - side / 2).clip(0).astype(int)
        square = change[top : top + side, left : left + side]
        square[:] = target.coins(channels)
        # One half takes the other sign, which makes an edge.
        (square[: side // 2] if rng.random() < 0.5 else square[:, : side // 2])[:] *= -1

    best = np.repeat(target.coins(1, width, channels), height, axis=0)
    answer = yield target.ball.fill(best)
    while True:
        assert answer.objects is not None
        stage, change = bisect.bisect_left(STAGES, target.spent), best.copy()
        for box in corners[answer.objects.strengths > 0]:
            for _ in range(max(1, parallel >> stage)):
                flip_inside(change, box, area / 2**stage)
        if loss_of(found := (yield target.ball.fill(change))) < loss_of(answer):
            best, answer = change, found
