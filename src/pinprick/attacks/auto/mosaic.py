"""Segmentation: a map says at every pixel what worked, so keep the best pattern for each place."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.auto.breeding import Breeder, Genes, chance
from pinprick.attacks.auto.gauge import Gauge
from pinprick.attacks.base import Candidate, Search
from pinprick.attacks.climb import loss_of
from pinprick.core.space import Array

SURVEY, ROUND = 6, 3
"""Whole patterns come first, so that there are local winners; then every third is the patchwork."""
SLIDES, FURTHEST_SLIDE = 0.35, 8
"""The share of later tries that are the best layout, moved by up to so many pixels."""
OVERLAYS = 0.5
"""The share that are the best layout, with a new pattern over one class."""
CONTRAST = 1.5
"""A picture's size against the ball's radius, before the detail beneath is taken from it."""


class Layout(NamedTuple):
    direction: Array
    damage: Array
    loss: float


def mosaic(breeder: Breeder) -> Search:
    """Try patterns, and every few queries the patchwork of the local winners."""
    target = breeder.target
    gauge = Gauge(target)
    painter = _Painter(breeder, gauge)
    best = Layout(target.x, gauge.damage(target.clean), math.inf)
    patchwork, hoped, changed = best.direction, best.damage, False
    for attempt in itertools.count(1):
        if (
            changed
            and attempt > SURVEY
            and ((attempt + 1) % ROUND == 0 or target.spent + 1 == target.budget)
        ):
            answer = yield painter.point(patchwork)
            best = min(best, Layout(patchwork, gauge.damage(answer), loss_of(answer)), key=_loss)
            patchwork, hoped, changed = best.direction, best.damage, False
            continue
        direction, genes = painter.varied(best.direction) if attempt > SURVEY else painter.fresh()
        answer = yield Candidate(painter.point(direction), genes, chance(attempt - 1))
        tried = Layout(direction, gauge.damage(answer), loss_of(answer))
        if tried.loss < best.loss:
            breeder.selection.reward(genes)
            # The new best becomes the ground, and the old patchwork stays only where it did better.
            best, tried = tried, Layout(patchwork, hoped, best.loss)
            patchwork, hoped, changed = best.direction, best.damage, False
        if (better := gauge.leads(tried.damage, hoped, best.loss)).any():
            patchwork = gauge.patched(patchwork, tried.direction, better)
            hoped, changed = np.where(better, tried.damage, hoped), True


def _loss(layout: Layout) -> float:
    return layout.loss


class _Painter:
    """Makes layouts, and the points that show them.

    In an Linf ball each pixel has its own allowance. A faint picture shares it with cancelling the
    fine detail that would hide the picture; a texture takes all of it.
    """

    def __init__(self, breeder: Breeder, gauge: Gauge) -> None:
        self.breeder, self.gauge = breeder, gauge
        self.ball, self.rng = breeder.target.ball, breeder.target.rng
        self.detail = patterns.high_pass(self.ball.centre) if self.ball.norm == "linf" else None

    def point(self, direction: Array) -> Array:
        if self.detail is None:
            return self.ball.fill(direction)
        return self.ball.project(direction - self.detail)

    def fresh(self, over: int | None = None) -> tuple[Array, Genes]:
        field, genes, is_picture = self.breeder.pattern(over)
        if self.detail is None:
            return field, genes
        if is_picture:
            return CONTRAST * self.ball.radius * field, genes
        return np.copysign(np.inf, field), genes

    def varied(self, direction: Array) -> tuple[Array, Genes]:
        draw = self.rng.random()
        if draw < SLIDES:  # What a pattern does depends on how it lies over the picture.
            offset = self.rng.integers(-FURTHEST_SLIDE, FURTHEST_SLIDE + 1, size=2)
            return np.roll(direction, tuple(offset), axis=(0, 1)), ()
        if draw < SLIDES + OVERLAYS:  # What hides a class is seldom what makes it appear elsewhere.
            label, cells = self.gauge.some_class(self.rng)
            field, genes = self.fresh(over=label)
            return self.gauge.patched(direction, field, cells), genes
        return self.fresh()
