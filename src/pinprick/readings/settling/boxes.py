"""Recognising a detector's output, and what its numbers mean."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np

from pinprick.core.boxes import MATCHING_IOU, ious
from pinprick.core.optics import are_shares
from pinprick.core.space import Array
from pinprick.readings.base import (
    Evidence,
    Raw,
    Reading,
    UnclearOutputError,
    are_probabilities,
    as_array,
)
from pinprick.readings.box_fields import names_boxes, overlooked_field
from pinprick.readings.box_lists import Listing, as_listing, list_in, wrapper_key
from pinprick.readings.boxes import Anchors, BoxReading, ListedBoxes, six_columns
from pinprick.readings.settling.box_formats import box_format, check_placed
from pinprick.readings.settling.thresholds import adds_up_to_one, threshold_for
from pinprick.readings.suggestions import outline

STRIDES = (8, 16, 32)
"""YOLO has one prediction, or three, for each cell of a grid at each of these strides."""
YOLO_THRESHOLD = 0.25
LARGEST_LOGIT = 20
RENAMING = "--output can pick and rename fields, as in 'found[].{box: at, score: p, class: kind}'."


def holds_boxes(raw: Raw, evidence: Evidence) -> bool:
    if (array := as_array(raw)) is None:
        part = raw[key] if (key := wrapper_key(raw)) else raw
        if as_array(part) is not None:
            return names_boxes(raw) or holds_boxes(part, evidence)
        listing = as_listing(part)
        return names_boxes(raw) or (listing is not None and len(listing.numbers) > 0)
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
    reading: BoxReading
    if array is None or array.ndim != 2 or _is_table(array, evidence):
        reading = _listed(evidence)
    else:
        reading = _anchors(array, evidence)
    if not evidence.detector.is_ultralytics:
        check_placed(reading, evidence)
    return _named(reading, evidence)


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
    if not evidence.detector.is_ultralytics:
        _refuse_other_tables(array, fields)
        _refuse_offsets((array if first else array.T)[:4], evidence)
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


def _refuse_other_tables(array: Array, fields: int) -> None:
    # Those of SSD and YOLOv7 begin each row with the number of the picture.
    is_numbered = array.shape[1] == 7 and array.any() and np.isin(array[:, 0], (0, -1)).all()
    if is_numbered or fields < 5:
        raise UnclearOutputError(
            "the output is a table whose columns have no usual order. Wrap the model in a function "
            "that returns rows of four numbers, a score and a class."
        )


def _refuse_offsets(numbers: Array, evidence: Evidence) -> None:
    """True centres spread over the whole picture, whereas offsets within a cell stay small."""
    is_small = 8 * np.abs(numbers).max() < min(
        evidence.detector.optics.canvas(evidence.space.extent)
    )
    if is_small and not are_shares(numbers) and 2 * len(np.unique(numbers)) > numbers.shape[1]:
        raise UnclearOutputError(
            "the output's boxes are still offsets from a detector's grid, as YOLOX's are. Decode "
            "them in a function that returns a list of boxes."
        )


def _listing(raw: Raw, inside: str | None) -> Listing:
    if (listing := as_listing(six_columns(part := list_in(raw, inside)))) is None:
        raise UnclearOutputError(
            f"cannot read boxes from the model's reply, {outline(raw)}. Each needs four numbers, "
            f"and may have a class and a score. {RENAMING}"
        )
    has = listing.scores is not None, listing.labels is not None
    if len(listing.numbers) and (field := overlooked_field(part, *has)):
        raise UnclearOutputError(
            f"in the model's reply, {outline(raw)}, the field {field!r} could be each box's score "
            f"or class. Give it that name, or leave it out. {RENAMING}"
        )
    return listing


def _listed(evidence: Evidence) -> ListedBoxes:
    inside = next(filter(None, map(wrapper_key, evidence.outputs)), None)
    listings = [_listing(raw, inside) for raw in evidence.outputs]
    seen = [listing for listing in listings if len(listing.numbers)]
    scores = [listing.scores for listing in seen if listing.scores is not None]
    hints, threshold = evidence.detector, evidence.threshold
    if seen and not scores and threshold is not None:
        raise UnclearOutputError("--threshold has no effect, because the boxes have no scores")
    values = np.concatenate([[0], *scores])
    if threshold and threshold < 1 and values.max() > LARGEST_LOGIT:
        raise UnclearOutputError(
            f"the scores reach {values.max():g}, so every box would pass --threshold "
            f"{threshold:g}. If they are percentages, give --threshold {100 * threshold:g}."
        )
    threshold = YOLO_THRESHOLD if threshold is None and hints.is_ultralytics else threshold
    return ListedBoxes(
        threshold=threshold_for(values, threshold, "list of scores")[0],
        optics=hints.optics,
        box_format=box_format(listings, evidence) if seen else hints.box_format,
        scored=bool(scores),
        text=not seen or any(x.labels is not None and x.labels.dtype.kind == "U" for x in seen),
        inside=inside,
    )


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
