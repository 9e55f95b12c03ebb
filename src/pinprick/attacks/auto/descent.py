"""Searching outside the ball, where answers differ, and working inward.

Sizes are scales: multiples of the ball's radius. At the ball's edge nearly every answer is "no",
which teaches nothing; at the edge of what fools, each answer ranks two directions.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from pinprick.attacks.auto.breeding import Breeder, Genes, chance
from pinprick.attacks.auto.moves import Mover
from pinprick.attacks.auto.shifts import try_shifts
from pinprick.attacks.base import Candidate, Search, Steps, Target
from pinprick.attacks.patterns import low_frequencies, normalised
from pinprick.attacks.starts import wanted_donor
from pinprick.core.space import Array

FIRST_SCALE, WIDENING = 1.6, 1.3
"""Small steps outward, so that the first pattern to fool does so near the ball."""
UNMOVED_SCALE = 4
"""A model that no pattern has fooled by this scale may not go by texture at all."""
RIVALS = {"l2": 16, "linf": 40, "l0": 25}
"""How many fresh patterns challenge the first. Local changes gain least at Linf, so it has most."""
SMOOTH_RIVALS = 5
"""Fewer, where the leader shows that the model is nearly linear, and its slope can be learned."""
RIVAL_STEP, STEP = 0.91, 0.97
"""How much nearer a fresh pattern, and a small change, must fool to be kept."""
FRESH_EVERY = 8
"""A fresh pattern now and then gets the descent out of a poor start."""


class Foothold(NamedTuple):
    direction: Array
    scale: float
    """The smallest at which the direction is known to fool."""
    genes: Genes = ()


def then_shrink(search: Callable[[Target], Search], target: Target) -> Search:
    """Run any attack up to its first example, and go on from there toward a smaller one."""
    steps = search(target)
    try:
        offer = next(steps)
        while True:
            answer = yield offer
            if (example := target.example) is not None:
                break
            offer = steps.send(answer)
    except StopIteration:
        return
    scale = target.ball.distance(example) / target.ball.radius
    foothold = yield from _pull_in(target, Foothold(normalised(example - target.x), scale), 0.8)
    yield from descend(Breeder(target, tiles=False), foothold)


def descend(breeder: Breeder, best: Foothold) -> Search:
    """Keep each change that still fools a little nearer than the best so far."""
    target, mover, failures = breeder.target, Mover(breeder), 0
    while True:
        direction = mover.propose(best.direction)
        # A long run of failures asks for less, and so drifts along the boundary.
        scale = _nearer(target, best.scale, STEP ** (1 / (1 + failures // 10)))
        fooled = (yield target.ball.fill(direction, scale)).fooled
        mover.learn(fooled)
        failures = 0 if fooled else failures + 1
        if fooled:
            best = yield from _pull_in(target, Foothold(direction, scale), STEP**2)
        elif target.spent % FRESH_EVERY == 0:
            best = (yield from _challenge(breeder, best.scale * RIVAL_STEP, None)) or best


def tournament(breeder: Breeder, start: Array | None) -> Steps[Foothold]:
    """Widen the ball until some direction fools, then let fresh ones try to beat it."""
    target, scale = breeder.target, FIRST_SCALE
    while not (best := (yield from _challenge(breeder, scale, chance(2)))):
        if start is not None and (yield target.ball.fill(start, scale)).fooled:
            best = yield from _pull_in(target, Foothold(normalised(start), scale), RIVAL_STEP)
            break
        if scale < UNMOVED_SCALE <= scale * WIDENING:
            yield from try_shifts(target)
        scale = min(scale * WIDENING, target.ball.largest_scale)
        if scale == target.ball.largest_scale and (yield (far := _far_point(target))).fooled:
            best = Foothold(normalised(far - target.x), scale)
            break
    for attempt in range(RIVALS[target.ball.norm]):
        if attempt >= SMOOTH_RIVALS and breeder.smooth_directions(best.genes):
            break
        rival = yield from _challenge(breeder, best.scale * RIVAL_STEP, chance(attempt + 3))
        best = rival or best
    return best


def _challenge(breeder: Breeder, scale: float, odds: float | None) -> Steps[Foothold | None]:
    target, (direction, genes) = breeder.target, breeder.draw()
    scale = _nearer(target, scale, 1)
    candidate = Candidate(target.ball.fill(direction, scale), genes if odds else (), odds or 0)
    if not (yield candidate).fooled:
        return None
    return (yield from _pull_in(target, Foothold(normalised(direction), scale, genes), RIVAL_STEP))


def _pull_in(target: Target, best: Foothold, step: float) -> Steps[Foothold]:
    """Shrink along one direction for as long as it fools, in growing steps."""
    while (scale := _nearer(target, best.scale, step)) < best.scale:
        if not (yield target.ball.fill(best.direction, scale)).fooled:
            break
        best, step = best._replace(scale=scale), max(0.7, step**1.3)
    return best


def _nearer(target: Target, scale: float, step: float) -> float:
    """A scale within a step of the ball goes straight to its edge, where a success counts."""
    scale *= step
    return scale if target.minimize and scale < 1 else 1.0 if scale < math.sqrt(1 / STEP) else scale


def _far_point(target: Target) -> Array:
    """A donor of the wanted class; or broad patches, for a model that no texture moves."""
    if (donor := wanted_donor(target)) is not None:
        return donor
    patches = low_frequencies(target.x.shape, 0.05, target.rng)
    return target.ball.fill(patches, target.ball.largest_scale)
