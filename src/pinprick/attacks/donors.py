"""Other pictures that an attack may borrow from. Each is loaded late and decomposed once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xxhash

from pinprick.core.errors import SampleError
from pinprick.core.space import Array, Space
from pinprick.data.dataset import Dataset
from pinprick.numerics.rpca import Solver, decompose

MOST_DONORS = 150
"""The paper uses 100, and some will share the input's class."""
MOST_ENTRIES = 100_000_000
"""Bounds the pool's memory when its pictures are large."""
TOLERANCE = 1e-2
"""Closer convergence moves the sparse part by less than rounding to the ball does."""


@dataclass(frozen=True)
class Donor:
    picture: Array
    """H x W x C, as `picture_of` makes it."""
    label: str | None


def picture_of(point: Array, space: Space) -> Array:
    """An input on the scale 0 to 255, whatever its own."""
    if space.dtype == np.uint8:
        return point.astype(np.uint8)
    return ((point - space.low) * (255 / (space.span or 1))).astype(np.float32)


class Donors:
    def __init__(self, dataset: Dataset | None, saved: dict[str, Donor]) -> None:
        self.dataset, self.saved = dataset, saved
        self._parts: dict[tuple[object, ...], Array] = {}

    @cached_property
    def pool(self) -> dict[str, Donor]:
        """By name: an input's id, and a digest that tells apart those of different runs."""
        pool, entries = dict(self.saved), 0
        for item in self.dataset.items[:MOST_DONORS] if self.dataset else []:
            try:
                loaded = self.dataset.load(item).loaded  # type: ignore[union-attr]
            except SampleError:
                continue
            picture = picture_of(loaded.space.to_point(loaded.row), loaded.space)
            label = None if item.label is None else str(item.label)
            pool[f"{item.id} #{_digest(picture)[:6]}"] = Donor(picture, label)
            if (entries := entries + picture.size) >= MOST_ENTRIES:
                break
        return pool

    def eligible(self, picture: Array, label: str | None) -> list[str]:
        """Those that are not the input itself, and not known to share its label."""
        own = _digest(picture)
        others = (name for name, digest in self._digests.items() if digest != own)
        return [name for name in others if label is None or self.pool[name].label != label]

    def sparse(self, picture: Array, solver: Solver, sparsity: float) -> Array:
        key = (_digest(picture), solver, sparsity)
        if (part := self._parts.get(key)) is None:
            part = decompose(picture, solver=solver, sparsity=sparsity, tolerance=TOLERANCE).sparse
            if key[0] in self._digests.values():  # Any other picture will not be seen again.
                self._parts[key] = part
        return part

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {name: _digest(donor.picture) for name, donor in self.pool.items()}

    def __getstate__(self) -> dict[str, Any]:
        """Workers need no shared disk, so the pictures travel."""
        return {"dataset": None, "saved": self.pool, "_parts": {}}


def _digest(picture: Array) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(picture).data, seed=picture.shape[1])
