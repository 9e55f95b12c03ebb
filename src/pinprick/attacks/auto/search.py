"""The default attack: learned textures first, then a search from outside the ball."""

import itertools
import math

from pinprick.attacks.auto.breeding import Breeder, chance
from pinprick.attacks.auto.descent import search_outside
from pinprick.attacks.auto.mosaic import mosaic
from pinprick.attacks.auto.moves import Mover
from pinprick.attacks.auto.transfer import transfer
from pinprick.attacks.base import Candidate, Search, Steps, Target, attack
from pinprick.attacks.climb import loss_of
from pinprick.attacks.patterns import normalised
from pinprick.core.space import Array

TRIES_AT_THE_EDGE = 12
"""Fresh patterns seldom succeed after this many have failed, so the search moves outside."""
TRANSFERS = 15
"""By then the ascent has converged, and further steps repeat its answer."""


@attack(
    about="Learns which textures break the model",
    origin="pinprick",
    uses_surrogates=True,
    learns=True,
)
def auto(target: Target, *, tiles: bool = True, learn: bool = True, refine: bool = True) -> Search:
    """Turning off `tiles`, `learn` or `refine` shows what each is worth."""
    breeder = Breeder(target, tiles=tiles, learn=learn)
    if target.access.surrogates:
        yield from _sample(breeder, 1)  # It costs no gradients, and often suffices.
        for direction in itertools.islice(transfer(target), TRANSFERS):
            yield Candidate(target.ball.fill(direction), ("surrogates",))
    if not refine:
        yield from _sample(breeder, target.budget)
    elif target.clean.labels is not None:
        yield from mosaic(breeder)
    elif target.clean.loss is None:
        yield from _sample(breeder, TRIES_AT_THE_EDGE)
        yield from search_outside(breeder)
    else:
        yield from _follow_scores(breeder)


def _sample(breeder: Breeder, tries: int) -> Search:
    for attempt in range(1, tries + 1):
        direction, genes = breeder.draw()
        yield Candidate(breeder.target.ball.fill(direction), genes, chance(attempt))


def _follow_scores(breeder: Breeder) -> Steps[None]:
    target, mover = breeder.target, Mover(breeder)
    best: Array = target.x
    lowest = math.inf
    for attempt in itertools.count(1):
        if fresh := attempt <= TRIES_AT_THE_EDGE or attempt % 10 == 0:
            direction, genes = breeder.draw()
        else:
            direction, genes = mover.propose(best), ()
        loss = loss_of((yield Candidate(target.ball.fill(direction), genes, chance(attempt - 1))))
        if not fresh:
            mover.learn(loss < lowest)
        if loss < lowest:
            best, lowest = normalised(direction), loss
