"""Attacking a row of a table. Its columns have no neighbours, so patterns mean nothing here."""

import itertools
from collections.abc import Iterator

import numpy as np

from pinprick.attacks.auto import slope
from pinprick.attacks.auto.sketching import GRAINS, sketched
from pinprick.attacks.base import Search, Target
from pinprick.attacks.climb import best_of, climb
from pinprick.core.space import Array

RIVALS = 3
TRIES_AT_THE_EDGE, BLIND_TRIES = 12, 6
"""Before the slope is learned: from labels, and from scores where there is no sketch."""
FIRST_SCALE = 2.0
"""In radii, where the boundary is first taken to lie."""
FIRST_STRAY, STRAY_GROWTH = 0.5, 0.03
"""How far random tries stray from the sketch's directions, at first and with each further one."""
MOST_HELD_BACK = 0.3
"""The share of columns that stop short of the ball's edge, as a tree's failures may need."""
MOST_REVERSED = 0.2
"""The share of columns that one step of a climb sends the other way."""


def search_record(target: Target, refine: bool) -> Search:
    """Follow a sketch of the model, then learn its slope, with a random try now and then."""
    by_rival = zip(*(sketched(target, grain, RIVALS) for grain in GRAINS), strict=False)
    guesses = list(itertools.chain.from_iterable(by_rival))
    directions = itertools.chain(guesses, _strays(target, guesses))
    scattering = _scatter(target, directions)
    if not refine:
        yield from scattering
    elif target.clean.loss is None:
        for direction in itertools.islice(directions, TRIES_AT_THE_EDGE):
            yield target.ball.fill(direction)
        known = guesses or [target.noise()]
        learning = slope.follow_labels(target, known[0], FIRST_SCALE, known)
        yield from _in_turn(*[learning] * 5, scattering)
    else:
        first = itertools.islice(directions, len(guesses) or BLIND_TRIES)
        best, loss = yield from best_of(first, target.ball.fill)
        learning = slope.follow_scores(target, best, loss, guesses or [best])
        climbing = climb(best, loss, lambda one: _reversed(target, one), target.ball.fill)
        yield from _in_turn(*[learning, learning, climbing] * 2, scattering)


def _strays(target: Target, guesses: list[Array]) -> Iterator[Array]:
    for attempt, guess in enumerate(itertools.cycle(guesses or [np.zeros(1)])):
        yield guess + (FIRST_STRAY + STRAY_GROWTH * attempt) * target.noise()


def _scatter(target: Target, directions: Iterator[Array]) -> Search:
    rng = target.rng
    for direction in directions:
        change = target.ball.fill(direction) - target.x
        is_held = rng.random(change.shape) < MOST_HELD_BACK * rng.random()
        yield target.ball.project(np.where(is_held, change * rng.random(change.shape), change))


def _reversed(target: Target, direction: Array) -> Array:
    rng, child = target.rng, direction.copy()
    count = 1 + rng.binomial(child.size - 1, MOST_REVERSED * rng.random())
    columns = rng.choice(child.size, count, replace=False)
    child.flat[columns] = -np.sign(child.flat[columns]) * np.abs(target.noise(count))
    return child


def _in_turn(*searches: Search) -> Search:
    """One query from each endless search, in this order. A search may be listed several times."""
    offers = {search: next(search) for search in dict.fromkeys(searches)}
    for search in itertools.cycle(searches):
        offers[search] = search.send((yield offers[search]))
