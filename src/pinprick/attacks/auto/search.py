"""The default attack: gradients if any are given, then learned patterns, then a local search."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from pinprick.attacks.auto import slope
from pinprick.attacks.auto.breeding import Breeder, chance
from pinprick.attacks.auto.descent import descend, tournament
from pinprick.attacks.auto.mosaic import mosaic
from pinprick.attacks.auto.moves import Mover
from pinprick.attacks.auto.records import search_record
from pinprick.attacks.auto.shifts import shifts_lead, try_shifts
from pinprick.attacks.auto.transfer import DENSE_SIDE, transfer
from pinprick.attacks.auto.white_box import white_box
from pinprick.attacks.base import Candidate, Search, Steps, Target, attack
from pinprick.attacks.climb import loss_of
from pinprick.attacks.patterns import normalised
from pinprick.attacks.sources import Gene
from pinprick.core.records import RecordSpace
from pinprick.core.space import Array
from pinprick.surrogates.guides import MANY_CLASSES, Guide

TRIES_AT_THE_EDGE = 12
"""Fresh patterns seldom succeed after this many have failed, so the search moves outside."""
UNMOVED_SHARE = 0.7
"""If patterns leave so much of the margin, the model may not go by texture at all."""
FRESH_EVERY = 10
LEAD = "an earlier example"
OWN_ROUNDS = 12
SURROGATE_ROUNDS = (3, 4, 5, 6, 8, 10, 12, 16, *[20] * 8)
SCOUT_ROUNDS = (3, 4, 4, *[5] * 15)
"""In steps. Most inputs fall to the first few, so only survivors pay for long rounds."""
MAP_ROUNDS, OBJECT_ROUNDS = (6, 12, 18, 24), (8, 16, 24, 32, 40, 40)
"""Few, so that patterns soon get their turn at the places which gradients have left standing."""
SCOUT_OBJECT_ROUNDS, LARGE_SCOUT_OBJECT_ROUNDS = (8, 8), (12, 12)
"""A detector that shrinks a large picture averages away some of the change, so needs more."""
PATTERNS_BETWEEN_SCOUTS = 4
"""They cost far less than a round, and often leave no object for the next."""


@attack(
    about="Learns which patterns break the model",
    origin="pinprick",
    uses_donors=True,
    donors_if="helpful",
    uses_surrogates=True,
    learns=True,
)
def auto(
    target: Target,
    *,
    tiles: bool = True,
    scout: bool = True,
    learn: bool = True,
    refine: bool = True,
) -> Search:
    """Turning off a part shows what it is worth. Without `tiles`, the scouts are off too."""
    if isinstance(target.space, RecordSpace):
        yield from search_record(target, refine)
        return
    breeder = Breeder(target, tiles=tiles, learn=learn)
    surrogates, guided = target.access.surrogates, None
    guides, rounds = _guides(target, with_scout=tiles and scout)
    if surrogates and surrogates.own:
        guided = yield from _follow_own_gradients(target)
    if refine and (target.clean.labels is not None or target.clean.objects):
        starts = [] if guided is None else [(guided, ())]
        transferred = transfer(target, breeder.selection, guides, rounds) if guides else ()
        gap = [None] * (PATTERNS_BETWEEN_SCOUTS if guides is target.access.scouts else 0)
        spaced = (one for given in transferred for one in (given, *gap))
        yield from mosaic(breeder, itertools.chain(starts, spaced))
        return
    if learn and shifts_lead(target.dictionary):
        yield from try_shifts(target)
    if guides:
        guided = yield from _follow_guides(breeder, guides, rounds)
    if not refine:
        yield from _sample(breeder, target.budget)
    elif target.clean.loss is None:
        yield from _sample(breeder, TRIES_AT_THE_EDGE)
        yield from _search_outside(breeder, guided)
    else:
        yield from _follow_scores(breeder, guided)


def _guides(target: Target, with_scout: bool) -> tuple[Mapping[str, Guide], Sequence[int]]:
    """The networks whose gradients are to be followed, and the steps in each round."""
    access, objects = target.access, target.clean.objects
    if with_scout and access.scouts and target.space.is_one_picture:
        if not objects:
            return access.scouts, SCOUT_ROUNDS
        is_large = math.prod(target.x.shape[:2]) > DENSE_SIDE**2
        return access.scouts, LARGE_SCOUT_OBJECT_ROUNDS if is_large else SCOUT_OBJECT_ROUNDS
    if not (access.surrogates and (guides := access.surrogates.guides)):
        return {}, ()
    if objects or target.clean.labels is not None:
        return guides, OBJECT_ROUNDS if objects else MAP_ROUNDS
    # One class of many is hard to reach, and several rivals must share the rounds.
    classes = access.class_count or 0
    is_long = classes > MANY_CLASSES if target.aim.toward else 2 < classes <= MANY_CLASSES
    return guides, [2 * steps for steps in SURROGATE_ROUNDS] if is_long else SURROGATE_ROUNDS


def _follow_own_gradients(target: Target) -> Steps[Array]:
    """Returns the last direction, from which a search can go on."""
    for point in itertools.islice(white_box(target), OWN_ROUNDS):
        yield Candidate(point, ("the model's own gradients",))
    return np.asarray(point - target.x)


def _follow_guides(
    breeder: Breeder, guides: Mapping[str, Guide], rounds: Sequence[int]
) -> Steps[Array | None]:
    target, direction = breeder.target, None
    if target.lead is not None:
        yield Candidate(target.ball.fill(target.lead), (LEAD,))
    elif not target.aim.toward:
        yield from _sample(breeder, 1)  # It costs no gradients, and often suffices.
    directions = transfer(target, breeder.selection, guides, rounds)
    for attempt, (direction, genes) in enumerate(directions, 1):
        yield Candidate(target.ball.fill(direction), genes, chance(attempt))
        if target.gradients_are_futile:
            return None
        if breeder.has_sketch:  # On thumbnails it may well beat networks made for photographs.
            yield from _sample(breeder, 1)
    return direction


def _sample(breeder: Breeder, tries: int) -> Search:
    for attempt in range(1, tries + 1):
        direction, genes = breeder.draw()
        yield Candidate(breeder.target.ball.fill(direction), genes, chance(attempt))


def _search_outside(breeder: Breeder, start: Array | None) -> Search:
    best = yield from tournament(breeder, start)
    if known := breeder.smooth_directions(best.genes):
        yield from slope.follow_labels(breeder.target, best.direction, best.scale, known)
    yield from descend(breeder, best)


def _follow_scores(breeder: Breeder, start: Array | None) -> Steps[None]:
    target, mover = breeder.target, Mover(breeder)
    best, lowest = target.x, math.inf
    best_genes: tuple[Gene, ...] = ()
    if start is not None:
        best, lowest = normalised(start), loss_of((yield target.ball.fill(start)))
    for attempt in itertools.count(1):
        if attempt == TRIES_AT_THE_EDGE + 1:
            if not target.worst_case and lowest > UNMOVED_SHARE * loss_of(target.clean):
                shift, loss = yield from try_shifts(target)
                if loss < lowest:
                    best, lowest, best_genes = normalised(shift), loss, ()
            if known := breeder.smooth_directions(best_genes):
                yield from slope.follow_scores(target, best, lowest, known)
        if fresh := attempt <= TRIES_AT_THE_EDGE or attempt % FRESH_EVERY == 0:
            direction, genes = breeder.draw()
        else:
            direction, genes = mover.propose(best), ()
        loss = loss_of((yield Candidate(target.ball.fill(direction), genes, chance(attempt - 1))))
        if not fresh:
            mover.learn(loss < lowest)
        if loss < lowest:
            best, lowest, best_genes = normalised(direction), loss, genes
