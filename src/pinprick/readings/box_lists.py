"""The forms in which functions and servers write down lists of boxes."""

from typing import Any, NamedTuple

import numpy as np

from pinprick.core.settings import BoxFormat
from pinprick.core.space import Array
from pinprick.readings.base import Raw, as_array
from pinprick.readings.box_fields import (
    ANY_FORMAT,
    BOX_KEYS,
    COUNT_FIELDS,
    LABEL_FIELDS,
    NAMED_NUMBERS,
    SCORE_FIELDS,
    fields_of,
)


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
        numbers, formats, *columns = _listing(raw, fifth_is_score)
    except ValueError, TypeError, AttributeError:
        return None
    # A table of fixed length is padded with rows of 0 or of -1.
    kept = numbers.any(axis=1) & (numbers != -1).any(axis=1)
    return Listing(numbers[kept], formats, *(None if c is None else c[kept] for c in columns))


def wrapper_key(raw: Raw) -> str | None:
    """The field that holds the list, in a reply such as {"detections": [...], "took": 12}."""
    if not isinstance(raw, dict) or as_listing(raw) is not None:
        return None
    nested = {key: part for key, part in raw.items() if not _is_row_of_numbers(part)}
    lists = [key for key, part in nested.items() if as_listing(part) is not None]
    columns = {name for name, part in fields_of(raw).items() if isinstance(part, list | np.ndarray)}
    left_behind = columns & {*LABEL_FIELDS, *SCORE_FIELDS, "logits"}
    return lists[0] if len(lists) == 1 and not left_behind else None


def list_in(raw: Raw, inside: str | None) -> Raw:
    """The part of a reply that lists its boxes, or None if the reply reports an error."""
    if not isinstance(raw, dict):
        return raw
    if isinstance(error := raw.get("error"), str | dict) and error:
        return None
    # Go writes an empty list as null, and Protocol Buffers leave it out.
    if not fields_of(raw) or (inside in raw and raw[inside] is None):
        return []
    return raw.get(inside) if inside else raw


def is_empty(raw: Raw) -> bool:
    """Whether it could be a detector's way of saying that it found nothing."""
    listing = as_listing(list_in(raw, wrapper_key(raw)))
    return listing is not None and not len(listing.numbers)


def _is_row_of_numbers(part: Raw) -> bool:
    return (array := as_array(part)) is not None and array.ndim == 1 and array.size > 0


def _listing(raw: Raw, fifth_is_score: bool | None) -> Listing:
    if isinstance(raw, dict):
        return _from_fields(fields_of(raw))
    if isinstance(raw, list | tuple) and raw and isinstance(raw[0], dict):
        return _joined([_from_fields(fields_of(entry)) for entry in raw])
    table = np.zeros((0, 4)) if isinstance(raw, list | tuple) and not raw else as_array(raw)
    if table is None:
        raise ValueError("it holds no numbers")
    return _from_table(table, fifth_is_score)


def _from_fields(fields: dict[str, Any]) -> Listing:
    """One box with its class and score, or a column of each."""
    if "logits" in fields:
        raise ValueError("these are not detections until their own processor has read them")
    if (table := np.asarray(fields.get("dets", ()))).shape[-1:] == (5,):  # As in MMDetection.
        fields = fields | {"dets": table[..., :4], "scores": table[..., 4]}
    numbers, formats = _numbers(fields)
    labels, scores = (
        next((np.asarray(fields[key]).reshape(len(numbers)) for key in keys if key in fields), None)
        for keys in (LABEL_FIELDS, SCORE_FIELDS)
    )
    count = next((int(np.ravel(fields[key])[0]) for key in COUNT_FIELDS if key in fields), None)
    return Listing(
        numbers[:count],
        formats,
        None if labels is None else _classes(labels[:count]),
        None if scores is None else scores[:count].astype(float),
    )


def _numbers(fields: dict[str, Any]) -> tuple[Array, tuple[BoxFormat, ...]]:
    for names, formats in NAMED_NUMBERS.items():
        if all(name in fields for name in names):
            return np.column_stack([fields[name] for name in names]).astype(float), formats
    for key, formats in BOX_KEYS.items():
        if isinstance(fields.get(key), dict):
            return _numbers(fields_of(fields[key]))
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
