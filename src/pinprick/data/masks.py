"""True segmentations, read as class numbers and framed as their inputs are."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pinprick.core.errors import InputError, SampleError
from pinprick.core.space import Array
from pinprick.data import (
    dicom,
    folders,
    formats,
    images,
    nifti,
    pairing,
    palettes,
    rasters,
    sources,
)
from pinprick.data.contents import Embedded, Source, as_array
from pinprick.data.formats import Loaded, Needs


def for_inputs(given: Any, ids: list[str], inputs: Any) -> Sequence[Source | None]:
    """One for each input, from a folder, a batch or a list."""
    if given is None:
        return [None] * len(ids)
    if isinstance(given, str | os.PathLike):
        if Path(given).is_dir():
            own = {os.path.realpath(row) for row in inputs if isinstance(row, str)}
            files = folders.files_under(Path(given)).items()
            others = {name: path for name, path in files if os.path.realpath(path) not in own}
            return [str(path) for path in pairing.pair(ids, others)]
        given = sources.read(given).rows
    if len(given) != len(ids):
        raise InputError(f"there are {len(ids)} inputs, but {len(given)} masks")
    return [_as_source(mask) for mask in given]


def load(source: Source, loaded: Loaded, needs: Needs) -> Array:
    if isinstance(source, np.ndarray):
        mask = source
    else:
        mask = _decode(formats.name_of(source), formats.read(source), bool(needs.palette))
    if needs.palette:
        if mask.shape != (*loaded.source_extent, 3) or mask.dtype != np.uint8:
            raise SampleError("--palette needs a mask of 8-bit colours, as large as its input")
        mask = palettes.to_classes(mask, needs.palette)
    return _fit(mask, loaded, needs)


def _as_source(mask: Any) -> Source:
    if isinstance(mask, str | os.PathLike):
        return str(mask)
    if isinstance(mask, Image.Image):  # A palette picture's indices are its classes.
        return np.asarray(mask)
    return mask if isinstance(mask, Embedded) else as_array(mask)


def _decode(name: str, content: bytes, in_colour: bool) -> Array:
    if name.endswith(".npy"):
        return formats.read_npy(content)
    if name.endswith(nifti.SUFFIXES):
        return nifti.read(content)[0]
    if dicom.is_dicom(name, content):
        return dicom.read(content)[0]
    if raster := rasters.read(content):
        return raster[0]
    if content[:2] == b"\xff\xd8":
        raise SampleError("its mask is a JPEG, which blurs class numbers; save masks as PNG")
    pixels = images.decode(content, as_mask=True, as_indices=not in_colour)
    if in_colour:
        return np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    if (pixels != pixels[..., :1]).any():
        raise SampleError("its mask is in colour; give each class's colour with --palette FILE")
    return pixels[..., 0]


def _fit(mask: Array, loaded: Loaded, needs: Needs) -> Array:
    if mask.dtype.kind not in "uib" and (mask != np.rint(mask)).any():
        raise SampleError("its mask holds fractions, not class numbers")
    if np.squeeze(mask).shape != tuple(n for n in loaded.source_extent if n != 1):
        raise SampleError(f"its mask is {mask.shape}, but the input is {loaded.source_extent}")
    mask = mask.reshape(loaded.source_extent).astype(np.int32)
    if mask.shape != loaded.space.extent:
        mask = needs.framing.resize(mask[..., None], Image.Resampling.NEAREST)[..., 0]
    return mask
