"""Sounds as WAV, for saving and for uploading."""

import io

import numpy as np

from pinprick.core.space import Array, Space

SUBTYPES = {8: "PCM_U8", 16: "PCM_16", 24: "PCM_24"}


def encode(row: Array, space: Space) -> bytes:
    """At the rate and depth of the file that `space` describes."""
    import soundfile

    subtype = SUBTYPES[int(space.unit).bit_length()] if space.on_grid else "FLOAT"
    # Handing over integers avoids the library's own, inexact, scaling of floats.
    values = (row.astype(np.float64) * 2**31).astype(np.int32) if space.on_grid else row
    soundfile.write(buffer := io.BytesIO(), values, space.rate, subtype, format="WAV")
    return buffer.getvalue()
