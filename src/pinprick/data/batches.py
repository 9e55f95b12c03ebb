"""Many inputs in one array: .npy and .npz files."""

import math
import mmap
import zipfile
from pathlib import Path

import numpy as np

from pinprick.core.errors import InputError, SampleError
from pinprick.core.space import Array, check_range, check_size, extremes, usual_range
from pinprick.data import formats
from pinprick.data.contents import Embedded, Source

MOST_ARCHIVE_BYTES = 16 * 2**30
SCANNED_AT_ONCE = 2**22


def read(path: Path) -> tuple[Array, Array | None]:
    """The inputs, and the labels if there are any."""
    try:
        return _read(path)
    except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def bounds(batch: Array, stated: tuple[float, float] | None) -> tuple[float, float] | None:
    """One range for every row, checked before any is used."""
    try:
        check_size(batch.shape[1:], batch.itemsize)
    except SampleError as error:
        raise InputError(str(error)) from None
    if batch.dtype == np.uint8:
        return stated
    found, step = [], max(1, SCANNED_AT_ONCE // batch[0].size)
    for start in range(0, len(batch), step):
        found.append(extremes(batch[start : start + step]))
        release(batch)
    values = np.array(found, batch.dtype)
    if stated:
        check_range(values, *stated)
    return stated or usual_range(values)


def release(source: Source | None) -> None:
    """Hand back the pages of a mapped file, or they would add up to its whole size."""
    rows = source.content if isinstance(source, Embedded) else source
    if isinstance(rows, np.memmap) and rows.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        rows._mmap.madvise(mmap.MADV_DONTNEED)  # type: ignore[attr-defined]


def _read(path: Path) -> tuple[Array, Array | None]:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            formats.npy_header(file)
        return np.load(path, mmap_mode="r", allow_pickle=False), None
    with zipfile.ZipFile(path) as archive:
        if "x.npy" not in archive.namelist():
            raise InputError(f"it needs an array named x, but has {archive.namelist()}")
        for member in {"x.npy", "y.npy"} & set(archive.namelist()):
            shape, dtype = formats.npy_header(archive.open(member))
            if math.prod(shape) * dtype.itemsize > MOST_ARCHIVE_BYTES:
                raise InputError("it is over the limit of 16 GiB; an .npy batch has none")
    with np.load(path, allow_pickle=False) as arrays:
        return arrays["x"], arrays.get("y")
