"""Segmentation: a map says at every pixel what worked, so keep the best pattern for each place."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pinprick.attacks.base import Candidate, Search, Target
from pinprick.attacks.breeding import Breeder, chance
from pinprick.attacks.climb import loss_of
from pinprick.space import Array
from pinprick.tasks.base import Answer

CELLS = 2700
"""About how many places damage is measured in."""
REACH = 2.5
"""How many cells away a pattern is taken to act."""
SURVEY, ROUND = 6, 3
SLIDES, FURTHEST_SLIDE = 0.35, 4
"""The share of later tries that are the best layout, moved by up to so many pixels."""
MARGIN = 0.05
"""A pattern takes a place only if it leads there by this share of the mean damage."""


class Layout(NamedTuple):
    direction: Array
    damage: Array
    loss: float


def mosaic(breeder: Breeder) -> Search:
    """Try whole patterns, and every few queries the patchwork of the local winners."""
    target = breeder.target
    gauge = _Gauge(target)
    best = Layout(target.x, gauge.damage(target.clean), math.inf)
    patchwork, hoped, changed = best.direction, best.damage, False
    for attempt in itertools.count(1):
        if (
            changed
            and attempt > SURVEY
            and ((attempt + 1) % ROUND == 0 or target.spent + 1 == target.budget)
        ):
            answer = yield target.ball.fill(patchwork)
            best = min(best, Layout(patchwork, gauge.damage(answer), loss_of(answer)), key=_loss)
            patchwork, hoped, changed = best.direction, best.damage, False
            continue
        sliding = attempt > SURVEY and target.rng.random() < SLIDES
        direction, genes = (_slid(best.direction, target), ()) if sliding else breeder.pattern()
        answer = yield Candidate(target.ball.fill(direction), genes, chance(attempt - 1))
        tried = Layout(direction, gauge.damage(answer), loss_of(answer))
        if tried.loss < best.loss:
            breeder.reward(genes)
            # The new best becomes the ground, and the old patchwork stays only where it did better.
            best, tried = tried, Layout(patchwork, hoped, best.loss)
            patchwork, hoped, changed = best.direction, best.damage, False
        better = tried.damage > hoped + MARGIN * hoped.mean()
        if better.any():
            patchwork = np.where(gauge.enlarged(better), tried.direction, patchwork)
            hoped, changed = np.where(better, tried.damage, hoped), True


def _slid(direction: Array, target: Target) -> Array:
    """What a pattern does depends on how it lies over the picture, differently in each place."""
    offset = target.rng.integers(-FURTHEST_SLIDE, FURTHEST_SLIDE + 1, size=2)
    return np.roll(direction, tuple(offset), axis=(0, 1))


def _loss(layout: Layout) -> float:
    return layout.loss


class _Gauge:
    """Measures how much of the score each neighbourhood has lost."""

    def __init__(self, target: Target) -> None:
        assert target.clean.labels is not None
        self.shape = target.x.shape[:2]
        self.cell = max(1, round(math.sqrt(math.prod(self.shape) / CELLS)))
        self.clean = target.clean.labels.reshape(self.shape)
        sizes = np.bincount(self.clean.ravel()) + self.clean.size / 100
        # A pixel of a small class is worth more, whether it is lost or gained.
        self.worth = np.append(1 / sizes, 100 / self.clean.size).astype(np.float32)

    def damage(self, answer: Answer) -> Array:
        assert answer.labels is not None
        labels = answer.labels.reshape(self.shape)
        changed = np.flatnonzero(labels != self.clean)
        worth = sum(
            self.worth.take(side.take(changed).astype(np.intp), mode="clip")
            for side in (labels, self.clean)
        )
        rows, columns = np.divmod(changed, self.shape[1])
        height, width = (-(-side // self.cell) for side in self.shape)
        cells = np.bincount(rows // self.cell * width + columns // self.cell, worth, height * width)
        return np.asarray(
            ndimage.gaussian_filter(cells.reshape(height, width).astype(float), REACH)
        )

    def enlarged(self, cells: Array) -> Array:
        return cells.repeat(self.cell, 0).repeat(self.cell, 1)[
            : self.shape[0], : self.shape[1], None
        ]
