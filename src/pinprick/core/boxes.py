"""Boxes around objects. Corners are left, top, right and bottom, in pixels."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pinprick.core.labels import Label, same
from pinprick.core.settings import BoxFormat
from pinprick.core.space import Array

MATCHING_IOU = 0.5
"""Two boxes show the same object when they overlap this much, as in PASCAL VOC and COCO."""


class Box(msgspec.Struct, frozen=True, array_like=True):
    """One box, as it is stored."""

    corners: tuple[float, float, float, float]
    label: Label
    score: float = 1.0
    crowd: bool = False


@dataclass(frozen=True)
class Boxes:
    corners: Array
    labels: Array
    """Whole numbers or text."""
    scores: Array
    crowds: Array
    """Which of them are regions of many objects, where nothing counts as right or wrong."""

    @classmethod
    def of(cls, corners: Any, labels: Any = None, scores: Any = None, crowds: Any = None) -> Boxes:
        count = len(corners := np.asarray(corners, float).reshape(-1, 4))
        return cls(
            corners,
            np.zeros(count, int) if labels is None or not count else np.asarray(labels),
            np.ones(count) if scores is None else np.asarray(scores, float),
            np.zeros(count, bool) if crowds is None else np.asarray(crowds, bool),
        )

    @classmethod
    def from_stored(cls, stored: list[Box]) -> Boxes:
        return cls.of(*([getattr(box, name) for box in stored] for name in Box.__struct_fields__))

    def stored(self) -> list[Box]:
        columns = (self.corners.round(2), self.labels, self.scores.round(5), self.crowds)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [Box(tuple(corners), *rest) for corners, *rest in rows]

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, chosen: Any) -> Boxes:
        return Boxes(*(column[chosen] for column in vars(self).values()))

    def moved(self, corners: Array) -> Boxes:
        return replace(self, corners=corners)

    def are(self, labels: Any) -> Array:
        """For each of `labels`, which of these boxes are of that class."""
        wanted = np.asarray(labels)
        if "U" not in (wanted.dtype.kind, self.labels.dtype.kind):
            return np.asarray(wanted[:, None] == self.labels)
        own, places = np.unique(self.labels, return_inverse=True)
        table = [[same(label, other) for other in own.tolist()] for label in wanted.tolist()]
        return np.array(table, bool).reshape(len(wanted), len(own))[:, places]


class Placement(NamedTuple):
    """Where a picture's points land when it is resized, cropped or padded. Each is x, then y."""

    scale: Array
    offset: Array

    def apply(self, corners: Array) -> Array:
        return np.asarray(corners * np.tile(self.scale, 2) + np.tile(self.offset, 2))

    def undo(self, corners: Array) -> Array:
        return np.asarray((corners - np.tile(self.offset, 2)) / np.tile(self.scale, 2))


def as_corners(numbers: Array, written_as: BoxFormat) -> Array:
    first, second = numbers[:, :2], numbers[:, 2:]
    if written_as == "xywh":
        return np.hstack([first, first + second])
    if written_as == "cxcywh":
        return np.hstack([first - second / 2, first + second / 2])
    return numbers[:, [1, 0, 3, 2]] if written_as == "yxyx" else numbers


def clipped(corners: Array, extent: tuple[int, ...]) -> Array:
    return np.asarray(corners.clip(0, extent[::-1] * 2))


def areas(corners: Array) -> Array:
    return np.asarray((corners[:, 2:] - corners[:, :2]).clip(0).prod(axis=1))


def intersections(first: Array, second: Array) -> Array:
    """The area that each of `first` shares with each of `second`."""
    starts = np.maximum(first[:, None, :2], second[:, :2])
    sides = np.maximum(0, np.minimum(first[:, None, 2:], second[:, 2:]) - starts)
    return np.asarray(sides[..., 0] * sides[..., 1])


def ious(first: Array, second: Array) -> Array:
    """Intersection over union, of each of `first` with each of `second`."""
    shared = intersections(first, second)
    return np.asarray(shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12))


def suppressed(boxes: Boxes, most_iou: float) -> Boxes:
    """Non-maximum suppression within each class, of boxes that come best first."""
    rivals = (ious(boxes.corners, boxes.corners) > most_iou) & boxes.are(boxes.labels)
    kept = np.ones(len(boxes), bool)
    for index in range(len(boxes)):
        if kept[index]:
            kept[index + 1 :] &= ~rivals[index, index + 1 :]
    return boxes[kept]


def matched(truth: Boxes, found: Boxes) -> Boxes:
    """The true boxes that are found, under the model's own labels. A detection finds only one."""
    truth = truth[~truth.crowds]
    overlaps = ious(truth.corners, found.corners) * found.are(truth.labels)
    pairs: dict[int, int] = {}
    for detection in np.flatnonzero((overlaps >= MATCHING_IOU).any(axis=0)):
        if overlaps[best := int(overlaps[:, detection].argmax()), detection] >= MATCHING_IOU:
            pairs[best], overlaps[best] = int(detection), 0
    return found[list(pairs.values())].moved(truth.corners[list(pairs)])
