"""Python objects that yield samples: torch's datasets and loaders, and other iterables."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from pinprick.core.errors import InputError
from pinprick.core.space import Array
from pinprick.data.contents import Contents, as_array
from pinprick.data.spool import spooled

INPUT_KEYS = ("image", "img", "pixel_values", "input", "inputs", "x", "features")
LABEL_KEYS = ("label", "labels", "y", "target", "mask", "annotation")


def yields_samples(data: Any) -> bool:
    if isinstance(data, Sequence):
        first = data[0] if data else None
        is_pair = isinstance(first, tuple) and len(first) == 2 and _is_input(first[0])
        return is_pair or isinstance(first, Mapping)
    is_indexed = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    return not hasattr(data, "__array__") and (is_indexed or isinstance(data, Iterable))


def read(data: Any) -> Contents:
    """Each sample is read once, so random transforms cannot change an input during the run."""
    labels: list[Any] = []

    def inputs() -> Iterator[Array]:
        for values, label in _samples(data):
            labels.append(_plain_label(label))
            if (array := as_array(values)).dtype.kind not in "uif" or not array.ndim:
                raise InputError(
                    "a data set must yield arrays or pictures, alone or in (input, label) pairs, "
                    f"not {type(values).__name__}"
                )
            yield array

    rows = spooled(inputs())
    if any(label is None for label in labels):
        return Contents(rows)
    return Contents(rows, labels=labels, class_names=_class_names(data))


def _samples(data: Any) -> Iterator[tuple[Any, Any]]:
    if not hasattr(data, "collate_fn"):
        by_index = hasattr(data, "__len__") and not isinstance(data, Iterable)
        yield from map(_split, (data[n] for n in range(len(data))) if by_index else data)
    elif data.batch_sampler is None:  # A loader that makes no batches.
        yield from map(_split, data)
    else:
        for inputs, labels in map(_split, _batches(data)):
            if labels is None or isinstance(labels, Mapping):
                labels = [None] * len(inputs)
            yield from zip(inputs, labels, strict=True)


def _batches(loader: Any) -> Iterable[Any]:
    """In the data set's own order, so that a loader that shuffles gives the same run each time."""
    if any(kind.__name__ == "IterableDataset" for kind in type(loader.dataset).__mro__):
        return loader  # type: ignore[no-any-return]
    batches = [loader.sampler] if loader.batch_size else loader.batch_sampler
    indices = sorted({int(index) for batch in batches for index in batch})
    return (loader.collate_fn([loader.dataset[index]]) for index in indices)


def _split(sample: Any) -> tuple[Any, Any]:
    if isinstance(sample, Mapping):
        if not (inputs := [key for key in INPUT_KEYS if key in sample]):
            raise InputError(f"samples have the keys {list(sample)}; call the input `image` or `x`")
        return sample[inputs[0]], next((sample[key] for key in LABEL_KEYS if key in sample), None)
    if isinstance(sample, tuple | list) and sample and not np.isscalar(sample[0]):
        return sample[0], sample[1] if len(sample) > 1 else None
    return sample, None


def _is_input(value: Any) -> bool:
    return isinstance(value, Image.Image) or bool(getattr(value, "ndim", 0))


def _plain_label(label: Any) -> Any:
    if label is None or isinstance(label, Mapping):  # A detector's boxes, which --boxes gives.
        return None
    if isinstance(label, str | os.PathLike | list):
        return label
    # A palette picture's indices are its classes, so it is not converted to colour.
    values = np.asarray(label) if isinstance(label, Image.Image) else as_array(label)
    return values if values.ndim else values.item()


def _class_names(data: Any) -> list[str] | None:
    """As torchvision's and Hugging Face's data sets state them."""
    while hasattr(data, "dataset"):  # A loader, or a subset.
        data = data.dataset
    names = getattr(data, "classes", None)
    if isinstance(features := getattr(data, "features", None), Mapping):
        names = getattr(features.get("label"), "names", None)
    if getattr(data, "target_transform", None) or not isinstance(names, list):
        return None
    return names if all(isinstance(name, str) for name in names) else None
