"""Recognising a detector's output, which every other reading would take for something else."""

import numpy as np

from pinprick.core.space import Array
from pinprick.readings.base import Evidence, Raw, are_probabilities, as_array
from pinprick.readings.replies import BOX_NAMES

STRIDES = (8, 16, 32)
"""YOLO has one prediction, or three, for each cell of a grid at each of these strides."""


def holds_boxes(raw: Raw, evidence: Evidence) -> bool:
    if (array := as_array(raw)) is None:
        return _names_boxes(raw)
    extent = evidence.space.extent
    if array.ndim != 2 or len(extent) != 2 or array.shape == extent or array.dtype.kind != "f":
        return False
    cells = sum((extent[0] // stride) * (extent[1] // stride) for stride in STRIDES)
    return any(
        len(fields) > 4 and (fields.shape[1] in (cells, 3 * cells) or _are_box_fields(fields))
        for fields in (array, array.T)
    )


def _names_boxes(raw: Raw) -> bool:
    if isinstance(raw, dict):  # A class may be called "box" too, but then it has a score.
        located = any(
            not isinstance(raw[key], float) or key != "box" for key in BOX_NAMES & raw.keys()
        )
        return located or any(map(_names_boxes, raw.values()))
    return isinstance(raw, list | tuple) and len(raw) > 0 and _names_boxes(raw[0])


def _are_box_fields(fields: Array) -> bool:
    """Four coordinates in pixels, and then probabilities, or a score and a class."""
    in_pixels = fields[:4].max(axis=1).min() > 1
    with_class = len(fields) == 6 and (fields[5] == np.rint(fields[5])).all()
    return bool(in_pixels and are_probabilities(fields[4:5] if with_class else fields[4:]))
