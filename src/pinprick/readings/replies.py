"""Splitting a model's reply to a batch into one raw output for each row."""

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import jmespath
import numpy as np
from PIL import Image

from pinprick.core.errors import InputError, SampleError
from pinprick.readings.base import Raw, quoted
from pinprick.readings.box_fields import BOX_NAME, are_box_headings
from pinprick.readings.suggestions import outline, suggestion

USUAL_NAMES = (
    *("logits", "label", "labels", "output_label", "probabilities", "scores", "probs", "out"),
    *("predictions", "output0"),
)


@dataclass(frozen=True)
class Selector:
    """Which of a model's outputs is read."""

    wanted: str | None = None
    first_will_do: bool = False
    """With labels, take the first unnamed output: a wrong choice shows as low accuracy."""
    keeps_all: bool = False
    """The user's own goal is handed every output, unless --output picks one."""
    list_lengths: set[int] = field(default_factory=set)
    """The lengths of lists that were seen to hold a batch for each output, and not a row each."""

    def rows(self, reply: Any, count: int) -> list[Raw]:
        if self._lists_outputs(reply, count):
            reply = tuple(reply)
        elif isinstance(reply, list) and not self.keeps_all and all(map(_is_batch_of_one, reply)):
            # For one input, [batch] and [row] look alike, so both must give the same row.
            reply = [part[0] for part in reply]
        if isinstance(reply, tuple) and _holds_batches(reply, count):
            names = getattr(reply, "_fields", None)
            if names is None and self.wanted is None and self.keeps_all:
                return list(zip(*(_split(part, count) for part in reply), strict=True))
            if names is None and self.wanted is None and self.first_will_do:
                return _split(reply[0], count)
            reply = dict(zip(names or range(len(reply)), reply, strict=True))
        if not isinstance(reply, Mapping):
            return [self._within_row(row) for row in _split(reply, count)]
        outputs = {str(name): value for name, value in reply.items() if value is not None}
        if (name := self._choose(list(outputs))) is None:
            if count == 1 and _are_one_pictures_boxes(outputs):
                return [self._within_row(_plain(outputs))]
            columns = zip(*(_split(value, count) for value in outputs.values()), strict=True)
            return [self._within_row(dict(zip(outputs, row, strict=True))) for row in columns]
        return _split(outputs[name], count)

    def _lists_outputs(self, reply: Any, count: int) -> bool:
        """As ONNX Runtime's replies do. Where a list is as long as the batch, earlier ones tell."""
        if not (isinstance(reply, list) and reply and hasattr(reply[0], "shape")):
            return False
        if not all(_holds_batches((part,), count) for part in reply):
            return False
        if len(reply) != count:
            self.list_lengths.add(len(reply))
        return len(reply) in self.list_lengths and len(reply) + count > 2

    def _choose(self, names: list[str]) -> str | None:
        """One of a batch's outputs, or None if each row needs all of them."""
        wanted = self.wanted
        if wanted in names:
            return wanted
        if wanted and wanted.isdecimal() and int(wanted) < len(names):
            return names[int(wanted)]
        if wanted and not wanted.isidentifier() and not wanted.isdecimal():
            return None
        if wanted is None and len(names) == 1:
            return names[0]
        if wanted is None and (self.keeps_all or any(map(BOX_NAME.search, names))):
            return None
        if wanted is None and (usual := [name for name in USUAL_NAMES if name in names]):
            return usual[0]
        raise InputError(f"choose one of the model's outputs with --output: {', '.join(names)}")

    def _within_row(self, row: Raw) -> Raw:
        if self.wanted is None:
            return row if self.keeps_all else _usual_part(row)
        if isinstance(row, dict) and self.wanted in row:
            return row[self.wanted]
        if self.wanted.isdecimal() or not isinstance(row, dict | list | None):
            raise InputError(
                f"--output {self.wanted} has no effect: the model has one output, {quoted(row)}"
            )
        found = None
        with contextlib.suppress(jmespath.exceptions.JMESPathError):
            found = jmespath.search(self.wanted, row)
        if found is None:
            raise InputError(
                f"--output {self.wanted} finds nothing in {outline(row)}.{suggestion(row)}"
            )
        return found


def _usual_part(row: Raw) -> Raw:
    """The list inside a reply such as {"predictions": [...]}, if it holds no other."""
    if not isinstance(row, dict):
        return row
    nested = [name for name, value in row.items() if isinstance(value, list | dict | np.ndarray)]
    if len(nested) != 1 or nested[0] not in USUAL_NAMES:
        return row
    return row[nested[0]]


def _are_one_pictures_boxes(outputs: dict[str, Any]) -> bool:
    """torchvision's detectors lose their batch axis when they are exported."""
    return getattr(outputs.get("boxes"), "ndim", 0) == 2 and "labels" in outputs


def _is_batch_of_one(part: Any) -> bool:
    """A lone row of numbers reads alike either way, and may be a table of one box."""
    return getattr(part, "ndim", 0) > 2 and len(part) == 1


def _holds_batches(reply: tuple[Any, ...], count: int) -> bool:
    first = reply[0] if reply else None
    shape = (len(first),) if isinstance(first, list) else getattr(first, "shape", ())
    return tuple(shape[:1]) == (count,)


def _split(batch: Any, count: int) -> list[Raw]:
    batch = _plain(batch)
    if not isinstance(batch, list | tuple):
        batch = np.atleast_1d(batch)
        # Copies, since some models write every reply into the same buffer.
        batch = [np.array(row) for row in batch] if batch.ndim > 1 else batch.tolist()
    if len(batch) != count:
        raise SampleError(
            f"the model answered {len(batch)} rows when sent {count}; it must give a list or an "
            "array with one answer for each input of the batch"
        )
    return [
        row.copy() if isinstance(row, np.ndarray) and row.base is not None else row for row in batch
    ]


def _plain(value: Any) -> Raw:
    """Any framework's output as lists, dicts, text, numbers and arrays."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        value = {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {_plain(key): _plain(part) for key, part in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value))
    if isinstance(value, list | tuple):
        parts = value if set(map(type, value)) <= {int, float} else map(_plain, value)
        return list(parts) if isinstance(value, list) else tuple(parts)
    if hasattr(value, "to_dict") and are_box_headings(getattr(value, "columns", ())):
        return _plain(value.to_dict("records"))  # As an array, a table of boxes loses its headings.
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if "bfloat" in str(value.dtype) else value).numpy()
    if not (hasattr(value, "__array__") or isinstance(value, Image.Image)):
        raise SampleError(f"the model returned {type(value).__name__}, not labels or numbers")
    array = np.asarray(value)
    return array if array.dtype.kind in "uifb" and array.ndim else _plain(array.tolist())
