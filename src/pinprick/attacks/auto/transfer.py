"""Candidates from the gradients of other networks, in the hope that they carry over."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from pinprick.attacks.auto.breeding import Genes
from pinprick.attacks.auto.selection import Selection, trait
from pinprick.attacks.base import Target
from pinprick.attacks.patterns import normalised, resized
from pinprick.core.balls import Ball
from pinprick.core.space import Array
from pinprick.surrogates.briefs import Brief
from pinprick.surrogates.guides import Guide

MOMENTUM = 0.8
FIRST_RATE, LAST_RATE, SETTLING = 0.6, 0.15, 10
"""Bold steps fill the ball at once, and finer ones carry over better. `SETTLING` is in steps."""
SIDE, DENSE_SIDE = 224, 400
"""Surrogates see no finer detail than this, so a much larger picture is worked on at this size."""
FIRST_PRIOR = 2.0
"""The first surrogate is the cheapest, so it leads until another proves better."""
LEAD_FATIGUE = 0.4
"""A surrogate that has led and failed on this input soon gives way."""


def transfer(
    target: Target, selection: Selection, guides: Mapping[str, Guide], rounds: Iterable[int]
) -> Iterator[tuple[Array, Genes]]:
    """Directions from one momentum ascent, one after each round of so many steps.

    One surrogate leads each round and takes the credit, so the run learns which the model follows.
    """
    ball, rng = _working_ball(target), target.rng
    brief = brief_of(target, ball.centre)
    gradient_of = cache(lambda name: guides[name].gradient_for(brief))
    leads = trait("surrogate", {name: 1.0 if n else FIRST_PRIOR for n, name in enumerate(guides)})
    direction = 0.3 * target.noise(*ball.centre.shape)
    momentum, step = np.zeros_like(direction), 0
    for number, steps in enumerate(rounds):  # The first round is the lead's alone.
        lead = selection.pick(leads, LEAD_FATIGUE)
        turns = _turns(str(lead.value), list(guides) if number else [])
        for name in itertools.islice(turns, steps):
            picture = _in_unit_range(ball.fill(direction), ball)
            momentum = MOMENTUM * momentum + normalised(gradient_of(name)(picture, rng))
            rate = LAST_RATE + (FIRST_RATE - LAST_RATE) / (1 + step / SETTLING)
            direction, step = bounded(direction + rate * normalised(momentum), ball), step + 1
        yield resized(direction, target.x.shape), (lead,)


def _turns(lead: str, team: list[str]) -> Iterator[str]:
    """The team in rotation, with every third step the lead's."""
    others = itertools.cycle(team or [lead])
    while True:
        yield from (next(others), next(others), lead)


def brief_of(target: Target, point: Array) -> Brief:
    donors = target.access.donors
    return Brief(
        _in_unit_range(point, target.ball),
        *target.aim[:2],
        is_dense=target.worst_case,
        is_map=target.clean.labels is not None,
        examples=donors.examples if donors else (),
    )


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
