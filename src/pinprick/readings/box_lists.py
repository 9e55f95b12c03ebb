"""The forms in which functions and servers write down lists of boxes."""

from typing import Any, NamedTuple

import numpy as np

from pinprick.core.settings import BoxFormat
from pinprick.core.space import Array
from pinprick.readings.base import Raw, as_array
from pinprick.readings.forms import LABEL_KEYS, SCORE_KEYS

ANY_FORMAT: tuple[BoxFormat, ...] = ("xyxy", "xywh", "cxcywh", "yxyx")
BOX_KEYS: dict[str, tuple[BoxFormat, ...]] = {
    **dict.fromkeys(("box", "bbox", "boundingbox", "rect", "boxes", "bboxes"), ANY_FORMAT),
    **{name: (name,) for name in ANY_FORMAT if name != "xywh"},  # Some mean the centre by xywh.
    "xywh": ("xywh", "cxcywh"),
    "detectionboxes": ("yxyx",),  # TensorFlow's Object Detection API.
}
"""Fields that hold four numbers, or a table of them, with what the numbers may mean."""
NAMED_NUMBERS: dict[tuple[str, ...], tuple[BoxFormat, ...]] = {
    ("xmin", "ymin", "xmax", "ymax"): ("xyxy",),
    ("x1", "y1", "x2", "y2"): ("xyxy",),
    ("x0", "y0", "x1", "y1"): ("xyxy",),
    ("left", "top", "right", "bottom"): ("xyxy",),
    ("left", "top", "width", "height"): ("xywh",),
    ("cx", "cy", "w", "h"): ("cxcywh",),
    ("xcenter", "ycenter", "width", "height"): ("cxcywh",),
    ("x", "y", "width", "height"): ("xywh", "cxcywh"),
    ("x", "y", "w", "h"): ("xywh", "cxcywh"),
}
LABEL_FIELDS = (
    *("classname", "name", "tagname"),  # A name says more than a number beside it.
    *(key.replace("_", "") for key in LABEL_KEYS),
    *("categoryid", "cls", "labels", "classes", "classids", "detectionclasses"),
)
SCORE_FIELDS = (*SCORE_KEYS, "scores", "confidences", "detectionscores")


class Listing(NamedTuple):
    numbers: Array
    """Four for each box."""
    formats: tuple[BoxFormat, ...] = ANY_FORMAT
    """What the reply's own words allow them to mean."""
    labels: Array | None = None
    scores: Array | None = None


def as_listing(raw: Raw, fifth_is_score: bool | None = None) -> Listing | None:
    """None if it is no list of boxes. The last of five columns may be a score or a class."""
    try:
        if isinstance(raw, dict):
            return _from_fields(_fields(raw))
        if isinstance(raw, list | tuple) and raw and isinstance(raw[0], dict):
            return _joined([_from_fields(_fields(entry)) for entry in raw])
        table = np.zeros((0, 4)) if isinstance(raw, list | tuple) and not raw else as_array(raw)
        return None if table is None else _from_table(table, fifth_is_score)
    except ValueError, TypeError, AttributeError:
        return None


def wrapper_key(raw: Raw) -> str | None:
    """The field that holds the list, in a reply such as {"detections": [...], "took": 12}."""
    if not isinstance(raw, dict) or as_listing(raw) is not None:
        return None
    nested = {key: part for key, part in raw.items() if not _is_row_of_numbers(part)}
    lists = [key for key, part in nested.items() if as_listing(part) is not None]
    columns = {name for name, part in _fields(raw).items() if isinstance(part, list | np.ndarray)}
    left_behind = columns & {*LABEL_FIELDS, *SCORE_FIELDS, "logits"}
    return lists[0] if len(lists) == 1 and not left_behind else None


def is_empty(raw: Raw) -> bool:
    """Whether it could be a detector's way of saying that it found nothing."""
    listing = as_listing(raw[key] if (key := wrapper_key(raw)) else raw)
    return listing is not None and not len(listing.numbers)


def _is_row_of_numbers(part: Raw) -> bool:
    return (array := as_array(part)) is not None and array.ndim == 1 and array.size > 0


def _fields(reply: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).lower().replace("_", ""): part for key, part in reply.items()}


def _from_fields(fields: dict[str, Any]) -> Listing:
    """One box with its class and score, or a column of each."""
    if "logits" in fields:
        raise ValueError("these are not detections until their own processor has read them")
    numbers, formats = _numbers(fields)
    labels, scores = (
        next((np.asarray(fields[key]).reshape(len(numbers)) for key in keys if key in fields), None)
        for keys in (LABEL_FIELDS, SCORE_FIELDS)
    )
    found = slice(int(np.ravel(fields.get("numdetections", len(numbers)))[0]))
    return Listing(
        numbers[found],
        formats,
        None if labels is None else _classes(labels[found]),
        None if scores is None else scores[found].astype(float),
    )


def _numbers(fields: dict[str, Any]) -> tuple[Array, tuple[BoxFormat, ...]]:
    for names, formats in NAMED_NUMBERS.items():
        if all(name in fields for name in names):
            return np.column_stack([fields[name] for name in names]).astype(float), formats
    for key, formats in BOX_KEYS.items():
        if isinstance(fields.get(key), dict):
            return _numbers(_fields(fields[key]))
        if key in fields:
            numbers = np.asarray(fields[key], float)
            if numbers.size and numbers.shape[-1:] != (4,):
                break
            return numbers.reshape(-1, 4), formats
    raise ValueError("no field holds a box")


def _joined(parts: list[Listing]) -> Listing:
    def column(name: str) -> Any:
        values = [getattr(part, name) for part in parts]
        return None if all(value is None for value in values) else np.concatenate(values)

    return Listing(column("numbers"), parts[0].formats, column("labels"), column("scores"))


def _from_table(table: Array, fifth_is_score: bool | None) -> Listing:
    """Rows of four numbers; then a score, a class, or a score and a class."""
    # A server's table of one row arrives as that row, since it looks like a batch of one.
    table = np.atleast_2d(table).astype(float) if table.size else np.zeros((0, 4))
    if table.ndim != 2 or not 4 <= table.shape[1] <= 6:
        raise ValueError("it is no table of boxes")
    numbers, rest = table[:, :4], list(table[:, 4:].T)
    if len(rest) == 1 and not (fifth_is_score or (rest[0] % 1).any()):
        return Listing(numbers, labels=_classes(rest[0]))
    labels = _classes(rest[1]) if len(rest) == 2 else None
    return Listing(numbers, ANY_FORMAT, labels, rest[0] if rest else None)


def _classes(labels: Array) -> Array:
    if labels.dtype.kind == "U":
        return labels
    if (labels % 1).any():
        raise ValueError("a class is a name or a whole number")
    return labels.astype(int)
