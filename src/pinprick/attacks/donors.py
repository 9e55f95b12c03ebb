"""Other inputs that an attack may learn and borrow from. Each is loaded late, and only once."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xxhash

from pinprick.attacks.patterns import resized
from pinprick.core.blocks import reduced
from pinprick.core.errors import SampleError
from pinprick.core.labels import Label, Truth, same
from pinprick.core.space import Array, Space
from pinprick.data.dataset import Dataset
from pinprick.numerics.rpca import Solver, decompose
from pinprick.surrogates.briefs import Example

MOST_ENTRIES = 100_000_000
"""Bounds the pool's memory when its pictures are large."""
LEAST_SIDE = 224
"""A reduced picture keeps at least what a surrogate sees of it."""
TOLERANCE = 1e-2
"""Closer convergence moves the sparse part by less than rounding to the ball does."""


@dataclass(frozen=True)
class Donor:
    picture: Array
    """H x W x C, as `picture_of` makes it. A table's row is 1 x columns x 1, in its own units."""
    label: str | None
    classes: tuple[Label, ...] = ()
    """Its class or its tags, in the terms of this run's model."""


def picture_of(point: Array, space: Space) -> Array:
    """An input on the scale 0 to 255, whatever its own."""
    if space.dtype == np.uint8:
        return point.astype(np.uint8)
    return np.asarray((point - space.low) * (255 / (space.span or 1)), np.float32)


def point_of(picture: Array, shape: tuple[int, ...], space: Space) -> Array:
    """A donor's picture at the size, and on the scale, of another input."""
    return np.asarray(space.low + resized(picture, shape) * (space.span / 255), space.point_dtype)


def taking_turns[T](things: Iterable[T], kind: Callable[[T], object]) -> list[T]:
    """One of each kind, then a second of each, and so on, so that any prefix is balanced."""
    groups = defaultdict(list)
    for thing in things:
        groups[kind(thing)].append(thing)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*groups.values()))
    return [thing for thing in turns if thing is not None]


class Donors:
    def __init__(
        self, datasets: Sequence[Dataset], saved: dict[str, Donor], reduces: bool = False
    ) -> None:
        """With `reduces`, large pictures are kept small, so that many of them fit."""
        self.datasets, self.saved, self.reduces = datasets, saved, reduces
        self._parts: dict[tuple[object, ...], Array] = {}
        self._fitted: dict[object, Any] = {}

    @cached_property
    def pool(self) -> dict[str, Donor]:
        """By name: an input's id, and a digest that tells apart those of different runs."""
        pool, entries = dict(self.saved), 0
        for dataset in self.datasets:
            for item in dataset.items:
                if entries >= MOST_ENTRIES:
                    break
                try:
                    loaded = dataset.load(item).loaded
                except SampleError:
                    continue
                picture = self._picture(loaded.row, loaded.space)
                label = None if item.label is None else str(item.label)
                name = f"{item.id} #{_digest(picture)[:6]}"
                pool[name] = Donor(picture, label, _classes(item.label))
                entries += picture.size
        return pool

    @cached_property
    def examples(self) -> list[Example]:
        """Those whose classes are known, for a surrogate to be fitted to."""
        known = (Example(d.picture, d.classes) for d in self.pool.values() if d.classes)
        return taking_turns(known, lambda example: example.classes)

    def fitted[T](self, fit: Callable[..., T], *arguments: object) -> T:
        """`fit(examples, *arguments)`, worked out once for all of a run's inputs."""
        if (key := (fit, *arguments)) not in self._fitted:
            self._fitted[key] = fit(self.examples, *arguments)
        return self._fitted[key]  # type: ignore[no-any-return]

    def eligible(self, picture: Array, label: str | None) -> list[str]:
        """Those that are not the input itself, and not known to share its label."""
        own = _digest(picture)
        others = (name for name, digest in self._digests.items() if digest != own)
        return [name for name in others if label is None or self.pool[name].label != label]

    def of_class(self, wanted: tuple[Label, ...]) -> list[str]:
        return [
            name
            for classes, names in self._by_classes.items()
            if _any_same(wanted, classes)
            for name in names
        ]

    def not_of_class(self, own: tuple[Label, ...]) -> list[str]:
        return [
            name
            for classes, names in self._by_classes.items()
            if not _any_same(own, classes)
            for name in names
        ]

    def sparse(self, picture: Array, solver: Solver, sparsity: float) -> Array:
        key = (_digest(picture), solver, sparsity)
        if (part := self._parts.get(key)) is None:
            part = decompose(picture, solver=solver, sparsity=sparsity, tolerance=TOLERANCE).sparse
            if key[0] in self._digests.values():  # Any other picture will not be seen again.
                self._parts[key] = part
        return part

    def _picture(self, row: Array, space: Space) -> Array:
        if space.columns:
            return row.reshape(1, -1, 1)
        width = min(space.extent) // LEAST_SIDE if space.is_byte_picture else 1
        if self.reduces and width > 1:
            return reduced(row, width)
        return picture_of(space.to_point(row), space)

    @cached_property
    def _by_classes(self) -> dict[tuple[Label, ...], list[str]]:
        """Without those whose class is unknown."""
        names = defaultdict(list)
        for name, donor in self.pool.items():
            if donor.classes:
                names[donor.classes].append(name)
        return names

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {name: _digest(donor.picture) for name, donor in self.pool.items()}

    def __getstate__(self) -> dict[str, Any]:
        """Workers need no shared disk, so the pictures travel."""
        return vars(Donors([], self.pool))


def _any_same(wanted: tuple[Label, ...], own: tuple[Label, ...]) -> bool:
    return any(same(one, other) for one in wanted for other in own)


def _classes(label: Truth | None) -> tuple[Label, ...]:
    return (label,) if isinstance(label, int | str) else label if isinstance(label, tuple) else ()


def _digest(picture: Array) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(picture).data, seed=picture.shape[1])
