"""The forms in which models write down labels and scores."""

from typing import Any

import numpy as np

from pinprick.core.labels import Label
from pinprick.core.space import Array
from pinprick.readings.base import Raw

LABEL_KEYS = (
    *("label", "class", "class_id", "class_name", "class_index", "label_id"),
    *("predicted_class", "predicted_label", "prediction", "category", "tag", "name"),
)
SCORE_KEYS = ("score", "probability", "confidence", "prob", "conf")


def as_label(raw: Raw) -> Label | None:
    """A lone class: a name, a whole number, or a reply that has a field for one."""
    if isinstance(raw, np.ndarray) and raw.size == 1:
        raw = raw.item()
    if isinstance(raw, list | tuple) and len(raw) == 1:
        raw = raw[0]
    if isinstance(raw, dict):
        raw = next(iter(raw.values())) if len(raw) == 1 else _field(raw, LABEL_KEYS)
    if isinstance(raw, int) or (isinstance(raw, float) and raw.is_integer()):
        return int(raw)
    return raw if isinstance(raw, str) else None


def as_names(raw: Raw) -> list[str] | None:
    """A list of class names with no scores, which may be empty."""
    if not isinstance(raw, list | tuple):
        return None
    names = [_field(entry, LABEL_KEYS) if isinstance(entry, dict) else entry for entry in raw]
    bare = all(isinstance(name, str) for name in names) and as_scored(raw) is None
    return names if bare else None


def as_scored(raw: Raw) -> Array | None:
    """Labels with scores, as records of `label` and `score`, from any of their usual forms."""
    if (pair := _scored_label(raw)) is not None:
        pairs = [pair]
    elif isinstance(raw, dict) and _field(raw, LABEL_KEYS) is None:
        pairs = list(raw.items())
    elif isinstance(raw, list | tuple) and raw and _scored_label(raw[0]):
        pairs = [_scored_label(entry) or (None, None) for entry in raw]
    else:
        return None
    if not pairs or not all(_is_label(label) and _is_score(score) for label, score in pairs):
        return None
    labels = np.array([label for label, _ in pairs])
    return np.array(pairs, [("label", labels.dtype), ("score", float)])


def _scored_label(entry: Raw) -> tuple[Any, Any] | None:
    if isinstance(entry, dict):
        label, score = _field(entry, LABEL_KEYS), _field(entry, SCORE_KEYS)
    elif isinstance(entry, list | tuple) and len(entry) == 2:
        label, score = entry
        # A list of two numbers is two scores; only a tuple pairs an index with its score.
        if not isinstance(label, str) and not (isinstance(entry, tuple) and type(score) is float):
            return None
    else:
        return None
    return (label, score) if _is_label(label) and _is_score(score) else None


def _field(reply: dict[Any, Any], keys: tuple[str, ...]) -> Any:
    """A field that holds a fraction is some class's score, whatever its name."""
    found = (reply[key] for key in keys if key in reply)
    return next((v for v in found if keys is SCORE_KEYS or not isinstance(v, float)), None)


def _is_label(value: Any) -> bool:
    return isinstance(value, str | int)


def _is_score(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
