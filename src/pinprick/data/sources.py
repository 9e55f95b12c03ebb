"""Each form that DATA can take, as the same few columns."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pinprick.core.errors import InputError
from pinprick.core.labels import ClassNames, Truth, plain, synonyms
from pinprick.core.space import Array
from pinprick.data import batches, folders, formats, listings, loaders, parquet, tables, text
from pinprick.data.contents import Contents, as_array


def read(data: Any, masks: Any = None, has_labels: bool = False) -> Contents:
    if isinstance(data, str | os.PathLike):
        return _from_path(Path(data), masks, has_labels)
    if hasattr(data, "columns") and hasattr(data, "to_numpy"):
        return _from_frame(data, has_labels)
    if loaders.yields_samples(data):
        return loaders.read(data)
    if isinstance(data, Sequence):
        rows = [_as_source(row) for row in data]
        # Vectors of one length are records, which share their bounds as an array's rows do.
        are_records = len({np.shape(row) for row in rows}) == 1 and np.ndim(rows[0]) == 1
        return Contents(np.stack(rows) if are_records else rows)
    return _from_array(as_array(data))


def as_truths(labels: Any, count: int) -> list[Truth | None]:
    """One for each input. A row of zeros and ones is a class, or else the tags that are on."""
    if labels is None:
        return [None] * count
    if isinstance(labels, list) and len(labels) == count and all(map(_is_tag_names, labels)):
        return [tuple(sorted(tags)) for tags in labels]
    values = as_array(labels)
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


def in_models_terms(found: Contents, class_names: ClassNames | None) -> Contents:
    """A data set numbers its classes in its own way, so its names count if the model knows them."""
    names, labels = found.class_names, found.labels
    if not names or not all(isinstance(n, int) and 0 <= n < len(names) for n in labels):
        return found._replace(class_names=None)
    known = {word for aliases in class_names or () for name in aliases for word in synonyms(name)}
    if known and all(plain(names[number]) in known for number in set(labels)):
        return found._replace(labels=[names[number] for number in labels])
    return found


def _is_tag_names(tags: Any) -> bool:
    return isinstance(tags, list | tuple | set) and all(isinstance(tag, str) for tag in tags)


def _from_path(path: Path, masks: Any, has_labels: bool) -> Contents:
    suffix = path.suffix.lower()
    if suffix == ".parquet" and (shards := parquet.files_of(path)):
        return parquet.read(shards, has_labels)
    if not path.exists():
        raise InputError(f"no such file or folder: {path}")
    if path.is_dir():
        # A data set's folder may hold a few pictures for its README beside the Parquet files.
        if any(path.glob("data/*.parquet")):
            return parquet.read(parquet.files_of(path), has_labels)
        files, labels = folders.read_folder(path, masks)
        if not files and (shards := parquet.files_of(path)):
            return parquet.read(shards, has_labels)
        return Contents([str(file) for file in files.values()], list(files), labels)
    if suffix in (".csv", ".tsv", ".txt"):
        rows = text.read_rows(path)
        if listings.lists_files(rows):
            return listings.contents(rows, path)
        return tables.from_rows(rows, path, has_labels)
    if suffix in (".npy", ".npz"):
        x, y = batches.read(path)
        return _from_array(x)._replace(labels=y)
    if folders.holds_data(path):
        return Contents([str(path)], [path.name])
    raise InputError(f"{path} is no folder, CSV, Parquet file, batch, image, sound or scan")


def _from_frame(frame: Any, has_labels: bool) -> Contents:
    columns = {str(name): frame[name].to_numpy() for name in frame.columns}
    if not any(values.dtype.kind == "O" and _names_files(values) for values in columns.values()):
        return tables.from_columns(columns, has_labels)
    cells = [list(columns), *(list(map(str, row)) for row in zip(*columns.values(), strict=True))]
    return listings.contents(list(map(text.Row, itertools.count(), cells)), Path("the DataFrame"))


def _names_files(values: Array) -> bool:
    return len(values) > 0 and str(values[0]).lower().endswith(formats.SUFFIXES)


def _from_array(rows: Array) -> Contents:
    if rows.ndim < 2:
        raise InputError(f"a batch has one input a row, but this has shape {rows.shape}")
    return Contents(rows)


def _as_source(row: Any) -> str | Array:
    return str(row) if isinstance(row, str | os.PathLike) else as_array(row)
