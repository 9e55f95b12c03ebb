"""The three balls. Every point that one returns is valid data, and inside it after rounding."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from pinprick.core.settings import Norm
from pinprick.core.space import Array, Space

# 12/255 times 255 is not always 12 in floating point.
SLACK = 1e-9
MOST_UNTHREADED = 10_000
"""OpenBLAS works out a dot product of so many entries on the caller's own thread."""


class Ball(ABC):
    """The valid points within `radius` levels (for L0, entries or pixels) of `centre`."""

    norm: Norm

    def __init__(self, centre: Array, space: Space, radius: float) -> None:
        self.centre, self.space, self.radius = centre, space, radius

    @abstractmethod
    def distance(self, point: Array) -> float:
        """How far a point is from the centre, in the radius's units."""

    @abstractmethod
    def project(self, change: Array) -> Array:
        """The centre plus `change`, shrunk only if it does not fit."""

    @abstractmethod
    def fill(self, direction: Array, scale: float = 1.0) -> Array:
        """The point that goes furthest along `direction`, in a ball `scale` times this one."""

    @property
    @abstractmethod
    def largest_scale(self) -> float:
        """The scale beyond which `fill` has little left to change."""

    def like(self, centre: Array, space: Space, radius: float) -> Ball:
        """Another ball of the same kind."""
        return type(self)(centre, space, radius)

    def reported(self, distance: float) -> float:
        """A distance in the user's units."""
        return distance / self.space.unit

    def _difference(self, point: Array) -> Array:
        exact = self.centre.dtype if self.space.on_grid else np.float64
        return np.subtract(point, self.centre, dtype=exact)


class LinfBall(Ball):
    norm = "linf"

    def distance(self, point: Array) -> float:
        change = self._difference(point)
        return float(np.abs(change, out=change).max())

    def project(self, change: Array) -> Array:
        point = np.clip(np.broadcast_to(change, self.centre.shape), -self.radius, self.radius)
        point = point.astype(np.result_type(point, self.centre), copy=False)
        point += self.centre
        return self._within(point, self.radius)

    def fill(self, direction: Array, scale: float = 1.0) -> Array:
        radius, point = self.radius * scale, signs(direction, self.centre)
        # Between two levels of the grid, a share of the entries take the higher one.
        point *= np.floor(radius + self._dither) if self.space.on_grid and radius % 1 else radius
        point += self.centre
        return self._within(point, radius)

    @cached_property
    def _dither(self) -> Array:
        return np.random.default_rng(0).random(self.centre.shape, dtype=np.float32) * 0.999

    @property
    def largest_scale(self) -> float:
        return max(1.0, self.space.span / self.radius)

    def _within(self, point: Array, radius: float) -> Array:
        point = self.space.nearest_in_place(point)
        if self.space.may_round_outward:
            # Float addition may land just beyond the radius. Going back to the edge comes first,
            # since near zero it may be a billion floats away.
            over, dtype = np.abs(self._difference(point)) > radius, self.space.dtype
            centre = self.centre[over].astype(np.float64)
            edge = (centre + np.copysign(radius, point[over] - centre)).astype(dtype)
            while (beyond := np.abs(edge - centre) > radius).any():
                edge[beyond] = np.nextafter(edge[beyond], centre[beyond].astype(dtype))
            point[over] = edge
        return point


class L2Ball(Ball):
    norm = "l2"
    FULL = 0.99
    """A point this near the edge fills the ball; more tries would gain almost nothing."""
    MOST_TRIES = 8
    """Two or three suffice, unless the grid is coarse against the radius."""

    def distance(self, point: Array) -> float:
        change = self._difference(point).astype(np.float64, copy=False).ravel()
        return math.sqrt(np.einsum("i,i", change, change))

    def project(self, change: Array) -> Array:
        point = self.space.nearest(self.centre + change)
        return point if self.distance(point) <= self.radius else self.fill(change)

    def fill(self, direction: Array, scale: float = 1.0) -> Array:
        radius = self.radius * scale
        if not (size := length(direction)):
            return self.centre.copy()
        # Clipping and rounding change the length, so search for the stretch that allows for both.
        inside, outside = self.centre, None
        too_short, too_long = 0.0, math.inf
        aim = radius * (1 + self.FULL) / 2
        stretch = aim / size
        for _ in range(self.MOST_TRIES):
            point = self.space.nearest(self.centre + stretch * direction)
            reached = length(point - self.centre)
            if reached > radius * (1 - 1e-3):  # Leaves room for single precision's error.
                outside, too_long = point, stretch
            elif reached >= radius * self.FULL:
                return point
            else:
                inside, too_short = point, stretch
            stretch *= (aim / reached) ** 1.2 if reached else 4
            if not too_short < stretch < too_long:
                stretch = (too_short + too_long) / 2
        return inside.copy() if outside is None else self._between(inside, outside, radius)

    @property
    def largest_scale(self) -> float:
        return max(1.0, self.space.span * math.sqrt(self.centre.size) / 2 / self.radius)

    def _between(self, inside: Array, outside: Array, radius: float) -> Array:
        """Many entries can round up at once. Let as many of them do so as fit."""
        spent, wanted = (
            self._difference(p).astype(np.float64).ravel() ** 2 for p in (inside, outside)
        )
        room = radius**2 * (1 if self.space.on_grid else 1 - SLACK) - spent.sum()
        count = np.searchsorted(np.cumsum(wanted - spent), room, side="right")
        return np.concatenate([outside.flat[:count], inside.flat[count:]]).reshape(inside.shape)


class L0Ball(Ball):
    norm = "l0"

    def __init__(self, centre: Array, space: Space, radius: float, pixels: bool = False) -> None:
        super().__init__(centre, space, radius)
        self.group = centre.shape[-1] if pixels else 1
        """How many entries count as one."""

    def distance(self, point: Array) -> float:
        return float(np.count_nonzero(self._by_group(point != self.centre)))

    def project(self, change: Array) -> Array:
        chosen = self._largest(np.abs(change), int(self.radius))
        return self.space.nearest(self._with(chosen, (self.centre + change).take(chosen)))

    def fill(self, direction: Array, scale: float = 1.0) -> Array:
        below, above = self._room
        progress = np.maximum(direction * above, direction * below)
        chosen = self._largest(progress, int(self.radius * scale + SLACK))
        return self._with(
            chosen, np.where(direction.take(chosen) > 0, self.space.high, self.space.low)
        )

    @property
    def largest_scale(self) -> float:
        return max(1.0, self.centre.size / self.group / self.radius)

    def like(self, centre: Array, space: Space, radius: float) -> Ball:
        return L0Ball(centre, space, max(1.0, radius), pixels=self.group > 1)

    def reported(self, distance: float) -> float:
        return distance

    @cached_property
    def _room(self) -> tuple[Array, Array]:
        return self.space.low - self.centre, self.space.high - self.centre

    def _by_group(self, values: Array) -> Array:
        if self.group == 1:
            return values.ravel()
        return values.reshape(-1, self.group) @ np.ones(self.group, np.float32)

    def _largest(self, merit: Array, count: int) -> Array:
        """Flat indices of the entries in the `count` best groups."""
        merit = self._by_group(merit)
        if count < 1:
            return np.empty(0, np.intp)
        rank = max(0, merit.size - count)
        cut = np.partition(merit, rank)[rank]
        best = np.flatnonzero(merit > cut)
        if cut > 0:  # Spread ties evenly, or they would all fall at the top of the picture.
            tied = np.flatnonzero(merit == cut)
            wanted = min(count - best.size, tied.size)
            best = np.concatenate([best, tied[np.arange(wanted) * tied.size // wanted]])
        return (best[:, None] * self.group + np.arange(self.group)).ravel()

    def _with(self, chosen: Array, values: Array) -> Array:
        point = self.centre.copy()
        point.put(chosen, values)
        return point


def length(values: Array) -> float:
    """The L2 norm. BLAS would wake threads that the model is using, unless the array is small."""
    if values.size <= MOST_UNTHREADED:
        return math.sqrt(np.vdot(values, values))
    rows = values.reshape(-1, values.shape[-1] * (values.shape[-2] if values.ndim > 2 else 1))
    return math.sqrt(np.einsum("ij,ij->i", rows, rows).sum(dtype=np.float64))


def signs(values: Array, like: Array) -> Array:
    """`np.sign`, several times faster on random data."""
    return ((values > 0).view(np.int8) - (values < 0).view(np.int8)).astype(like.dtype)
