"""DATA as a list of items, each loaded only when its turn comes."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from pinprick.core.boxes import Boxes
from pinprick.core.errors import InputError, SampleError, describe
from pinprick.core.labels import ClassNames, Label, Truth
from pinprick.core.space import Array, Space
from pinprick.data import batches, columns, formats, masks, sources
from pinprick.data.boxes import Annotation, fit_boxes, read_boxes
from pinprick.data.contents import Contents, Source
from pinprick.data.formats import Loaded, Needs


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    number: int
    """Its place in the data."""
    label: Truth | None
    source: Source
    mask: Source | None = None
    target: Truth | None = None
    boxes: Annotation | None = None


@dataclass(frozen=True)
class Case:
    """A loaded input, with all that the data says about it."""

    id: str
    loaded: Loaded
    label: Truth | None = None
    mask: Array | None = None
    target: Truth | None = None
    """The one answer that counts as failure for this input."""
    boxes: Boxes | None = None


@dataclass(frozen=True)
class Annotations:
    """What is given beside the inputs. Each may be a path or an object."""

    labels: Any = None
    masks: Any = None
    targets: Any = None
    columns: Any = None
    boxes: Any = None


@dataclass(frozen=True)
class Dataset:
    name: str
    items: list[Item]
    needs: Needs
    class_names: ClassNames | None = None
    """What the data itself calls its labels."""
    categories: dict[int, str] = field(default_factory=dict)
    """The ids and names of the true boxes' classes, if they have both."""
    check: Callable[[Space], None] | None = None
    """Raises for an input that cannot be tested."""

    @classmethod
    def open(cls, data: Any, needs: Needs, given: Annotations | None = None) -> Dataset:
        given = given or Annotations()
        name = str(Path(data).resolve()) if isinstance(data, str | os.PathLike) else "arrays"
        found = sources.read(data, given.masks, has_labels=given.labels is not None)
        found = sources.in_models_terms(found, needs.class_names)
        if not (count := len(found.rows)):
            raise InputError(f"no inputs found in {name}")
        ids = found.ids or [str(number) for number in range(count)]
        labels = found.labels if given.labels is None else given.labels
        mask_source = found.masks if given.masks is None else given.masks
        if mask_source is None and _are_maps(labels):
            labels, mask_source = None, labels
        fields = (
            ids,
            range(count),
            sources.as_truths(labels, count),
            found.rows,
            masks.for_inputs(mask_source, ids, found.rows),
            sources.as_truths(found.targets if given.targets is None else given.targets, count),
        )
        items = list(itertools.starmap(Item, zip(*fields, strict=True)))
        names = [[text] for text in found.class_names or () if given.labels is None]
        dataset = cls(name, items, _with_bounds(needs, found, given.columns), names or None)
        return dataset if given.boxes is None else dataset._with_boxes(given.boxes)

    def _with_boxes(self, source: Any) -> Dataset:
        truth = read_boxes(source, [item.id for item in self.items])
        pairs = zip(self.items, truth.annotations, strict=True)
        # Subfolders of a detector's pictures are batches or cameras, and not classes.
        items = [replace(item, label=None, boxes=boxes) for item, boxes in pairs]
        return replace(self, items=items, categories=truth.categories)

    @property
    def box_classes(self) -> set[Label] | None:
        given = [item.boxes.boxes.labels.tolist() for item in self.items if item.boxes]
        return set().union(*given) if given else None

    def shuffled(self, seed: int) -> Dataset:
        """In a seeded order that ignores the data's own, so that any prefix is a fair sample."""
        order = sorted(self.items, key=lambda item: stable_hash(f"{seed}/{item.id}"))
        return replace(self, items=order)

    def first(self, count: int | None) -> Dataset:
        return replace(self, items=self.items[:count])

    def where(self, keep: Callable[[Item], bool]) -> Dataset:
        return replace(self, items=list(filter(keep, self.items)))

    def relabelled(self, translate: Callable[[Truth], Truth | None]) -> Dataset:
        known = {label: translate(label) for label in self.labels}
        items = [i if i.label is None else replace(i, label=known[i.label]) for i in self.items]
        return replace(self, items=items)

    @property
    def labels(self) -> set[Truth]:
        return {item.label for item in self.items if item.label is not None}

    def load(self, item: Item) -> Case:
        try:
            loaded = formats.load(item.source, self.needs)
            if self.check:
                self.check(loaded.space)
            mask = None if item.mask is None else masks.load(item.mask, loaded, self.needs)
            batches.release(item.source)
        except Exception as error:  # Decoders raise all kinds of error on a damaged file.
            raise SampleError(f"cannot be read: {describe(error)}") from error
        framing = self.needs.framing
        boxes = fit_boxes(item.boxes, loaded, framing, item.source) if item.boxes else None
        return Case(item.id, loaded, item.label, mask, item.target, boxes)

    def readable(self) -> Iterator[Case]:
        """The inputs that load, in order. Raises if there is none."""
        failure, found = None, False
        for item in self.items:
            try:
                case = self.load(item)
            except SampleError as error:
                failure = failure or f"{item.id} {error}"
            else:
                found = True
                yield case
        if not found:
            raise InputError(f"no input can be used: {failure}")

    def digest(self, item: Item) -> str:
        """Changes when the input, its label or its mask does."""
        digest = xxhash.xxh3_64(repr(item.label).encode())
        for part in (item.source, item.mask):
            if isinstance(part, np.ndarray):
                digest.update(f"{part.shape}{part.dtype}".encode() + part.tobytes())
            elif part is not None:
                with contextlib.suppress(OSError, SampleError):  # Loading will report it.
                    digest.update(formats.read(part))
            batches.release(part)
        if self.needs.palette:
            digest.update(repr(self.needs.palette).encode())
        digest.update(bytes(item.boxes or b""))
        return digest.hexdigest()


def stable_hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def _with_bounds(needs: Needs, found: Contents, stated_columns: Any) -> Needs:
    """The rows of one array share their bounds: for all entries, or for each column."""
    rows = found.rows
    is_batch = isinstance(rows, np.ndarray) and rows.dtype.kind in "uif" and rows.size > 0
    if stated_columns is not None and not (is_batch and rows.ndim == 2):
        raise InputError("--columns has no effect, because the data is not a table")
    if not is_batch:
        return needs
    named = found.column_names or stated_columns is not None
    if named or (needs.bounds is None and columns.looks_like_table(rows)):
        described = columns.describe(rows, found.column_names, stated_columns, needs.bounds)
        return replace(needs, columns=described)
    bounds = batches.bounds(rows, needs.bounds)
    # Values that reach 1 exactly were scaled or clipped to it.
    guessed = needs.bounds is None and not (bounds and bounds[1] == 1 and rows.max() == 1)
    return replace(needs, bounds=bounds, bounds_are_guessed=guessed)


def _are_maps(labels: Any) -> bool:
    return hasattr(labels, "__len__") and len(labels) > 0 and np.ndim(next(iter(labels))) > 1
