"""DATA as a list of items, each loaded only when its turn comes."""

import contextlib
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from pinprick.data import batches, formats, masks, tables
from pinprick.data.formats import Loaded, Needs
from pinprick.data.labels import Label
from pinprick.errors import InputError, SampleError, describe
from pinprick.space import Array

LITTER = ("__MACOSX", "@eaDir", "__pycache__")


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    number: int
    """Its place in the data."""
    label: Label | None
    source: str | Array
    mask: Path | Array | None = None


@dataclass(frozen=True)
class Sample:
    id: str
    label: Label | None
    loaded: Loaded
    mask: Array | None


@dataclass(frozen=True)
class Dataset:
    name: str
    items: list[Item]
    needs: Needs

    @classmethod
    def open(
        cls, data: Any, needs: Needs, labels: Any = None, mask_source: Any = None
    ) -> "Dataset":
        if isinstance(data, str | os.PathLike):
            name = str(Path(data).resolve())
            ids, sources, found = _from_path(Path(data), apart=mask_source)
        else:
            name, (ids, sources, found) = "arrays", _from_memory(data)
        if not ids:
            raise InputError(f"no inputs found in {name}")
        if isinstance(sources, np.ndarray) and sources.dtype.kind in "uif" and sources.size:
            needs = replace(needs, bounds=batches.bounds(sources, needs.bounds))
        labels = found if labels is None else labels
        if mask_source is None and np.ndim(labels) > 2:
            labels, mask_source = None, labels
        columns = (
            ids,
            range(len(ids)),
            _as_labels(labels, len(ids)),
            sources,
            _as_masks(mask_source, ids),
        )
        return cls(name, list(itertools.starmap(Item, zip(*columns, strict=True))), needs)

    def shuffled(self, seed: int, limit: int | None = None) -> "Dataset":
        """In a seeded order that ignores the data's own, so that any prefix is a fair sample."""
        order = sorted(self.items, key=lambda item: stable_hash(f"{seed}/{item.id}"))
        return replace(self, items=order[:limit])

    def relabelled(self, translate: Callable[[Label], Label | None]) -> "Dataset":
        items = [i if i.label is None else replace(i, label=translate(i.label)) for i in self.items]
        return replace(self, items=items)

    def load(self, item: Item) -> Sample:
        try:
            if isinstance(item.source, str):
                loaded = formats.decode(item.source, formats.read(item.source), self.needs)
            else:
                loaded = formats.from_array(item.source, self.needs)
                batches.release(item.source)
            mask = item.mask
            if isinstance(mask, Path):
                mask = masks.decode(mask.name, formats.read(mask))
            mask = None if mask is None else masks.fit(mask, loaded, self.needs)
        except Exception as error:  # Decoders raise all kinds of error on a damaged file.
            raise SampleError(f"cannot be read: {describe(error)}") from error
        return Sample(item.id, item.label, loaded, mask)

    def digest(self, item: Item) -> str:
        """Changes when the input, its label or its mask does."""
        digest = xxhash.xxh3_64(repr(item.label).encode())
        for part in (item.source, item.mask):
            if isinstance(part, np.ndarray):
                digest.update(f"{part.shape}{part.dtype}".encode() + part.tobytes())
                batches.release(part)
            elif part is not None:
                with contextlib.suppress(OSError, SampleError):  # Loading will report it.
                    digest.update(formats.read(part))
        return digest.hexdigest()


def stable_hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def files_under(folder: Path) -> dict[str, Path]:
    """Data files by their relative path. Hidden files and run folders are passed over."""
    found, seen = {}, set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        looped = real in seen
        seen.add(real)
        if looped or (parent != str(folder) and "run.db" in files):
            folders.clear()
            continue
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in LITTER)
        for name in files:
            if name.lower().endswith(formats.SUFFIXES) and not name.startswith("."):
                path = Path(parent, name)
                relative = os.fsencode(path.relative_to(folder).as_posix())
                found[relative.decode(errors="backslashreplace")] = path
    return dict(sorted(found.items()))


def _from_path(path: Path, apart: Any = None) -> tuple[list[str], Any, Any]:
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"no such file or folder: {path}")
    if path.is_dir():
        files = files_under(path)
        if isinstance(apart, str | os.PathLike):  # Masks kept beside the inputs are not inputs.
            masks_at = Path(apart).resolve()
            files = {
                n: f for n, f in files.items() if not f.parent.resolve().is_relative_to(masks_at)
            }
        nested = ["/" in name for name in files]
        if any(nested) and not all(nested):
            loose = list(files)[nested.index(False)]
            raise InputError(f"{path} has class folders, but {loose} is in none of them")
        labels = [name.split("/")[0] for name in files] if any(nested) else None
        return list(files), [str(file) for file in files.values()], labels
    if suffix in (".csv", ".tsv", ".txt"):
        listing = dict(tables.read_listing(path))
        labelled = None not in listing.values()
        sources = [str(path.parent / name) for name in listing]
        return list(listing), sources, list(listing.values()) if labelled else None
    if suffix in (".npy", ".npz"):
        x, y = batches.read(path)
        return *_from_memory(x)[:2], y
    if path.name.lower().endswith(formats.SUFFIXES):
        return [path.name], [str(path)], None
    raise InputError(f"{path} is no folder, CSV, .npy or .npz batch, image, sound or volume")


def _from_memory(data: Any) -> tuple[list[str], Any, None]:
    if isinstance(data, Sequence):
        rows: Any = [_as_source(row) for row in data]
    else:
        rows = np.asanyarray(data.detach().cpu() if hasattr(data, "detach") else data)
        if rows.ndim < 2:
            raise InputError(f"a batch has one input a row, but this has shape {rows.shape}")
    return [str(number) for number in range(len(rows))], rows, None


def _as_source(row: Any) -> str | Array:
    if isinstance(row, str | os.PathLike):
        return str(row)
    return np.asarray(row.convert("RGB") if isinstance(row, Image.Image) else row)


def _as_labels(labels: Any, count: int) -> list[Label | None]:
    if labels is None:
        return [None] * count
    values = np.asarray(labels.cpu() if hasattr(labels, "cpu") else labels)
    if values.ndim == 0 or len(values) != count:
        raise InputError(f"there are {count} inputs, but the labels have shape {values.shape}")
    if values.ndim == 2 and values.shape[1] > 1:
        if not (np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()):
            raise InputError(f"labels of shape {values.shape} must be one-hot")
        values = values.argmax(axis=1)
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all():
        raise InputError("labels must be whole numbers or names")
    return list(values.ravel().astype(int if values.dtype.kind in "uifb" else str).tolist())


def _as_masks(source: Any, ids: list[str]) -> Sequence[Path | Array | None]:
    if source is None:
        return [None] * len(ids)
    if isinstance(source, str | os.PathLike):
        if Path(source).is_dir():
            return masks.pair(ids, files_under(Path(source)))
        source = _from_path(Path(source))[1]
    if len(source) != len(ids):
        raise InputError(f"there are {len(ids)} inputs, but {len(source)} masks")
    return [Path(mask) if isinstance(mask, str) else np.asarray(mask) for mask in source]
