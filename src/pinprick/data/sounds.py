"""Sound files, read as floats that stay on the file's own grid."""

import io
import re
from dataclasses import dataclass

import numpy as np

from pinprick.core import wav
from pinprick.core.errors import SampleError
from pinprick.core.space import Array, Space, check_size

SUFFIXES = (".wav", ".flac")
SIGNATURE = re.compile(rb"RIFF....WAVE|fLaC|OggS|ID3", re.S)
DEPTHS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_24": 24, "PCM_32": None, "FLOAT": None, "DOUBLE": None}
"""Bits a sample, where that is not 16. None is finer than float32, so there is no grid to keep."""


@dataclass(frozen=True)
class Wav:
    space: Space
    suffix = ".wav"

    def encode(self, row: Array) -> bytes:
        return wav.encode(row, self.space)


def is_sound(name: str, content: bytes) -> bool:
    return name.endswith(SUFFIXES) or bool(SIGNATURE.match(content))


def read(content: bytes) -> tuple[Array, Space]:
    import soundfile

    with soundfile.SoundFile(io.BytesIO(content)) as file:
        check_size((file.frames, file.channels), entry_bytes=4)
        row, rate, bits = file.read(dtype="float32"), file.samplerate, DEPTHS.get(file.subtype, 16)
    if not row.size or not np.isfinite(row).all():
        raise SampleError("holds no sound, or NaN")
    axis = 1 if row.ndim == 2 else None
    if bits is None:
        peak = max(1.0, float(np.abs(row).max()))
        space = Space(row.shape, row.dtype, -peak, peak, 1.0, False, axis, "audio", rate=rate)
    else:
        unit = 2 ** (bits - 1)
        space = Space(row.shape, row.dtype, -unit, unit - 1, unit, True, axis, "audio", rate=rate)
    return space.to_row(space.to_point(row)), space
