"""Candidates from the gradients of other networks, in the hope that they carry over."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from pinprick.attacks.auto.breeding import Genes
from pinprick.attacks.auto.selection import Selection, trait
from pinprick.attacks.base import Target
from pinprick.attacks.patterns import normalised, resized
from pinprick.attacks.sources import Gene
from pinprick.core.balls import Ball
from pinprick.core.labels import plain
from pinprick.core.space import Array
from pinprick.surrogates.briefs import Brief
from pinprick.surrogates.guides import MANY_CLASSES, Guide

MOMENTUM = 0.8
FIRST_RATE, LAST_RATE, SETTLING = 0.6, 0.15, 10
"""Bold steps fill the ball at once, and finer ones carry over better. `SETTLING` is in steps."""
OBJECT_BOLDNESS = 2.0
"""Steps against a detector do best at this many times those rates."""
LEAD_WEIGHT = 0.7
"""Of an earlier example's change, where an ascent starts from one."""
SIDE, DENSE_SIDE = 224, 400
"""Surrogates see no finer detail than this, so a much larger picture is worked on at this size."""
SURROGATE = "surrogate"
"""The trait of the first gene of each candidate."""
LEADER_FATIGUE = 0.4
"""A surrogate that has led and failed on this input soon gives way."""
RIVAL_FATIGUE = 0.6
ROUNDS_A_RIVAL = 10
"""By then an ascent has converged, and further rounds repeat its answer."""
ANY_CLASS, ANY_PRIOR = "any class", 0.6
"""One ascent aims at no class in particular, since the model may have some that the data lacks."""


class Ascent:
    """One climb with momentum, toward one goal."""

    def __init__(self, target: Target, ball: Ball, brief: Brief) -> None:
        self.rng, self.ball, self.steps = target.rng, ball, 0
        self.boldness = OBJECT_BOLDNESS if target.clean.objects else 1.0
        self.gradient_of = cache(lambda guide: guide.gradient_for(brief))
        self.direction = first_direction(target, ball, 0.3)
        self.momentum = np.zeros_like(self.direction)

    def step(self, guide: Guide) -> None:
        picture = _in_unit_range(self.ball.fill(self.direction), self.ball)
        gradient = self.gradient_of(guide)(picture, self.rng)
        self.momentum = MOMENTUM * self.momentum + normalised(gradient)
        rate = self.boldness * (LAST_RATE + (FIRST_RATE - LAST_RATE) / (1 + self.steps / SETTLING))
        self.direction = bounded(self.direction + rate * normalised(self.momentum), self.ball)
        self.steps += 1


def transfer(
    target: Target, selection: Selection, guides: Mapping[str, Guide], rounds: Sequence[int]
) -> Iterator[tuple[Array, Genes]]:
    """A direction after each round of so many steps.

    One surrogate leads each round, toward one rival class, and both take the credit. So the run
    learns which surrogate the model follows, and which class each class most easily becomes.
    """
    ball = _working_ball(target)
    briefs = _by_rival(brief_of(target, ball.centre))
    ascent_to = cache(lambda rival: Ascent(target, ball, briefs[rival]))
    rivals = trait("toward", dict.fromkeys(briefs, 1.0) | {ANY_CLASS: ANY_PRIOR})
    is_detector = bool(target.clean.objects)
    # Detectors are convolutional and mostly light, so follow the scouts best.
    teams = _teams(selection, list(guides), is_cheap=is_detector)
    for steps, (leader, team) in zip(rounds[: ROUNDS_A_RIVAL * len(briefs)], teams, strict=False):
        rival = selection.pick(rivals, RIVAL_FATIGUE)
        if is_detector:  # Each object keeps its best round, so variety beats length.
            ascent_to.cache_clear()
        ascent = ascent_to(rival.value)
        for name in itertools.islice(team, steps):
            ascent.step(guides[name])
        genes = (leader, rival) if len(briefs) > 1 else (leader,)
        yield resized(ascent.direction, target.x.shape), genes


def _teams(
    selection: Selection, names: list[str], is_cheap: bool
) -> Iterator[tuple[Gene, Iterator[str]]]:
    """For each round, the gene to credit, and the surrogates that take its steps in turn.

    Most inputs fall to the first round, so the two cheapest share it. In each later one a leader
    has every third step. The others go to all of the surrogates, or only to those two.
    """
    cheapest = names[:2]
    yield Gene(SURROGATE, " and ".join(cheapest)), itertools.cycle(cheapest)
    leaders = trait(SURROGATE, dict.fromkeys(names, 1.0))
    helpers = itertools.cycle(cheapest if is_cheap else names)
    while True:
        leader = selection.pick(leaders, LEADER_FATIGUE)
        yield leader, (next(helpers) if n % 3 else str(leader.value) for n in itertools.count())


def _by_rival(brief: Brief) -> dict[str, Brief]:
    """Among few classes, aiming at the right one does far better than at all of them at once."""
    own = set(map(plain, brief.away))
    known = {plain(label): label for example in brief.examples for label in example.classes}
    rivals = sorted(known.keys() - own)
    is_few = max(brief.class_count or 0, len(known)) <= MANY_CLASSES
    if brief.toward or len(own) != 1 or len(rivals) < 2 or not is_few:
        return {ANY_CLASS: brief}
    aimed = {f"class {rival}": brief._replace(toward=(known[rival],)) for rival in rivals}
    return aimed | {ANY_CLASS: brief}


def brief_of(target: Target, point: Array) -> Brief:
    donors = target.access.donors
    return Brief(
        _in_unit_range(point, target.ball),
        *target.aim[:2],
        is_dense=target.worst_case,
        is_map=target.clean.labels is not None,
        examples=donors.examples if donors else (),
        class_count=target.access.class_count,
    )


def first_direction(target: Target, ball: Ball, spread: float) -> Array:
    """Where an ascent starts: at random, around any lead."""
    noise = spread * target.noise(*ball.centre.shape)
    if target.lead is None:
        return noise
    return bounded(noise + LEAD_WEIGHT * normalised(resized(target.lead, noise.shape)), ball)


def bounded(direction: Array, ball: Ball) -> Array:
    """Kept to about unit size in the ball's own shape, so that each new step still counts."""
    if ball.norm == "linf":
        return direction.clip(-1, 1)
    return normalised(direction) if direction.std() > 1 else direction


def _in_unit_range(point: Array, ball: Ball) -> Array:
    return np.asarray((point - ball.space.low) / (ball.space.span or 1))


def _working_ball(target: Target) -> Ball:
    """The ball around a smaller copy of a large picture, which changes each pixel as much."""
    ball, (height, width, channels) = target.ball, target.x.shape
    zoom = (DENSE_SIDE if target.worst_case else SIDE) / math.sqrt(height * width)
    if zoom > 2 / 3:
        return ball
    shape = (math.ceil(height * zoom), math.ceil(width * zoom), channels)
    radius = ball.radius * {"linf": 1, "l2": zoom, "l0": zoom**2}[ball.norm]
    return ball.like(
        resized(target.x, shape), replace(ball.space, on_grid=False, dtype=target.x.dtype), radius
    )
