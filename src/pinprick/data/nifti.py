"""NIfTI volumes, read in their own units."""

import gzip
import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinprick.core.extras import require
from pinprick.core.space import Array, check_size

SUFFIXES = (".nii", ".nii.gz")


@dataclass(frozen=True)
class Nifti:
    kind: Any
    header: Any
    suffix = ".nii"

    def encode(self, row: Array) -> bytes:
        volume = self.kind(row, None, self.header, dtype=row.dtype)
        volume.header.set_slope_inter(1, 0)
        return bytes(volume.to_bytes())


def read(content: bytes) -> tuple[Array, Nifti]:
    nibabel = require("nibabel", "nifti")
    stream = io.BytesIO(content)
    with gzip.open(stream) if content[:2] == b"\x1f\x8b" else stream as file:
        kind = nibabel.Nifti2Image if file.read(8)[4:7] == b"n+2" else nibabel.Nifti1Image
        volume = kind.from_stream(file)
        stored = volume.dataobj
        # Scaled values would come as float64, though float32 holds all that 16 bits can say.
        is_scaled = (stored.slope, stored.inter) != (1, 0)
        dtype = np.promote_types(stored.dtype, np.float32 if is_scaled else np.bool_)
        check_size(volume.shape, dtype.itemsize)
        values = np.asarray(stored, dtype)
    return np.array(values, values.dtype.newbyteorder("="), order="C"), Nifti(kind, volume.header)
