"""True segmentations, paired with inputs and framed as they are."""

import re
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from pinprick.core.errors import InputError, SampleError
from pinprick.core.space import Array
from pinprick.data import formats, images
from pinprick.data.formats import Loaded, Needs


def stem(name: str) -> str:
    return re.sub(r"(\.nii\.gz|\.[^./]+)$", "", name, flags=re.I)


def pair(ids: list[str], masks: dict[str, Path]) -> list[Path]:
    """Each input's mask: the one at the same relative path, or else the only one with its stem.

    A stem that several inputs share says nothing, and a mask at one's own path is not another's.
    """
    by_path, by_name = defaultdict(list), defaultdict(list)
    for name, path in masks.items():
        by_path[stem(name)].append(path)
        by_name[PurePosixPath(stem(name)).name].append(path)
    paired, inputs = [], Counter(PurePosixPath(path).name for path in set(map(stem, ids)))
    for name in ids:
        own = PurePosixPath(stem(name)).name
        found = by_path.get(stem(name)) or (by_name[own] if inputs[own] == 1 else [])
        if not found and by_name[own]:
            raise InputError(f"{name} has no mask at its own path, and other inputs share its stem")
        if len(found) != 1:
            raise InputError(f"{len(found) or 'no'} masks have the same file stem as {name}")
        paired.append(found[0])
    return paired


def decode(name: str, content: bytes) -> Array:
    if name.lower().endswith(".npy"):
        return formats.read_npy(content)
    if name.lower().endswith(formats.VOLUME_SUFFIXES):
        return formats.read_nifti(content)[0]
    if content[:2] == b"\xff\xd8":
        raise SampleError("its mask is a JPEG, which blurs class numbers; save masks as PNG")
    pixels = images.decode(content, as_mask=True)
    if (pixels != pixels[..., :1]).any():
        raise SampleError("its mask is in colour; masks hold class numbers, as grey or palette PNG")
    return pixels[..., 0]


def fit(mask: Array, loaded: Loaded, needs: Needs) -> Array:
    if mask.dtype.kind not in "uib" and (mask != np.rint(mask)).any():
        raise SampleError("its mask holds fractions, not class numbers")
    if np.squeeze(mask).shape != tuple(n for n in loaded.source_extent if n != 1):
        raise SampleError(f"its mask is {mask.shape}, but the input is {loaded.source_extent}")
    mask = mask.reshape(loaded.source_extent).astype(np.int32)
    if mask.shape != loaded.space.extent:
        mask = needs.framing.resize(mask[..., None], Image.Resampling.NEAREST)[..., 0]
    return mask
