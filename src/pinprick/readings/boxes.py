"""A detector's output: a list of boxes, or a candidate for each of YOLO's anchors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinprick.core.boxes import Boxes, areas, as_corners, suppressed
from pinprick.core.errors import SampleError
from pinprick.core.labels import ClassNames, Label, Truth
from pinprick.core.optics import Optics, are_shares
from pinprick.core.settings import BoxFormat
from pinprick.core.space import Array, Space
from pinprick.readings.base import (
    Prediction,
    Raw,
    Reading,
    UnclearOutputError,
    as_array,
    numbers,
    unreadable,
)
from pinprick.readings.box_lists import as_listing, list_in

NMS_IOU, MOST_DETECTIONS = 0.7, 300
"""Ultralytics' defaults."""
MOST_CANDIDATES = 1000
"""An object draws about ten, so this is room for a hundred objects."""
FAINTEST, MOST_FAINT = 0.01, 100
"""Which boxes under the threshold are kept, to show an attack what is about to appear."""
FORMAT_NAMES: dict[BoxFormat | None, str] = {
    "xyxy": " (left, top, right, bottom)",
    "xywh": " (left, top, width, height)",
    "cxcywh": " (centre, width, height)",
    "yxyx": " (top, left, bottom, right)",
    None: "",
}


@dataclass(frozen=True, slots=True)
class Detections(Prediction):
    found: Boxes
    """Best first, in the pixels of the picture that was sent."""
    faint: Boxes
    """Candidates under the threshold, if the model shows any."""

    @property
    def classes(self) -> tuple[Label, ...]:
        return tuple(np.unique(self.found.labels).tolist())


class Decoded(NamedTuple):
    """Boxes in the model's own frame."""

    found: Boxes
    faint: Boxes
    in_shares: bool


class BoxReading(Reading, frozen=True, kw_only=True):
    task = "detection"

    threshold: float
    optics: Optics
    names: tuple[str, ...] = ()
    """The classes, if the true boxes showed how the model numbers them."""

    def __call__(self, raw: Raw, space: Space) -> Detections:
        decoded = self.decode(raw)
        found, faint = (self._placed(boxes, space, decoded.in_shares) for boxes in decoded[:2])
        return Detections(self._digest(found, space), found, faint)

    def decode(self, raw: Raw) -> Decoded:
        raise NotImplementedError

    @property
    def is_provisional(self) -> bool:
        """A model that states no size may resize for itself, which only stray boxes would show."""
        return self.optics.framing.size is None

    def name_classes(self, labels: set[Truth]) -> ClassNames | None:
        return [[name] for name in self.names] or None

    def _placed(self, boxes: Boxes, space: Space, in_shares: bool) -> Boxes:
        if not boxes:
            return boxes
        if not np.isfinite(boxes.corners.sum() + boxes.scores.sum()):
            raise SampleError("the model returned NaN or infinity")
        corners = self.optics.in_picture(boxes.corners, space.extent, in_shares)
        return boxes.moved(corners)[areas(corners) > 0]  # Some lie wholly in a letterbox's bars.

    def _digest(self, found: Boxes, space: Space) -> Array:
        """Sums that ignore the boxes' order, and barely move when one crosses the threshold."""
        weights = (found.scores - self.threshold) / max(1.0, self.threshold)
        places = found.corners / (space.extent[::-1] * 2)
        return np.append(1 + weights.sum(), weights @ places)


class ListedBoxes(BoxReading, frozen=True, kw_only=True):
    box_format: BoxFormat | None
    """None until a box has been seen."""
    scored: bool
    text: bool
    inside: str | None = None
    """The field of the reply that holds the list."""

    def decode(self, raw: Raw) -> Decoded:
        if (listing := as_listing(six_columns(list_in(raw, self.inside)), self.scored)) is None:
            raise SampleError(f"{unreadable(raw)}. If that means no objects, give an empty list")
        if not len(listing.numbers):
            return Decoded(Boxes.of([]), Boxes.of([]), in_shares=False)
        if self.scored and listing.scores is None:
            raise unreadable(raw)
        if self.box_format is None and len(listing.formats) > 1:
            raise UnclearOutputError("say what the four numbers of a box mean with --box-format")
        corners = as_corners(listing.numbers, self.box_format or listing.formats[0])
        boxes = Boxes.of(corners, listing.labels, listing.scores)
        if np.isnan(boxes.scores).any():
            raise SampleError("the model returned NaN or infinity")
        boxes = boxes[np.argsort(-boxes.scores, kind="stable")]
        is_found = boxes.scores >= self.threshold
        faint = boxes[~is_found][:MOST_FAINT]
        return Decoded(boxes[is_found], faint, are_shares(listing.numbers))

    def describe(self) -> str:
        counted = f" that count from a score of {self.threshold:g}" if self.scored else ""
        return f"a detector's boxes{FORMAT_NAMES[self.box_format]}{counted}"

    @property
    def has_scores(self) -> bool:
        return self.scored

    @property
    def answers_text(self) -> bool:
        return self.text

    @property
    def is_provisional(self) -> bool:
        return self.box_format is None or super().is_provisional


class Anchors(BoxReading, frozen=True, kw_only=True):
    """For each anchor: centre and size, perhaps objectness, and a probability for each class."""

    classes: int
    fields_first: bool
    objectness: bool

    def decode(self, raw: Raw) -> Decoded:
        fields, first = numbers(raw), 4 + self.objectness
        fields = fields if self.fields_first else fields.T
        if fields.ndim != 2 or len(fields) < first + self.classes:
            raise unreadable(raw)
        probabilities = fields[first : first + self.classes]
        scores = probabilities.max(axis=0) * (fields[4] if self.objectness else 1)
        chosen = np.flatnonzero(scores >= min(FAINTEST, self.threshold))
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
        above = np.count_nonzero(scores[chosen] >= self.threshold)

        def boxes(anchors: Array) -> Boxes:
            corners = as_corners(fields[:4, anchors].T, "cxcywh")
            return Boxes.of(corners, probabilities[:, anchors].argmax(axis=0), scores[anchors])

        found = suppressed(boxes(chosen[:above][:MOST_CANDIDATES]), NMS_IOU)[:MOST_DETECTIONS]
        faint = boxes(chosen[above:][:MOST_FAINT])
        return Decoded(found, faint, are_shares(fields[:4]))

    def describe(self) -> str:
        return (
            f"YOLO's boxes for {self.classes} classes, which count from a score of "
            f"{self.threshold:g} after non-maximum suppression at IoU {NMS_IOU}"
        )

    @property
    def class_count(self) -> int:
        return self.classes


def six_columns(raw: Raw) -> Raw:
    """A table of boxes without the keypoints or mask weights that may follow each class."""
    table = as_array(raw) if isinstance(raw, np.ndarray) else None
    return table[:, :6] if table is not None and table.ndim == 2 else raw
