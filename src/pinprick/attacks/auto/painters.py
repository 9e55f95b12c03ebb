"""Layouts for a mosaic: which pattern goes where next, and the point that shows it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.auto.breeding import Breeder, Genes
from pinprick.attacks.auto.gauge import REACH, Gauge, MapGauge, ObjectGauge
from pinprick.core.balls import signs
from pinprick.core.space import Array


class Layout(NamedTuple):
    direction: Array
    damage: Array
    loss: float


class Painter(ABC):
    gauge: Gauge
    SURVEY: int
    """Whole patterns come first, for so many tries, so that there are local winners."""
    ROUND: int
    """After that, the patchwork of the winners is tried once in so many."""

    def __init__(self, breeder: Breeder) -> None:
        self.breeder, self.ball, self.rng = breeder, breeder.target.ball, breeder.target.rng
        # Unlike `zeros_like`, this takes no memory until it is written to, which a volume needs.
        self.blank = np.zeros(self.ball.centre.shape, self.ball.centre.dtype)

    @abstractmethod
    def next(self, attempt: int, best: Layout, patchwork: Layout) -> tuple[Array, Genes]:
        """A direction to try, and the genes to credit for it."""

    def reward(self, genes: Genes) -> None:  # noqa: B027 (with objects, variety does better)
        """These genes have given the best layout so far."""

    def point(self, direction: Array) -> Array:
        return self.ball.fill(direction)

    def adopted(self, direction: Array) -> Array:
        """The layout whose point is the one that fills the ball along `direction`."""
        return patterns.normalised(direction)


class MapPainter(Painter):
    """In an Linf ball each pixel has its own allowance. A faint picture shares it with cancelling
    the fine detail that would hide the picture; a texture takes all of it.
    """

    gauge: MapGauge
    SURVEY, ROUND = 6, 3
    SLIDES, OVERLAYS = 0.35, 0.5
    """The shares of later tries that are the best layout moved, or with one class painted anew."""
    FURTHEST_SLIDE = 8
    CONTRAST = 1.5
    """A picture's size against the ball's radius, before the detail beneath is taken from it."""

    def __init__(self, breeder: Breeder) -> None:
        super().__init__(breeder)
        self.gauge = MapGauge(breeder.target)
        self.detail = patterns.high_pass(self.ball.centre) if self.ball.norm == "linf" else None

    def next(self, attempt: int, best: Layout, patchwork: Layout) -> tuple[Array, Genes]:
        draw = self.rng.random() if attempt > self.SURVEY else 1
        if draw < self.SLIDES:  # What a pattern does depends on how it lies over the picture.
            offset = self.rng.integers(-self.FURTHEST_SLIDE, self.FURTHEST_SLIDE + 1, size=2)
            return np.roll(best.direction, tuple(offset), axis=(0, 1)), ()
        if draw < self.SLIDES + self.OVERLAYS:
            # What hides a class is seldom what makes it appear elsewhere.
            label, cells = self.gauge.some_class(self.rng)
            field, genes = self._fresh(over=label)
            return self.gauge.patched(best.direction, field, cells), genes
        return self._fresh()

    def reward(self, genes: Genes) -> None:
        self.breeder.selection.reward(genes)

    def point(self, direction: Array) -> Array:
        if self.detail is None:
            return super().point(direction)
        return self.ball.project(direction - self.detail)

    def adopted(self, direction: Array) -> Array:
        return super().adopted(direction) if self.detail is None else np.copysign(np.inf, direction)

    def _fresh(self, over: int | None = None) -> tuple[Array, Genes]:
        field, genes, is_picture = self.breeder.pattern(over)
        if self.detail is None:
            return field, genes
        if is_picture:
            return self.CONTRAST * self.ball.radius * field, genes
        return np.copysign(np.inf, field), genes


class ObjectPainter(Painter):
    """Objects that have given way keep their patterns, and each of the others gets a new try."""

    gauge: ObjectGauge
    SURVEY, ROUND = 10, 10
    WHOLE = 0.1
    """The share of later tries that repaint whole objects. The rest paint a part one colour, which
    textures have left untried, and which did better than sliding or retiling it.
    """
    PART, SHRINKING = 0.45, 0.15
    """A part's side against its box's after the survey, and the power by which it then falls."""

    def __init__(self, breeder: Breeder) -> None:
        super().__init__(breeder)
        self.gauge = ObjectGauge(breeder.target)
        self.window: Array | None = None
        """Where pixels share one allowance, it is spent on the objects."""
        if self.ball.norm == "linf":  # Only signs count, and bytes are quicker to lay.
            self.blank = self.blank.astype(np.int8)
        else:
            near = np.exp(-self.gauge.gaps / REACH).astype(np.float32)
            self.window = self.gauge.pixels(near)[..., None]

    def next(self, attempt: int, best: Layout, patchwork: Layout) -> tuple[Array, Genes]:
        genes: Genes
        cells, ground = self.gauge.cells(patchwork.damage < 1), patchwork.direction
        if attempt > self.SURVEY and self.rng.random() > self.WHOLE:
            share = self.PART * (self.SURVEY / attempt) ** self.SHRINKING
            cells &= self.gauge.parts(share, self.rng)
            colour = self.breeder.target.coins(ground.shape[2])
            field, genes = np.tile(colour, (1, ground.shape[1], 1)), ()
        else:
            field, genes, _ = self.breeder.pattern()
        field = signs(field, ground) if self.window is None else field * self.window
        return self.gauge.patched(ground, np.broadcast_to(field, ground.shape), cells), genes

    def adopted(self, direction: Array) -> Array:
        return signs(direction, self.blank) if self.window is None else super().adopted(direction)
