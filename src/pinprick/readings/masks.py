"""Readings that give a class for each pixel or voxel."""

import base64
import io
import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from pinprick.core.errors import SampleError
from pinprick.core.labels import Label, plain
from pinprick.core.space import Array, Space
from pinprick.readings.base import (
    Prediction,
    Raw,
    Reading,
    UnclearOutputError,
    are_probabilities,
    numbers,
    unreadable,
)

WHITE = 255
UNCOVERED = 255
"""The class of a pixel that no named mask covers."""
UNLISTED_CLASSES = 30_000
"""Names that were not known beforehand are numbered by a hash, in a range this wide."""


@dataclass(frozen=True, slots=True)
class ClassMap(Prediction):
    labels: Array
    """On the input's grid."""
    layers: Array | None = None
    """Where each class is, if classes may overlap."""
    names: dict[int, str] | None = None

    def region(self, label: int) -> Array:
        return np.asarray(self.labels == label if self.layers is None else self.layers[label])


class MapReading(Reading, frozen=True):
    task = "segmentation"

    @property
    def is_binary(self) -> bool:
        """Whether it looks like a foreground and a background."""
        return self.class_count == 2

    @property
    def is_one_map(self) -> bool:
        return True

    @property
    def overlaps(self) -> bool:
        return False

    def index_of(self, label: Label) -> int:
        return int(label)


class LabelMap(MapReading, frozen=True):
    has_scores = False

    plane: Literal["first", "last"] | None
    """Where the map lies, if the output has one more axis."""
    binary: bool
    """The clean maps held only 0 and one other value. Later ones may hold more."""

    def __call__(self, raw: Raw, space: Space) -> ClassMap:
        values = _plane(numbers(raw), self.plane)
        labels = np.rint(values) if values.dtype.kind == "f" else values
        if labels.min() < 0:
            raise UnclearOutputError(
                "the model's map looked like labels, but it holds a negative value. "
                "If it holds logits, give --threshold 0."
            )
        if labels.dtype != bool:
            labels = labels.astype(np.int32)
            if self.binary:
                labels[labels == WHITE] = 1
        return ClassMap(values, _on_grid(labels, space))

    def describe(self) -> str:
        return "a map of labels"

    @property
    def is_provisional(self) -> bool:
        return self.binary

    @property
    def is_binary(self) -> bool:
        return self.binary


class ScoreMap(MapReading, frozen=True):
    """One map, which is foreground above a threshold."""

    class_count = 2

    plane: Literal["first", "last"] | None
    threshold: float
    assumed_probability: bool

    def __call__(self, raw: Raw, space: Space) -> ClassMap:
        values = numbers(raw)
        _check_probabilities(values, self.assumed_probability)
        return ClassMap(values, _on_grid(_plane(values, self.plane) > self.threshold, space))

    def describe(self) -> str:
        return f"a map that is foreground above {self.threshold:g}"

    @property
    def is_provisional(self) -> bool:
        return self.assumed_probability


class ClassMaps(MapReading, frozen=True):
    """A map of scores for each class."""

    is_one_map = False

    axis: int
    count: int
    threshold: float | None = None
    """If given, each map is on above it by itself; if not, the highest at each pixel wins."""
    assumed_probability: bool = False

    def __call__(self, raw: Raw, space: Space) -> ClassMap:
        values = numbers(raw)
        if values.ndim != len(space.extent) + 1 or values.shape[self.axis] != self.count:
            raise unreadable(raw)
        planes = np.moveaxis(values, self.axis, 0)
        if self.threshold is None:
            return ClassMap(values, _on_grid(_first_largest(planes).astype(np.int32), space))
        _check_probabilities(values, self.assumed_probability)
        layers = np.stack([_on_grid(plane > self.threshold, space) for plane in planes])
        labels = np.full(space.extent, self.count, np.int32)
        for index in np.argsort([-np.count_nonzero(layer) for layer in layers]):
            labels[layers[index]] = index  # The smallest last, so that it shows.
        return ClassMap(values, labels, layers)

    def describe(self) -> str:
        if self.threshold is None:
            return f"maps of scores for {self.count} classes, of which the highest wins"
        return f"{self.count} maps that may overlap, each on above {self.threshold:g}"

    @property
    def is_provisional(self) -> bool:
        return self.assumed_probability

    @property
    def class_count(self) -> int:
        return self.count

    @property
    def is_binary(self) -> bool:
        return self.count == 2 and not self.overlaps

    @property
    def overlaps(self) -> bool:
        return self.threshold is not None


class NamedMasks(MapReading, frozen=True):
    """A list of {label, mask}, as Hugging Face's pipelines and endpoints give."""

    has_scores = False
    answers_text = True

    names: tuple[str, ...]
    """From --classes, in the order of the true masks' numbers."""

    def __call__(self, raw: Raw, space: Space) -> ClassMap:
        if not is_named_masks(raw) and not (isinstance(raw, list) and not raw):
            raise unreadable(raw)
        labels, names = np.full(space.extent, UNCOVERED, np.int32), {}
        for entry in sorted(raw, key=lambda entry: entry.get("score") or 0):
            index = self.index_of(str(entry["label"]))
            labels[_on_grid(_covered(entry["mask"]), space)], names[index] = index, entry["label"]
        return ClassMap(labels, labels, names=names)

    def index_of(self, label: Label) -> int:
        known = [plain(name) for name in self.names]
        if plain(label) in known:
            return known.index(plain(label))
        return UNCOVERED + 1 + zlib.crc32(plain(label).encode()) % UNLISTED_CLASSES

    def describe(self) -> str:
        return "a list of named masks"


def is_named_masks(raw: Raw) -> bool:
    entries = raw if isinstance(raw, list | tuple) else ()
    return bool(entries) and all(
        isinstance(e, dict) and {"label", "mask"} <= e.keys() for e in entries
    )


def _covered(mask: Raw) -> Array:
    if isinstance(mask, str):
        try:
            mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(mask))).convert("L"))
        except ValueError, OSError:
            raise SampleError("the model returned a mask that is no picture in base64") from None
    values = numbers(mask)
    return np.asarray(values > (WHITE // 2 if values.max() > 1 else 0.5))


def _plane(values: Array, plane: str | None) -> Array:
    return values if plane is None else values[0] if plane == "first" else values[..., 0]


def _check_probabilities(values: Array, assumed: bool) -> None:
    if assumed and not are_probabilities(values):
        raise UnclearOutputError(
            f"the model's map looked like probabilities, but it holds {values.min():g} to "
            f"{values.max():g}. Say where it turns positive with --threshold, 0 for logits."
        )


def _on_grid(found: Array, space: Space) -> Array:
    """Enlarged or reduced to the input's grid, by nearest neighbour."""
    if found.ndim != len(space.extent):
        raise unreadable(found)
    for axis, (have, want) in enumerate(zip(found.shape, space.extent, strict=True)):
        if have != want:
            found = found.take((2 * np.arange(want) + 1) * have // (2 * want), axis)
    return found


def _first_largest(planes: Array) -> Array:
    """`argmax` over the first axis, which NumPy does slowly when that axis is not contiguous."""
    if planes.strides[0] == planes.itemsize or len(planes) > 255:
        return np.asarray(planes.argmax(axis=0))
    countdown = np.arange(len(planes), 0, -1, dtype=np.uint8).reshape(-1, *[1] * planes[0].ndim)
    return np.asarray(len(planes) - ((planes == planes.max(axis=0)) * countdown).max(axis=0))
