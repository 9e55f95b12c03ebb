"""Whatever a model returns -> one array for each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pinprick.errors import InputError, SampleError
from pinprick.space import Array

USUAL_NAMES = (
    "logits",
    "label",
    "labels",
    "output_label",
    "probabilities",
    "scores",
    "probs",
    "out",
)


@dataclass
class Reader:
    wanted: str | None
    first_will_do: bool = False
    """Set where labels would expose a wrong choice among unnamed outputs."""

    def rows(self, reply: Any, count: int) -> list[Array]:
        value = self._chosen(reply, count)
        if isinstance(value, list | tuple):
            rows = [_row(item) for item in value]
        else:
            # A copy, since some models write every reply into the same buffer.
            rows = [np.array(row) for row in np.atleast_1d(_array(value))]
        if len(rows) != count:
            raise SampleError(f"the model answered {len(rows)} rows when sent {count}")
        return rows

    def choose(self, names: Sequence[str]) -> str:
        wanted = self.wanted
        if wanted is None and len(names) == 1:
            return names[0]
        if wanted in names:
            return str(wanted)
        if wanted and wanted.isdecimal() and int(wanted) < len(names):
            return names[int(wanted)]
        if wanted is None and (usual := [name for name in USUAL_NAMES if name in names]):
            return usual[0]
        raise InputError(f"choose one of the model's outputs with --output: {', '.join(names)}")

    def _chosen(self, reply: Any, count: int) -> Any:
        if isinstance(reply, tuple) and _holds_batches(reply, count):
            reply = dict(zip(getattr(reply, "_fields", range(len(reply))), reply, strict=True))
            if self.wanted is None and self.first_will_do and 0 in reply:
                return reply[0]
        if isinstance(reply, Mapping):
            named = {str(name): value for name, value in reply.items() if value is not None}
            return named[self.choose(list(named))]
        return reply


def _holds_batches(reply: tuple[Any, ...], count: int) -> bool:
    first = reply[0] if reply else None
    shape = (len(first),) if isinstance(first, list) else getattr(first, "shape", ())
    return tuple(shape[:1]) == (count,)


def _array(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
        value = value.numpy()
    array = np.asarray(value)
    if array.dtype.kind in "OST":
        array = np.array(array.tolist()) if array.dtype.kind != "S" else array
    if array.dtype.kind == "S":
        array = np.char.decode(array)
    if array.dtype.kind not in "uifbU":
        raise SampleError(f"the model returned {type(value).__name__}, not labels or numbers")
    return array


def _row(item: Any) -> Array:
    """One row's answer. Labels with scores become records of `label` and `score`."""
    if isinstance(item, Mapping):
        return _row([item]) if "label" in item else _records(list(item.items()))
    if _is_scored_label(item):
        return _records([item])
    if isinstance(item, list | tuple) and item:
        if isinstance(item[0], Mapping) and "label" in item[0]:
            if "score" not in item[0]:
                return _array(item[0]["label"])
            return _records([(entry["label"], entry["score"]) for entry in item])
        if _is_scored_label(item[0]):
            return _records(item)
    array = np.array(_array(item))
    if array.dtype.kind == "U" and "nan" in array.ravel().tolist() and not isinstance(item, str):
        raise SampleError("the model returned NaN")
    return array


def _is_scored_label(item: Any) -> bool:
    if not (isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[1], Real)):
        return False
    indexed = isinstance(item[0], int | np.integer) and isinstance(item[1], float | np.floating)
    return isinstance(item[0], str) or (indexed and isinstance(item, tuple))


def _records(pairs: Sequence[Any]) -> Array:
    if not pairs or not all(isinstance(score, Real) for _, score in pairs):
        raise SampleError("the model's reply is neither labels with scores nor an array")
    labels = _array([label for label, _ in pairs])
    return np.array(list(map(tuple, pairs)), [("label", labels.dtype), ("score", float)])
