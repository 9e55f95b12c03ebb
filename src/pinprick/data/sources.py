"""Each form that DATA can take, as the same few columns."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pinprick.core.errors import InputError
from pinprick.core.labels import Truth
from pinprick.core.space import Array
from pinprick.data import batches, folders, formats, listings, tables, text


class Contents(NamedTuple):
    rows: Any
    """One array, or a list of arrays and file names."""
    ids: list[str] | None = None
    """By default, the rows' numbers."""
    labels: Any = None
    targets: Any = None
    column_names: list[str] | None = None


def read(data: Any, masks: Any = None, has_labels: bool = False) -> Contents:
    if isinstance(data, str | os.PathLike):
        return _from_path(Path(data), masks, has_labels)
    if hasattr(data, "columns") and hasattr(data, "to_numpy"):
        return _from_table(tables.from_frame(data, has_labels))
    if isinstance(data, Sequence):
        rows = [_as_source(row) for row in data]
        # Vectors of one length are records, which share their bounds as an array's rows do.
        are_records = len({np.shape(row) for row in rows}) == 1 and np.ndim(rows[0]) == 1
        return Contents(np.stack(rows) if are_records else rows)
    return _from_array(np.asanyarray(data.detach().cpu() if hasattr(data, "detach") else data))


def as_truths(labels: Any, count: int) -> list[Truth | None]:
    """One for each input. A row of zeros and ones is a class, or else the tags that are on."""
    if labels is None:
        return [None] * count
    if isinstance(labels, list) and len(labels) == count and all(map(_is_tag_names, labels)):
        return [tuple(sorted(tags)) for tags in labels]
    values = np.asarray(labels.cpu() if hasattr(labels, "cpu") else labels)
    if values.ndim == 0 or len(values) != count:
        raise InputError(f"there are {count} inputs, but the labels have shape {values.shape}")
    if values.ndim == 2 and values.shape[1] > 1:
        if not np.isin(values, (0, 1)).all():
            raise InputError(f"labels of shape {values.shape} must be one-hot or multi-hot")
        if (values.sum(axis=1) != 1).any():
            return [tuple(np.flatnonzero(row).tolist()) for row in values]
        values = values.argmax(axis=1)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError("the labels hold NaN or infinity")
    fractions = values.dtype.kind == "f" and (values != values.round()).any()
    kind = float if fractions else int if values.dtype.kind in "uifb" else str
    return list(values.ravel().astype(kind).tolist())


def _is_tag_names(tags: Any) -> bool:
    return isinstance(tags, list | tuple | set) and all(isinstance(tag, str) for tag in tags)


def _from_path(path: Path, masks: Any, has_labels: bool) -> Contents:
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"no such file or folder: {path}")
    if path.is_dir():
        files, labels = folders.read_folder(path, masks)
        return Contents([str(file) for file in files.values()], list(files), labels)
    if suffix in (".csv", ".tsv", ".txt"):
        rows = text.read_rows(path)
        if not listings.lists_files(rows):
            return _from_table(tables.from_rows(rows, path, has_labels))
        entries = listings.read_listing(rows, path)
        return Contents(
            [str(path.parent / entry.file) for entry in entries],
            [entry.file for entry in entries],
            [entry.label for entry in entries if entry.label] or None,
            [entry.target for entry in entries if entry.target] or None,
        )
    if suffix in (".npy", ".npz"):
        x, y = batches.read(path)
        return _from_array(x)._replace(labels=y)
    if path.name.lower().endswith(formats.SUFFIXES):
        return Contents([str(path)], [path.name])
    raise InputError(f"{path} is no folder, CSV, .npy or .npz batch, image, sound or volume")


def _from_table(table: tables.Table) -> Contents:
    return Contents(table.values, None, table.labels, table.targets, table.names)


def _from_array(rows: Array) -> Contents:
    if rows.ndim < 2:
        raise InputError(f"a batch has one input a row, but this has shape {rows.shape}")
    return Contents(rows)


def _as_source(row: Any) -> str | Array:
    if isinstance(row, str | os.PathLike):
        return str(row)
    return np.asarray(row.convert("RGB") if isinstance(row, Image.Image) else row)
