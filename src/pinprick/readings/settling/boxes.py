"""Recognising a detector's output, and what its numbers mean."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np

from pinprick.core.boxes import MATCHING_IOU, areas, as_corners, ious
from pinprick.core.optics import are_shares
from pinprick.core.settings import BoxFormat
from pinprick.core.space import Array
from pinprick.readings.base import (
    Evidence,
    Raw,
    Reading,
    UnclearOutputError,
    are_probabilities,
    as_array,
    quoted,
)
from pinprick.readings.box_lists import Listing, as_listing, wrapper_key
from pinprick.readings.boxes import FORMAT_NAMES, Anchors, BoxReading, ListedBoxes, six_columns
from pinprick.readings.replies import BOX_NAMES
from pinprick.readings.settling.thresholds import adds_up_to_one, threshold_for
from pinprick.readings.suggestions import outline

STRIDES = (8, 16, 32)
"""YOLO has one prediction, or three, for each cell of a grid at each of these strides."""
YOLO_THRESHOLD = 0.25
OVERHANG, MOST_STRAYS = 0.1, 0.1
"""How far past the picture's edge a box may reach, and the share of boxes that may go further."""
ENOUGH_BOXES = 8
"""A width or a height seldom passes the corner's own x and y, and hardly ever so many times."""


def holds_boxes(raw: Raw, evidence: Evidence) -> bool:
    if (array := as_array(raw)) is None:
        part = raw[key] if (key := wrapper_key(raw)) else raw
        if as_array(part) is not None:
            return _names_boxes(raw) or holds_boxes(part, evidence)
        listing = as_listing(part)
        return _names_boxes(raw) or (listing is not None and len(listing.numbers) > 0)
    if _is_undecoded_grid(array):
        return True
    extent = evidence.space.extent
    if array.ndim != 2 or len(extent) != 2 or array.shape == extent or array.dtype.kind != "f":
        return False
    if not array.size:
        return True
    return any(
        len(fields) > 4 and (fields.shape[1] in _anchor_counts(evidence) or _are_box_fields(fields))
        for fields in (array, array.T)
    )


def settle(evidence: Evidence) -> Reading:
    if len(evidence.space.extent) != 2:
        raise UnclearOutputError(f"a detector takes pictures, not inputs of {evidence.space.shape}")
    if evidence.detector.rotated:
        raise UnclearOutputError(
            "the model's boxes are rotated, and pinprick reads only upright ones. Convert them in "
            "a function, or say what counts as failure with --goal file.py:failed."
        )
    array = as_array(evidence.outputs[0])
    if array is not None and array.ndim > 2 and array.size:
        raise UnclearOutputError(
            f"an output of shape {array.shape} looks like a detector's grid, which each network "
            "decodes in its own way. Wrap the model in a function that returns a list of boxes."
        )
    if array is None or array.ndim != 2 or _is_table(array, evidence):
        return _named(_listed(evidence), evidence)
    return _named(_anchors(array, evidence), evidence)


def _names_boxes(raw: Raw) -> bool:
    if isinstance(raw, dict):  # A class may be called "box" too, but then it has a score.
        located = any(
            not isinstance(raw[key], float) or key != "box" for key in BOX_NAMES & raw.keys()
        )
        return located or any(map(_names_boxes, raw.values()))
    return isinstance(raw, list | tuple) and len(raw) > 0 and _names_boxes(raw[0])


def _is_undecoded_grid(array: Array) -> bool:
    """Five maps for objectness and a box, and then the probabilities of rival classes."""
    if array.ndim != 3 or len(array) < 7 or array.dtype.kind != "f":
        return False
    return adds_up_to_one(array[5:], axis=0) and not adds_up_to_one(array, axis=0)


def _are_box_fields(fields: Array) -> bool:
    """Four coordinates, and then probabilities, or a score and a class."""
    in_pixels = fields[:4].max(axis=1).min() > 1 or fields[2:4].max(axis=1).min() > 2
    with_class = len(fields) == 6 and (fields[5] == np.rint(fields[5])).all()
    scores = fields[4:5] if with_class else fields[4:]
    return bool((in_pixels or (with_class and (scores % 1).any())) and are_probabilities(scores))


def _anchor_counts(evidence: Evidence) -> tuple[int, int]:
    height, width = evidence.detector.optics.canvas(evidence.space.extent)
    cells = sum((height // stride) * (width // stride) for stride in STRIDES)
    return cells, 3 * cells


def _is_table(array: Array, evidence: Evidence) -> bool:
    """Whether each row is a finished detection."""
    if array.shape[1] <= 6:
        return len(array) not in _anchor_counts(evidence) or len(array) < 21  # The fewest anchors.
    if not evidence.detector.is_ultralytics or set(array.shape) & set(_anchor_counts(evidence)):
        return False
    # Keypoints or mask weights may follow the score and the class.
    return are_probabilities(array[:, 4]) and not (array[:, 5] % 1).any()


def _anchors(array: Array, evidence: Evidence) -> Anchors:
    cells, thrice = _anchor_counts(evidence)
    named = len(evidence.class_names or ())
    first = array.shape[1] in (cells, thrice) or (
        len(array) not in (cells, thrice) and len(array) < array.shape[1]
    )
    fields, anchors = array.shape if first else array.shape[::-1]
    if evidence.detector.box_format and not evidence.detector.is_ultralytics:
        raise UnclearOutputError("--box-format has no effect on YOLO's anchors")
    if named and (fields - named in (4, 5) or evidence.detector.is_ultralytics):
        # Keypoints or mask weights may follow the classes.
        objectness = not first and fields - named >= 5
    elif (first and anchors != thrice) or (not first and anchors == thrice) or fields == 5:
        objectness = not first and fields > 5
    else:
        raise UnclearOutputError(
            f"an output of shape {array.shape} could hold {fields - 4} classes, or objectness and "
            f"{fields - 5}. Name the model's classes with --classes."
        )
    classes = named or fields - 4 - objectness
    scores = (array if first else array.T)[4 : 4 + objectness + classes]
    if len(scores) < classes or not are_probabilities(scores):
        raise UnclearOutputError(
            f"an output of shape {array.shape} is not boxes with probabilities, as YOLO's is. "
            "Decode it in a function that returns a list of boxes."
        )
    return Anchors(
        threshold=YOLO_THRESHOLD if evidence.threshold is None else evidence.threshold,
        optics=evidence.detector.optics,
        classes=classes,
        fields_first=first,
        objectness=objectness,
    )


def _listed(evidence: Evidence) -> ListedBoxes:
    inside = next(filter(None, map(wrapper_key, evidence.outputs)), None)
    listings = []
    for raw in evidence.outputs:
        part = raw.get(inside) if inside and isinstance(raw, dict) else raw
        if (listing := as_listing(six_columns(part))) is None:
            raise UnclearOutputError(
                f"cannot read boxes from the model's reply, {outline(raw)}. Each needs four "
                "numbers, and may have a class and a score; pick them out with --output."
            )
        listings.append(listing)
    seen = [listing for listing in listings if len(listing.numbers)]
    scores = [listing.scores for listing in seen if listing.scores is not None]
    hints, threshold = evidence.detector, evidence.threshold
    if seen and not scores and threshold is not None:
        raise UnclearOutputError("--threshold has no effect, because the boxes have no scores")
    threshold = YOLO_THRESHOLD if threshold is None and hints.is_ultralytics else threshold
    return ListedBoxes(
        threshold=threshold_for(np.concatenate([[0], *scores]), threshold, "scores")[0],
        optics=hints.optics,
        box_format=_box_format(listings, evidence) if seen else hints.box_format,
        scored=bool(scores),
        text=not seen or any(x.labels is not None and x.labels.dtype.kind == "U" for x in seen),
        inside=inside,
    )


def _box_format(listings: list[Listing], evidence: Evidence) -> BoxFormat:
    allowed = next(listing.formats for listing in listings if len(listing.numbers))
    if stated := evidence.detector.box_format:
        if stated not in allowed:
            raise UnclearOutputError(f"--box-format {stated} contradicts the reply's own names")
        return stated
    fitting = [name for name in allowed if len(allowed) == 1 or _fits(name, listings, evidence)]
    if "xyxy" in fitting:  # Few put y first, and overlaps are the same either way.
        first = evidence.outputs[0]
        is_torchvision = isinstance(first, dict) and {"boxes", "labels", "scores"} <= first.keys()
        distinct = np.unique(np.vstack([listing.numbers for listing in listings]), axis=0)
        sure = is_torchvision or len(distinct) >= ENOUGH_BOXES
        fitting = ["xyxy"] if sure else [name for name in fitting if name != "yxyx"]
    if len(fitting) > 1:
        hits = {name: _hits(name, listings, evidence) for name in fitting}
        fitting = [name for name in fitting if 2 * hits[name] >= max(hits.values())]
    if len(fitting) != 1:
        sample = next(listing.numbers[0] for listing in listings if len(listing.numbers))
        choices = " or ".join(f"{name}{FORMAT_NAMES[name]}" for name in fitting or allowed)
        raise UnclearOutputError(
            f"a box such as {quoted(sample.round(2))} could be {choices}. "
            "Say which with --box-format."
        )
    return fitting[0]


def _fits(name: BoxFormat, listings: list[Listing], evidence: Evidence) -> bool:
    """Whether, so read, the boxes are the right way round and lie within their pictures."""
    strays = []
    for listing, space in zip(listings, evidence.spaces, strict=True):
        corners = as_corners(listing.numbers, name)
        if (corners[:, 2:] < corners[:, :2]).any():
            return False
        sides = evidence.detector.optics.canvas(space.extent)[::-1] * 2
        shares = corners if are_shares(listing.numbers) else corners / sides
        strays.append(np.abs(shares[areas(corners) > 0] - 0.5).max(axis=1) > 0.5 + OVERHANG)
    return bool(np.concatenate(strays).sum() <= MOST_STRAYS * sum(map(len, strays)))


def _hits(name: BoxFormat, listings: list[Listing], evidence: Evidence) -> int:
    """How many true boxes the model finds, if its own are so read."""
    count, optics = 0, evidence.detector.optics
    for listing, space, truth in zip(listings, evidence.spaces, evidence.true_boxes, strict=True):
        if truth is not None:
            corners, shares = as_corners(listing.numbers, name), are_shares(listing.numbers)
            overlaps = ious(truth.corners, optics.in_picture(corners, space.extent, shares))
            count += int((overlaps >= MATCHING_IOU).any(axis=1).sum())
    return count


def _named(reading: BoxReading, evidence: Evidence) -> BoxReading:
    """COCO's classes may be numbered by their ids, or in order from 0 or 1. Agreement tells."""
    categories = evidence.categories
    if not categories or evidence.class_names or reading.answers_text:
        return reading
    in_order = tuple(name for _, name in sorted(categories.items()))
    by_id = tuple(categories.get(number, str(number)) for number in range(max(categories) + 1))
    ways = [
        names
        for names in dict.fromkeys([in_order, by_id, ("0", *in_order)])
        if reading.class_count in (None, len(names))
    ]
    if len(ways) > 1:
        pairs = Counter(_paired_classes(reading, evidence))
        votes = [sum(pairs[pair] for pair in enumerate(names)) for names in ways]
        ways = [w for w, n in zip(ways, votes, strict=True) if n == max(votes) > pairs.total() / 2]
    if len(ways) != 1:
        raise UnclearOutputError(
            "the true boxes name their classes, but the model numbers them. List its class names "
            "in order with --classes FILE."
        )
    return msgspec.structs.replace(reading, names=ways[0])


def _paired_classes(reading: BoxReading, evidence: Evidence) -> Iterator[tuple[int, str]]:
    """The model's class and the true one, wherever a detection lies on a true box."""
    probes = zip(evidence.outputs, evidence.spaces, evidence.true_boxes, strict=True)
    for raw, space, truth in probes:
        if truth is not None:
            found = reading(raw, space).found
            ours, theirs = np.nonzero(ious(found.corners, truth.corners) >= MATCHING_IOU)
            yield from zip(found.labels[ours].tolist(), truth.labels[theirs].tolist(), strict=True)
