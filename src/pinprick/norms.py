"""The three balls. Every point that one returns is valid data, and inside it after rounding."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from pinprick.errors import InputError
from pinprick.space import Array, Space

Norm: TypeAlias = Literal["linf", "l2", "l0"]

# 12/255 times 255 is not always 12 in floating point.
SLACK = 1e-9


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

    def reported(self, distance: float) -> float:
        """A distance in the user's units."""
        return distance / self.space.unit

    def _difference(self, point: Array) -> Array:
        exact = self.centre.dtype if self.space.on_grid else np.float64
        return np.subtract(point, self.centre, dtype=exact)

    def _valid(self, point: Array) -> Array:
        point = np.clip(point, self.space.low, self.space.high)
        if self.space.on_grid:
            return np.rint(point, out=point).astype(self.centre.dtype, copy=False)
        return point.astype(self.space.dtype, copy=False).astype(self.centre.dtype, copy=False)


class LinfBall(Ball):
    norm = "linf"

    def distance(self, point: Array) -> float:
        return float(np.abs(self._difference(point)).max())

    def project(self, change: Array) -> Array:
        return self._within(self.centre + np.clip(change, -self.radius, self.radius), self.radius)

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
        point = self._valid(point)
        if not self.space.on_grid:
            # Float addition may land just beyond the radius.
            while (over := np.abs(self._difference(point)) > radius).any():
                dtype = self.space.dtype
                point[over] = np.nextafter(
                    point[over].astype(dtype), self.centre[over].astype(dtype)
                )
        return point


class L2Ball(Ball):
    norm = "l2"
    FULL = 0.99
    MOST_TRIES = 8

    def distance(self, point: Array) -> float:
        change = self._difference(point).astype(np.float64, copy=False).ravel()
        return math.sqrt(np.einsum("i,i", change, change))

    def project(self, change: Array) -> Array:
        point = self._valid(self.centre + change)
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
            point = self._valid(self.centre + stretch * direction)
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
        return self._with(chosen, self._valid(self.centre.take(chosen) + change.take(chosen)))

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
    """The L2 norm. BLAS would wake threads that the model is using."""
    rows = values.reshape(-1, values.shape[-1] * (values.shape[-2] if values.ndim > 2 else 1))
    return math.sqrt(np.einsum("ij,ij->i", rows, rows).sum(dtype=np.float64))


def signs(values: Array, like: Array) -> Array:
    """`np.sign`, several times faster on random data."""
    return ((values > 0).view(np.int8) - (values < 0).view(np.int8)).astype(like.dtype)


@dataclass(frozen=True)
class Size:
    """A ball's size as the user states it."""

    norm: Norm
    text: str

    @classmethod
    def choose(cls, norm: Norm, eps: float | str | None, space: Space) -> "Size":
        """The given size or the default, checked against an input's space."""
        size = cls(norm, _default(norm, space) if eps is None else str(eps).strip())
        size._check(space)
        return size

    @cached_property
    def _parts(self) -> tuple[float, str]:
        number = r"\d*\.?\d+(?:e[-+]?\d+)?"
        match = re.fullmatch(rf"({number})(?:\s*/\s*([1-9]\d*))?\s*(%|px)?", self.text, re.I)
        if not match or (match[3] and self.norm != "l0"):
            forms = "1500, 1% or 500px" if self.norm == "l0" else "8/255, 0.05 or 20"
            raise InputError(f"cannot read --eps {self.text} for {self.norm}: write it as {forms}")
        return float(match[1]) / float(match[2] or 1), (match[3] or "").lower()

    @property
    def value(self) -> float:
        return self._parts[0]

    def radius(self, space: Space) -> float:
        value, suffix = self._parts
        if self.norm == "l0":
            return math.floor(
                value * (math.prod(space.shape) / 100 if suffix == "%" else 1) + SLACK
            )
        radius = value * space.unit
        return math.floor(radius + SLACK) if self.norm == "linf" and space.on_grid else radius

    def around(self, centre: Array, space: Space) -> Ball:
        if self.norm == "l0":
            return L0Ball(centre, space, self.radius(space), pixels=self._parts[1] == "px")
        return (LinfBall if self.norm == "linf" else L2Ball)(centre, space, self.radius(space))

    def _check(self, space: Space) -> None:
        value, suffix = self._parts
        radius, entries = self.radius(space), math.prod(space.shape)
        stated = f"--eps {self.text} in {self.norm}"
        if self.norm == "l0" and suffix != "%" and value % 1:
            raise InputError(f"{stated} is not a count. For a share, write {value * 100:g}%.")
        if value and radius < 1 and (space.on_grid or self.norm == "l0"):
            step = "one entry" if self.norm == "l0" else f"one step of 1/{space.unit:g}"
            raise InputError(f"{stated} is too small to change {step}")
        whole = {"linf": space.span, "l2": space.span * math.sqrt(entries), "l0": entries}[
            self.norm
        ]
        if radius > whole or (radius == whole and self.norm == "linf" and space.kind == "image"):
            scale = f"{space.low / space.unit:g} to {space.high / space.unit:g}"
            hint = f" Did you mean {value:g}/{space.unit:g}?" if space.unit > 1 else " See --range."
            cure = "" if self.norm == "l0" else f": distances are on the scale {scale}.{hint}"
            raise InputError(f"{stated} would allow any input at all{cure}")


def _default(norm: Norm, space: Space) -> str:
    entries = math.prod(space.shape)
    if space.kind == "array":
        raise InputError(f"{space.dtype} arrays need --eps, in the data's own units")
    if norm == "l0":
        return "1%" if entries >= 100 else "1"
    if norm == "linf":
        return "8/255" if space.kind == "image" else "0.002"
    # The same change per entry at every size: 10 for a 224 x 224 colour image.
    per_entry = 10 / math.sqrt(224 * 224 * 3) if space.kind == "image" else 0.002
    return f"{per_entry * math.sqrt(entries):.3g}"
