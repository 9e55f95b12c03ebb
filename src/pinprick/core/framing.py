"""Fitting a picture to the size, channels and depth that a model takes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from pinprick.core.boxes import Placement
from pinprick.core.errors import SampleError
from pinprick.core.space import Array

MOST_PIXELS = 150_000_000
LUMA = [[0.299], [0.587], [0.114]]
BAR_GREY = 114
"""As YOLO is trained with."""


@dataclass(frozen=True)
class Framing:
    """What a model needs of a picture."""

    size: tuple[int, int] | None = None
    """Height and width."""
    channels: int | None = None
    crop_share: float = 1.0
    """How much of the resized picture the central crop keeps."""
    mode: Literal["center", "squash", "border", "letterbox"] = "squash"
    """A letterbox's bars are no part of the picture, so they are left for `with_bars` to add."""
    resample: int = Image.Resampling.BILINEAR
    eight_bit: bool = False
    antialias: bool = True
    """Pillow averages over the pixels that it drops, and OpenCV does not."""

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
        want, scaled = np.array(self.size), self._scaled(pixels.shape[:2])
        if scaled.prod() > MOST_PIXELS:
            height, width = pixels.shape[:2]
            raise SampleError(f"{width} x {height} pixels is too narrow to resize for the model")
        pixels = _resampled(pixels, int(scaled[0]), int(scaled[1]), resample, self.antialias)
        if self.mode == "letterbox":
            return pixels
        if (short := np.maximum(0, want - scaled)).any():
            margins = [(n // 2, n - n // 2) for n in short]
            pixels = np.pad(pixels, [*margins, (0, 0)], mode="mean")
        top, left = np.rint((pixels.shape[:2] - want) / 2).astype(int)
        return pixels[top : top + want[0], left : left + want[1]]

    def with_bars(self, batch: Array) -> Array:
        """N x H x W x C pictures, each in the middle of a letterbox."""
        short = np.subtract(self.size or batch.shape[1:3], batch.shape[1:3])
        bars = [(0, 0), *((n // 2, n - n // 2) for n in short), (0, 0)]
        return np.pad(batch, bars, constant_values=BAR_GREY) if short.any() else batch

    def placement(self, extent: tuple[int, ...], framed: tuple[int, ...]) -> Placement:
        """Where the points of a picture of one extent lie once it is framed to the other."""
        scaled = np.array(framed) if self.size in (None, extent) else self._scaled(extent)
        return Placement((scaled / extent)[::-1], ((framed - scaled) // 2)[::-1])

    def _scaled(self, extent: tuple[int, ...]) -> Array:
        """A picture's height and width after resizing, and before any crop or border."""
        have, want = np.array(extent), np.floor(np.array(self.size) / self.crop_share + 1e-6)
        if self.mode == "squash":
            return np.asarray(want, int)
        exact = have * ((want / have).max() if self.mode == "center" else (want / have).min())
        whole = np.rint(exact) if self.mode == "letterbox" else np.floor(exact + 1e-6)
        return np.asarray(np.maximum(1, whole), int)


def _resampled(pixels: Array, height: int, width: int, resample: int, antialias: bool) -> Array:
    def resized(plane: Array) -> Array:
        image = Image.fromarray(plane)
        if antialias:
            return np.asarray(image.resize((width, height), resample))
        whole = (0, 0, *image.size)
        return np.asarray(image.transform((width, height), Image.Transform.EXTENT, whole, resample))

    if pixels.dtype == np.uint8 and pixels.shape[2] == 3 and antialias:
        return resized(pixels)
    values = np.dstack([resized(plane) for plane in np.moveaxis(pixels, 2, 0).astype(np.float32)])
    limits = np.iinfo(pixels.dtype)
    return np.asarray(np.rint(values.clip(limits.min, limits.max)), pixels.dtype)
