"""Fitting a picture to the size, channels and depth that a model takes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from pinprick.core.errors import SampleError
from pinprick.core.space import Array

MOST_PIXELS = 150_000_000
LUMA = [[0.299], [0.587], [0.114]]


@dataclass(frozen=True)
class Framing:
    """What a model needs of a picture."""

    size: tuple[int, int] | None = None
    """Height and width."""
    channels: int | None = None
    crop_share: float = 1.0
    """How much of the resized picture the central crop keeps."""
    mode: Literal["center", "squash", "border"] = "squash"
    resample: int = Image.Resampling.BILINEAR
    eight_bit: bool = False

    def apply(self, pixels: Array, white: int = 65535) -> Array:
        """Fit H x W x C pixels to the model. `white` is the top of a 16-bit picture's range."""
        if self.eight_bit and pixels.dtype == np.uint16:
            pixels = np.rint(pixels / (white / 255)).astype(np.uint8)
        if self.channels == 1 and pixels.shape[2] == 3:
            pixels = np.rint(pixels @ LUMA).astype(pixels.dtype)
        pixels = self.resize(pixels, self.resample)
        return np.repeat(pixels, 3, 2) if self.channels == 3 and pixels.shape[2] == 1 else pixels

    def resize(self, pixels: Array, resample: int) -> Array:
        if self.size is None or pixels.shape[:2] == self.size:
            return pixels
        have, want = np.array(pixels.shape[:2]), np.array(self.size)
        scaled = np.floor(want / self.crop_share + 1e-6).astype(int)
        if self.mode != "squash":
            ratio = (scaled / have).max() if self.mode == "center" else (scaled / have).min()
            scaled = np.maximum(1, np.floor(have * ratio + 1e-6)).astype(int)
        if scaled.prod() > MOST_PIXELS:
            raise SampleError(f"{have[1]} x {have[0]} pixels is too narrow to resize for the model")
        pixels = _resampled(pixels, int(scaled[0]), int(scaled[1]), resample)
        if (short := np.maximum(0, want - scaled)).any():
            margins = [(n // 2, n - n // 2) for n in short]
            pixels = np.pad(pixels, [*margins, (0, 0)], mode="mean")
        top, left = np.rint((pixels.shape[:2] - want) / 2).astype(int)
        return pixels[top : top + want[0], left : left + want[1]]


def _resampled(pixels: Array, height: int, width: int, resample: int) -> Array:
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return np.asarray(Image.fromarray(pixels).resize((width, height), resample))
    planes = [Image.fromarray(plane) for plane in np.moveaxis(pixels, 2, 0).astype(np.float32)]
    values = np.dstack([np.asarray(plane.resize((width, height), resample)) for plane in planes])
    limits = np.iinfo(pixels.dtype)
    return np.asarray(np.rint(values.clip(limits.min, limits.max)), pixels.dtype)
