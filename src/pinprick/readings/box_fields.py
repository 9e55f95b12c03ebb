"""The names that detectors give to the fields of their replies."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from pinprick.core.settings import BoxFormat
from pinprick.readings.base import Raw, as_array
from pinprick.readings.forms import LABEL_KEYS, SCORE_KEYS

ANY_FORMAT: tuple[BoxFormat, ...] = ("xyxy", "xywh", "cxcywh", "yxyx")
BOX_KEYS: dict[str, tuple[BoxFormat, ...]] = {
    **dict.fromkeys(("box", "bbox", "boundingbox", "rect", "boxes", "bboxes"), ANY_FORMAT),
    **{name: (name,) for name in ANY_FORMAT if name != "xywh"},  # Some mean the centre by xywh.
    "xywh": ("xywh", "cxcywh"),
    "detectionboxes": ("yxyx",),  # TensorFlow's Object Detection API.
    **dict.fromkeys(("predboxes", "detboxes", "dets"), ANY_FORMAT),
    **dict.fromkeys(("rectangle", "coordinates", "coords", "location", "position"), ANY_FORMAT),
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
    *("classname", "name", "tagname", "object"),  # A name says more than a number beside it.
    *(key.replace("_", "") for key in LABEL_KEYS),
    *("categoryid", "cls", "labels", "classes", "classids"),
    *("detectionclasses", "predclasses", "detclasses"),
)
SCORE_FIELDS = (*SCORE_KEYS, "scores", "confidences", "detectionscores", "detscores")
COUNT_FIELDS = ("numdetections", "numdets")
BOX_NAME = re.compile("box|^dets$|^xmin$|^x1$", re.I)
"""Of an output or a field that shows the model to be a detector, whether or not it can be read."""
OUTLINE_NAME = re.compile("poly|vertices|contour", re.I)


def fields_of(reply: dict[Any, Any]) -> dict[str, Any]:
    """Those that are not null, with their names spelt as in the lists above."""
    return {_spelt(key): part for key, part in reply.items() if part is not None}


def are_box_headings(headings: Iterable[object]) -> bool:
    spelt = set(map(_spelt, headings))
    return any(spelt.issuperset(names) for names in NAMED_NUMBERS)


def names_boxes(raw: Raw) -> bool:
    """Whether a reply says where things are, even in a form that cannot be read."""
    if isinstance(raw, dict):
        # A class may be called "box" or "mailbox" too, but then it has a score.
        named = (key for key, part in raw.items() if not isinstance(part, int | float))
        is_named = any(BOX_NAME.search(str(key)) for key in named) or {"xmin", "x1"} & raw.keys()
        return bool(is_named) or any(map(names_boxes, raw.values()))
    if not (isinstance(raw, list | tuple) and raw):
        return False
    return names_boxes(raw[0]) or (isinstance(raw[0], dict) and _is_placed(fields_of(raw[0])))


def overlooked_field(raw: Raw, has_scores: bool, has_labels: bool) -> str | None:
    """In a list of boxes that lacks scores or classes, a field that could be them."""
    if isinstance(raw, dict):
        columns = (item for item in raw.items() if isinstance(item[1], list | np.ndarray))
        record = {key: column[0] for key, column in columns if len(column)}
    else:
        record = raw[0] if isinstance(raw[0], dict) else {}
    read = {
        *BOX_KEYS,
        *LABEL_FIELDS,
        *SCORE_FIELDS,
        *(name for names in NAMED_NUMBERS for name in names),
    }
    for key, part in record.items():
        is_score = isinstance(part, float | np.floating) and not has_scores
        is_class = isinstance(part, str) and not has_labels
        # A misspelt name in --output gives null.
        is_lost = part is None and _spelt(key) in SCORE_FIELDS and not has_scores
        if is_lost or ((is_score or is_class) and _spelt(key) not in read):
            return str(key)
    return None


def _is_placed(record: dict[str, Any]) -> bool:
    """Whether one of a list's records has four numbers, or an outline, under any name."""
    for name, part in record.items():
        numbers = as_array(list(part.values()) if isinstance(part, dict) else part)
        is_box = numbers is not None and numbers.shape in ((4,), (2, 2), (4, 2))
        is_scores = any(word in name for word in (*SCORE_KEYS, "logit"))
        if (is_box and not is_scores) or (OUTLINE_NAME.search(name) and not np.isscalar(part)):
            return True
    return False


def _spelt(key: object) -> str:
    return str(key).lower().replace("_", "")
